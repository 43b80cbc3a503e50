"""What happened in a case, as data, from a report's steps and the snapshot that has their answers.

`steps` reads each step's exchange, and `outcomes` follows what was expected through them. Together
they are a `trajectory`. `alignment` lines up two of those, and `traced` opens a report for
`ragsnap trace`. The words for all this are in `present`.
"""
