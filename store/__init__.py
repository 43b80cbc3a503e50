"""The snapshot file. docs/format.md describes it well enough to write a second reader.

`Snapshot` reads one, and treats it as untrusted. `writing` builds a whole new one atomically, which is how
every export, import and merge works. `ServedSnapshot` is what the proxy holds: a cache in front of the
reader and, while recording, a `Recorder` that commits in groups. `Folder` turns what a user typed (a name,
an id prefix, a path) into a file.
"""
