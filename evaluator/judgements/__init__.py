"""Grades for single pages, kept in a file beside the cases.

`pool` gathers the pages that reports hold and nobody has judged, and `texts` finds what they
said. `sheet` is the CSV in which people grade them, and `cells` keeps a spreadsheet from changing
it. `grades` reads that file or TREC qrels, and `labels` adds the grades to the cases.
"""
