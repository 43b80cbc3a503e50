"""The documents that LightRAG has indexed, and the folder that they come from.

`files` reads the folder, `index` talks to LightRAG, and `changes` tells whether a file is what was
indexed. From these, `plan` decides what `ragsnap ingest` does, and `outcomes` says what became of
each file. `expected` tells an evaluation which of its documents are not indexed, and
`fingerprint` which state the index is in.
"""
