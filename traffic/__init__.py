"""What ragsnap knows about HTTP traffic, with no sockets and no database.

A `Request` passes through a `Matcher`, which removes its credentials and gives it a key. An `Answer` is
judged by the service's `Rules` (good, provisional or a refusal) and redacted. The two together are an
`Exchange`, the unit that a snapshot stores.

`rules` is the schema that describes a service; the files in `presets/` are data in that schema.
"""
