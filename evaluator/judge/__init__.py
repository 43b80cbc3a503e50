"""A model that grades, and whose every answer is recorded in a snapshot of its own."""
