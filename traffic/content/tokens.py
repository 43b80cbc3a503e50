"""The tokens that a model's answer says it took, by the names in its upstream's rules."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

import orjson

from ..bill import Bill, Charge
from ..jsonpath import member
from ..messages import Request, Response
from ..quality import documents
from ..rules import TokenShape

_MODEL_IN_PATH = re.compile(r"/model/(.+)/[\w-]+$|/models/([^/:]+):|/deployments/([^/]+)/")
_MODEL_NAMES = ("model", "modelVersion", "message.model", "response.model")
_TIERS = (
    "service_tier",
    "response.service_tier",
    "usage.service_tier",
    "message.usage.service_tier",
    "usageMetadata.serviceTier",
)
# OpenAI bills these by the piece, and counts them nowhere.
_HOSTED_CALLS = {"web_search_call": "web_searches", "file_search_call": "storage_searches"}

Counts = Mapping[str, float]


def bill_of(request: Request, answer: Response, shape: TokenShape) -> Bill | None:
    """Return None if the answer has no count. In a stream, a later count replaces an earlier."""
    # Without `alt=sse`, Gemini streams one JSON list.
    events = [
        each for found in documents(answer) for each in (found if type(found) is list else [found])
    ]
    counts = dict(_numbers({name.lower(): value for name, value in answer.headers}, depth=0))
    counts |= _counts(events, shape)
    whole = _units(counts, shape) | _hosted_calls(events)
    models = _names(_last_text(events, _MODEL_NAMES), _asked_model(request))
    # A GET lists the work of other calls.
    charges = _parts(events, shape, models) if request.method != "GET" else []
    if charges:
        searches = {unit: number for unit, number in whole.items() if not unit.endswith("_tokens")}
        charges[0] = Charge(charges[0].models, searches | dict(charges[0].units))
    elif whole:
        charges = [Charge(models, whole)]
    else:
        return None
    return Bill(
        charges=tuple(charges),
        terms=_terms(events),
        stated_cost=_stated_cost(events, counts),
        reply=_last_text(events, ("id", "response.id")),
    )


def _counts(events: Iterable[Any], shape: TokenShape) -> dict[str, float]:
    counts: dict[str, float] = {}
    for event in events:
        found = dict(_numbers(event, depth=0))
        for path in shape.within:
            found.update(_numbers(member(event, path), depth=2))
        # Some servers end a stream with a 0 for what they counted at its start.
        counts |= {name: number for name, number in found.items() if number or name not in counts}
    return counts


def _numbers(place: Any, depth: int, prefix: str = "") -> Iterator[tuple[str, float]]:
    if isinstance(place, list) and prefix:  # Gemini's counts by modality
        named = (each for each in place if isinstance(each, dict))
        place = {str(each.get("modality")): each.get("tokenCount") for each in named}
    for name, value in place.items() if isinstance(place, dict) else ():
        if type(value) is str and len(value) < 13 and value.isdecimal():
            value = int(value)  # as in a header, or in Protobuf's JSON
        if type(value) in (int, float):
            if 0 <= value < 1 << 40:  # Some servers write -1 for a count that they do not know.
                yield prefix + name, value
        elif depth:
            yield from _numbers(value, depth - 1, f"{prefix}{name}.")


def _units(counts: Counts, shape: TokenShape) -> dict[str, int]:
    details = {unit: _first_sum(choices, counts) for unit, choices in shape.details.items()}
    units = {unit: number for unit, number in details.items() if number}
    taken, given, total = (
        _first_sum(choices, counts) for choices in (shape.input, shape.output, shape.total)
    )
    if taken is None and given is None and total is None:
        return units
    if taken is None:
        taken = max((total or 0) - (given or 0), 0)
    # xAI, and Gemini in OpenAI's shape, count reasoning only in the total.
    return units | {"input_tokens": taken, "output_tokens": max(given or 0, (total or 0) - taken)}


def _first_sum(choices: Iterable[tuple[str, ...]], counts: Counts) -> int | None:
    for names in choices:
        spellings = ([counts[s] for s in name.split("|") if s in counts] for name in names)
        if stated := [each[0] for each in spellings if each]:
            return round(sum(stated))
    return None


def _parts(events: Sequence[Any], shape: TokenShape, models: tuple[str, ...]) -> list[Charge]:
    """Read the counts of each step or item. A total beside them may leave some out."""
    for event in reversed(events):
        for path in shape.parts:
            parts = member(event, path)
            charges = [
                Charge(_names(_last_text([part], ("model",))) or models, units)
                for part in (parts if isinstance(parts, list) else ())
                if (units := _units(_counts([part], shape), shape))
            ]
            if charges:
                return charges
    return []


def _hosted_calls(events: Sequence[Any]) -> dict[str, int]:
    outputs = (member(event, path) for event in events for path in ("output", "response.output"))
    last: list[Any] = next(reversed([each for each in outputs if isinstance(each, list)]), [])
    # Opening a page that a search has found is no further search.
    kinds = [
        member(item, "type") for item in last if member(item, "action.type") in (None, "search")
    ]
    return {unit: kinds.count(kind) for kind, unit in _HOSTED_CALLS.items() if kind in kinds}


def _terms(events: Sequence[Any]) -> dict[str, str]:
    traffic = _last_text(events, ("usageMetadata.trafficType",)) or ""  # as in ON_DEMAND_FLEX
    terms = {
        "service_tier": _last_text(events, _TIERS) or traffic.partition("ON_DEMAND_")[2],
        "speed": _last_text(events, ("usage.speed", "message.usage.speed")),
    }
    return {name: value.lower() for name, value in terms.items() if value}


def _stated_cost(events: Sequence[Any], counts: Counts) -> float | None:
    cost = counts.get("cost", counts.get("cost.total_cost"))
    # With the user's own key, OpenRouter's `cost` is only its fee.
    own_key = ("usage.is_byok", "response.usage.is_byok")
    if cost is not None and any(member(event, path) for event in events for path in own_key):
        theirs = counts.get("cost_details.upstream_inference_cost")
        return cost + theirs if theirs else None
    return cost


def _asked_model(request: Request) -> str | None:
    if found := _MODEL_IN_PATH.search(request.path):
        return unquote(found[found.lastindex or 0])
    with suppress(orjson.JSONDecodeError):
        return _last_text([orjson.loads(request.body)], ("model", "modelUri"))
    return None


def _last_text(events: Sequence[Any], paths: Sequence[str]) -> str | None:
    values = (member(event, path) for event in reversed(events) for path in paths)
    return next((value[:300] for value in values if value and isinstance(value, str)), None)


def _names(*names: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.removeprefix("models/") for name in names if name))
