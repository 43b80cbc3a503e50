"""Snapshots on their way to and from other people and tools.

`transfer` exports and imports, and has the table of formats. `jsonl`, `har` and `pages_json` are
the text formats. `remotes` reaches S3 and HTTPS, and `git` makes git diff and merge snapshots.
`leaks` finds the keys that an export would give away.
"""
