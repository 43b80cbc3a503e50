"""What ragsnap knows about HTTP traffic. Nothing here opens a socket or a database.

`messages` holds the values that every layer passes around: a `Request`, its `Answer`, and the two
together as an `Exchange`, the unit that a snapshot stores. They go through these steps:

1. `coding` undoes compression, and `bodies` parses JSON, forms and uploads. It leans on
   `exact_json` and `vectors`, which round no number, and on `jsonpath`.
2. `credentials` takes keys and passwords out of the request, and later out of the answer.
3. `key` hashes what is left. Two requests with one key are the same request. On a miss,
   `difference` says how two requests differ.
4. `quality` judges the answer: good, provisional or refused.

What is particular to a service is data. `rules` is the schema, `presets/` has a YAML file for each
known service, `preset_rules` loads those, and `upstream` joins a preset, the user's config and the
rules in a snapshot.

`protocols` reads results and events out of answers, and `urls` says when two URLs name one page.
`errors`, `limits`, `progress` and `text` are small helpers for all layers.

Snapshots store keys, so a change to steps 1 to 3 must leave every key as it is.
"""
