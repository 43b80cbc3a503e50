"""Reads the files that users write: any text, YAML with the line of each value, and `.env`."""
