"""One request on its way through the proxy.

`handler` reads it, once `access` has let it in, and `keys` gives it its key. That makes a `call`.
`modes` decides where the answer comes from, with no socket in sight: from the snapshot, from
`misses`, which explains what replay lacks, or from the upstream. `relay` fetches that one through
the `upstream` client, and passes `streams` on as they arrive. `replies` turns the answer into HTTP.
"""
