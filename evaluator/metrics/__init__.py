"""The figures that a case is scored by."""
