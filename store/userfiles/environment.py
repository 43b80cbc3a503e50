"""Settings from variables. Light to import, since `ragsnap mode` needs it."""

import os
from io import StringIO
from pathlib import Path

from .text import read_text

_SECRET_ENDINGS = ("KEY", "PASSWORD", "SECRET", "TOKEN")
_SECRET_LENGTH = 16


def variables() -> dict[str, str]:
    """Return the environment, laid over `./.env`. An empty variable counts as unset."""
    found: dict[str, str | None] = {}
    if (path := Path(".env")).is_file():
        from dotenv import dotenv_values

        found |= dotenv_values(stream=StringIO(read_text(path)))
    found |= {name: value for name, value in os.environ.items() if value}
    return {name: value for name, value in found.items() if value}


def secret_values() -> list[str]:
    """Return the values among the variables that are most likely credentials."""
    return [
        value
        for name, value in variables().items()
        if name.upper().endswith(_SECRET_ENDINGS) and len(value) >= _SECRET_LENGTH
    ]
