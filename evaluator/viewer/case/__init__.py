"""The area "A case": one version of a case, or two side by side.

`sides` opens the case in one report. `divergence` lines up two sides, and says where and why they
diverge. `steps`, `rankings` and `excerpts` highlight what differs, `frozen` links to the stored
pages, and `grading` reads and writes the judgements file. `views` shows them all.
"""
