"""Loads the presets, and lays an upstream's own rules over them."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from .errors import InputError, suggestion
from .rules import Route, Rules, globs

# These may look like lists or mappings, but two of them do not add up.
_SINGLE_VALUES = {"error_body", "price", "rate", "token_prices", "unordered_lines"}
_PRESETS = files(__package__) / "presets"


@cache
def preset_names() -> tuple[str, ...]:
    names = (entry.name.removesuffix(".yaml") for entry in _PRESETS.iterdir())
    return tuple(sorted(name for name in names if not name.startswith("_")))


@cache
def _preset(name: str) -> dict[str, Any]:
    text = (_PRESETS / f"{name}.yaml").read_text(encoding="utf-8")
    own = dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return _laid_over(own, _inherited(own.pop("extends"))) if "extends" in own else own


def _inherited(preset: str) -> dict[str, Any]:
    """Return a preset's rules without its address and key, which are another vendor's."""
    return {key: value for key, value in _preset(preset).items() if key in Rules.model_fields}


def with_preset(
    preset: str | None, own: dict[str, Any], file: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Lay an upstream's own rules over its preset's, and those over the defaults.

    `file` is a preset of the user's, and then `preset` is the one that it extends.
    """
    if preset is not None and preset not in preset_names():
        raise InputError(f"There is no preset '{preset}'. {suggestion(preset, preset_names())}")
    rules = _preset("_defaults")
    built_in = _preset if file is None else _inherited
    for layer in (built_in(preset) if preset else {}, file or {}, own):
        rules = _laid_over(layer, rules)
    return rules


def _laid_over(upper: dict[str, Any], lower: dict[str, Any]) -> dict[str, Any]:
    """Lists add up and mappings merge; of any other value the upper one counts."""
    merged = lower | upper
    for name in upper.keys() & lower.keys() - _SINGLE_VALUES:
        if name == "routes":
            own = (each for route in upper[name] for each in _refined(route, lower[name]))
            merged[name] = [*own, *lower[name]]
        elif isinstance(lower[name], dict):
            merged[name] = _laid_over(upper[name], lower[name])
        elif isinstance(lower[name], list):
            merged[name] = [*upper[name], *lower[name]]
    return merged


def _refined(route: dict[str, Any], known: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A route on a path that a preset describes keeps what it does not restate."""
    mine = Route.model_validate(route)
    others = [(other, Route.model_validate(other)) for other in known]
    for other, theirs in others:
        if set(mine.path) <= set(theirs.path) and mine.methods in ((), theirs.methods):
            yield {name: value for name, value in other.items() if name != "methods"} | route
            return
    # Method by method, since a pattern's GET may be a read where its POST is a write.
    for path in mine.path:
        for other, theirs in others:
            methods = [each for each in theirs.methods if mine.covers(each, path)]
            if globs(theirs.path).match(path) and (methods or not theirs.methods):
                yield other | route | {"path": path, "methods": methods or mine.methods}
    yield route
