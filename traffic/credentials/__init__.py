"""Keeps credentials out of snapshots, logs, messages and reports. There are two classes.

A *declared* one stands in a place that `names` knows. It leaves the request, and so its key.
A *suspected* one is a guess by `suspects`. It is stored as a digest, which counts for the key and
is turned back in replay, so a wrong guess neither joins two requests nor alters a reply.

`values` finds both again in other spellings, and `fragments` across the events of a stream.
`requests` and `answers` apply all this to what is stored, and `public` to what people read.
"""
