"""What an evaluation leaves behind: `model` is the schema, and `load` and `find` read it."""
