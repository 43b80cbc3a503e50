"""The area "A case": one version of a case, or two side by side.

`sides` opens the case in one report. `steps` lines up two sides, and `parting` says where and why
they part. `rankings` and `excerpts` show what differs, `frozen` links to the stored pages, and
`grading` reads and writes the judgements file. `views` shows them all.
"""
