"""What an exchange means: a search, pages, a conversation or a tool's call, and its tokens.

`exchange.py` tells them apart. The other modules each read one kind, by the paths in a preset.
"""
