"""Names the config line that declares what may be a credential in a recorded request."""

import json
import re
from typing import Any

from ..bodies import as_bytes
from ..rules import Credentials
from .values import DIGEST

# Many services' keys have no prefix. Advice to ignore one would leave it in the snapshot.
_BARE_KEY = re.compile(r"[0-9a-f]{32,}")


def places_of_keys(view: dict[str, Any], asked: dict[str, Any]) -> Credentials:
    """Take two `Matcher.view`s. Return where the first has a digest, or a key of its own."""

    def is_digest(value: object) -> bool:
        return isinstance(value, str) and DIGEST.fullmatch(as_bytes(value)) is not None

    def members(value: Any, path: str) -> list[str]:
        if not isinstance(value, dict):
            return [path] if is_digest(value) else []
        steps = {
            name: f".{name}" if name.isidentifier() else f"[{json.dumps(name)}]" for name in value
        }
        return [
            found for name, step in steps.items() for found in members(value[name], path + step)
        ]

    def holds_key(values: list[str | None], others: list[str | None]) -> bool:
        own = (value for value in values if value and value not in others)
        return any(map(is_digest, values)) or any(map(_BARE_KEY.fullmatch, own))

    places: dict[str, Any] = {
        part: [
            name
            for name, values in view.get(part, {}).items()
            if holds_key(values, asked.get(part, {}).get(name, []))
        ]
        for part in ("headers", "query", "form")
    }
    places["json"] = members(view.get("json"), "$")
    if (found := DIGEST.search(as_bytes(view["path"]))) and found.string.isascii():
        places["path"] = [f"{view['path'][: found.start()]}*"]
    return Credentials.model_validate(places)


def config_line(places: Credentials) -> str:
    used = {part: names for part, names in places.model_dump(mode="json").items() if names}
    listed = ", ".join(f"{part}: {json.dumps(names)}" for part, names in used.items())
    return f"`credentials: {{{listed}}}`"
