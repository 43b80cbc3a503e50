"""Answers for requests that were never recorded, made from what was. Opt-in, and always labelled.

`index` derives a search index from a snapshot, using the stems of `words`. `ranking` orders its
pages for a new query, and `answers` puts them, or a shortened page, into the provider's own shape.
docs/explanation/approximate.md has the method and its error.
"""
