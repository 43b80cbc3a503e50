"""The control API under /_ragsnap/.

`routes` is the proxy's side, and `recent` keeps the latest requests for it. On the caller's side,
`calls` says what can be asked, `client` sends it, and `discovery` finds a proxy that is running.
Those three import little, so that `ragsnap mode` feels instant.
"""
