"""The snapshot file, which docs/reference/format.md describes well enough to write a second reader.

To read: `folder` turns what a user typed (a `reference`: a name, an id prefix, a path or a URL)
into a file, and `snapshot` reads that file without trusting it. `schema` has the tables, `codec`
the columns, and `verify` the checks. `summary` lists what a snapshot holds, and `searches` shows
it as queries, results and pages.

To write: `writer` builds a whole new file, which appears complete or not at all. Export, import,
`merge`, `rekey` and `forget` all work that way; `rivals` chooses where recordings share a key. Only
a recording adds to a file in place. `lock` keeps a second writer out, and `files` has the atomic
writes.

`packing/` compresses bodies, and stores what the turns of a conversation share only once.
`served/` is what the proxy holds: a cache in front of the reader, and a recorder that commits in
groups. `sharing/` moves snapshots to and from other formats, remote stores and git.
"""
