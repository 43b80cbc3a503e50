"""Draws results: on the console, as Markdown and HTML, in the viewer, and for other tools."""
