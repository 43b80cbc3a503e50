"""Draws results: on the console, as Markdown and HTML, in the viewer, and for other tools.

A record names its builder, a module here whose `page(record)` returns `blocks`. The modules
`console`, `markdown` and `html` draw any blocks, and `save` writes a record's three files.
"""
