"""Reads the files in which users keep their cases.

`folders` finds the files, and `formats` chooses a reader for each. YAML and `jsonfile` give entries
of keys and values. So do `tables`, from the `rows` of a text file or a `workbook`, with `cells` and
`literals` for text that stands for several values. `entries` checks an entry, with `expectations`
for its values, and makes a `case` of it. `columns` says which heading is which key. `beir` reads a
BEIR test set, and `trec` TREC's topics.
"""
