"""What happened in a case, told from a report's steps and the snapshot that holds their answers.

`content` reads one exchange as what it is, and `scenes` does so for each step of a case.
`fates` follows what was expected through them. `traced` opens a report for `ragsnap trace`, which
prints a `story`, a `listing` or a `dataset`.
"""
