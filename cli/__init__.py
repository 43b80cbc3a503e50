"""The commands. Each parses its flags, calls the library and prints.

Heavy imports wait until a command runs.
"""
