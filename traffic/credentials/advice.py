"""Names the config line that declares a credential which a snapshot holds as a digest."""

import json
from typing import Any

from ..bodies import as_bytes
from ..rules import Credentials
from .values import DIGEST


def places_of_digests(view: dict[str, Any]) -> Credentials:
    """Take a `Matcher.view`, and return each place in it that holds a digest and nothing else."""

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

    places: dict[str, Any] = {
        part: [name for name, values in view.get(part, {}).items() if any(map(is_digest, values))]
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
