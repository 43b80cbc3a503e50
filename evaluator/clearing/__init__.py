"""Clearing up: lists reports, and works out what can go from a snapshot and who would miss it."""
