"""Keeps credentials out of snapshots, logs, messages and reports.

A credential is recognised by its `names` or by its `shapes`. Once it is known, `values` finds it
again in any spelling, and `fragments` across the events of a stream. `requests` and `answers` apply
these to what is stored, and `public` to what people read. docs/credentials.md has the rules.
"""
