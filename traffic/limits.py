"""Limits that keep memory bounded, far above real use. See docs/reference/configuration.md."""

MIB = 1 << 20

BODY_BYTES = 64 * MIB  # of a request or an answer, after content decoding
LINE_BYTES = 64 * 1024  # of the request line, and of each header
JSON_DEPTH = 128
COMPARED_BYTES = 4 * MIB  # of a request that missed, if the nearest recorded one is looked for
STREAM_SECONDS = 3600.0

# Work on more bytes than this moves to a thread, so that other clients are still served.
INLINE_BYTES = 256 * 1024


def body_limit() -> str:
    return f"the limit of {BODY_BYTES / MIB:g} MiB"
