"""`ragsnap eval` and `ragsnap reproduce`: cases fired at a target.

`evaluate` takes a request to its reports. `proxy` provides the proxy, `attempts` gives each case a
run of its own on it, and `gates` checks the scores for CI.
"""
