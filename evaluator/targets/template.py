"""Fills `{name}` in a request or a command. One pass, so that a prompt's own braces stay text."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

_PLACE = re.compile(r"(?<!\$)\{(\w+)\}")
VARIABLE = re.compile(r"\$\{(\w+)\}")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def places(template: object) -> set[str]:
    return set(_PLACE.findall(json.dumps(template, ensure_ascii=False)))


def fill_text(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    return _PLACE.sub(lambda m: escape(as_text(values[m[1]])) if m[1] in values else m[0], template)


def fill_json(template: Any, values: Mapping[str, Any]) -> Any:
    """A string that is one place and nothing else takes the value's own type."""
    if isinstance(template, dict):
        return {name: fill_json(item, values) for name, item in template.items()}
    if isinstance(template, list):
        return [fill_json(item, values) for item in template]
    if not isinstance(template, str):
        return template
    whole = _PLACE.fullmatch(template)
    return values[whole[1]] if whole and whole[1] in values else fill_text(template, values)


def param_variables(params: Mapping[str, Any]) -> dict[str, str]:
    return {f"RAGSNAP_PARAM_{name.upper()}": as_text(value) for name, value in params.items()}
