"""Holds a snapshot open for the proxy.

`snapshot` is the cached, asynchronous view of one file. It reads through `reader`, and commits new
exchanges in groups through `recorder`, for which `held` knows what the file has. `watch` notices
when the file is replaced. `pool` shares the open files between runs.
"""
