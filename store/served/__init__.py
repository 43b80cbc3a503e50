"""A snapshot as the proxy holds it.

`snapshot` is the cached, asynchronous view of one file, `pool` shares the open files between runs, and
`recorder` commits new exchanges in groups.
"""
