"""One request on its way through the proxy.

`handler` reads it, once `access` has let it in, and `keys` gives it its key. That makes a `call`.
`modes` decides where the answer comes from, with no socket in sight. A request may have several
stored answers, and `variants` says which is due after what the run has done so far. `replay` serves
that one, and `misses` explains what it lacks. `record` serves it too, or leaves it to `keeping` to
ask a `source` and store what `judging` lets through. `relay` is that source: it fetches through the
`upstream` client, and passes `streams` on as they arrive. `replies` turns the answer into HTTP.
"""
