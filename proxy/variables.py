"""Settings from variables. Light to import, since `ragsnap mode` needs it."""

import os
from io import StringIO
from pathlib import Path

from ..store.files import read_text


def variables() -> dict[str, str]:
    """Return the environment, laid over `./.env`. An empty variable counts as unset."""
    found: dict[str, str | None] = {}
    if (path := Path(".env")).is_file():
        from dotenv import dotenv_values

        found |= dotenv_values(stream=StringIO(read_text(path)))
    found |= {name: value for name, value in os.environ.items() if value}
    return {name: value for name, value in found.items() if value}


def url_variable(upstream: str) -> str:
    return f"RAGSNAP_{upstream.upper().replace('-', '_')}_URL"
