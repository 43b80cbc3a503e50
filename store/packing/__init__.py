"""How bodies are kept small.

`bodies` compresses and inflates one body, alone or against another, which is its base. When a whole
file is written, `bases` finds the requests that repeat each other, as the turns of a conversation
do, and `pages` orders the rows so that they fill SQLite's pages.
"""
