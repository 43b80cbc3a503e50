"""Fills `{name}` in a request or a command, in one pass, so a prompt's own braces stay text."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

_PLACE = re.compile(r"(?<!\$)\{(\w+)\}")
VARIABLE = re.compile(r"\$\{(\w+)\}")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_only_places(value: object) -> bool:
    """Tell whether a value holds nothing of its own, like `{api_key}` or `Bearer ${KEY}`."""
    return isinstance(value, str) and re.fullmatch(r"(\w+ )?\$?\{\w+\}", value) is not None


def places(template: object) -> set[str]:
    return set(_PLACE.findall(json.dumps(template, ensure_ascii=False)))


def fill_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    def fill(place: re.Match[str]) -> str:
        name = place[1]
        if name not in values:
            return place[0]
        return escape(as_text(values[name]))

    return _PLACE.sub(fill, template)


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    """A string that is one place and nothing else takes the value's own type."""
    if isinstance(template, dict):
        return {name: fill_json(item, values) for name, item in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    if not isinstance(template, str):
        return template
    whole = _PLACE.fullmatch(template)
    if whole and whole[1] in values:
        return values[whole[1]]
    return fill_text(template, values)


def param_variables(params: Mapping[str, Any]) -> dict[str, str]:
    return {f"RAGSNAP_PARAM_{name.upper()}": as_text(value) for name, value in params.items()}
