"""`evaluate` and `compare`, for notebooks and tests."""
