"""Reads the files in which users keep their cases."""
