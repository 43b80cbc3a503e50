"""The reverse proxy.

A request's way through: `server` listens, `gate` turns strangers away, and `front` reads the run and the
upstream from the address. `modes` decides between snapshot and upstream, `relay` forwards and stores, and
`misses` explains what replay could not answer. Each outcome lands in the run's `receipt`.

`control` is the API under /_ragsnap/, and `client` is the CLI's side of it.
"""
