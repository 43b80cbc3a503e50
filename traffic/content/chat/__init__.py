"""A model's conversation as turns, for people to read and for the diff to compare.

`reading.py` is the way in. `parts.py` reads messages, whose parts gateways pass between vendors'
shapes. Each other module reads one shape of reply, whole or streamed. What none of them knows
stays visible as JSON.
"""
