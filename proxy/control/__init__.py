"""The control API under /_ragsnap/.

`routes` is the proxy's side and `client` is the caller's. `discovery` finds a proxy that is running.
"""
