"""Has the judge's model write cases from documents.

`corpus` reads a folder or a snapshot, with `formats` for files that are no plain text. `excerpts`
cuts the documents up and orders the pieces, `writer` asks for a case from each, `checks` says
which to drop, and `casefile` saves the rest. Nothing depends on chance, the clock or the system,
so the same documents always lead to the same calls.
"""
