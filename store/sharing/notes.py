"""What later formats add to an exchange, as the JSON members that jsonl and HAR give it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from ...traffic.context import context_from
from ...traffic.messages import Exchange
from ...traffic.text import printable
from .. import codec


def notes_of(exchange: Exchange) -> dict[str, Any]:
    """Return only what is known, so that an exchange of format 1 gains no member."""
    notes = {
        "microsecond": exchange.microsecond,
        "milliseconds": exchange.milliseconds,
        "utc_offset": exchange.utc_offset,
        "versions": exchange.versions or None,
        "runs": exchange.runs or None,
        "context": exchange.context and exchange.context.to_json(),
    }
    return {name: value for name, value in notes.items() if value is not None}


def with_notes(exchange: Exchange, members: Mapping[str, Any]) -> Exchange:
    return replace(
        exchange,
        microsecond=codec.checked_microsecond(members.get("microsecond")),
        milliseconds=codec.checked_milliseconds(members.get("milliseconds")),
        utc_offset=codec.checked_offset(members.get("utc_offset")),
        versions=codec.checked_marks(members.get("versions", ())),
        runs=codec.checked_marks(members.get("runs", ())),
        context=context_from(members["context"]) if "context" in members else None,
    )


def unrecorded_of(places: list[str]) -> dict[str, list[str]]:
    """Return the member that says where a recording went around the proxy, if it did."""
    return {"unrecorded": places} if places else {}


def unrecorded_from(members: Mapping[str, Any]) -> list[str]:
    places = members.get("unrecorded", [])
    if not isinstance(places, list) or not all(isinstance(each, str) for each in places):
        raise ValueError("`unrecorded` is not a list of texts")
    return [printable(place) for place in places]


def with_timing(exchange: Exchange, entry: dict[str, Any], share: float) -> Exchange:
    """Add the duration, microsecond and zone from another tool's entry, where it knows them.

    An item of a batch took only its `share` of the time.
    """
    time = entry.get("time")  # Tools write 0 or -1 for a time that they did not measure.
    if isinstance(time, int | float) and 0 < time <= codec.MOST_MILLISECONDS:
        exchange = replace(exchange, milliseconds=round(time * share))
    started = datetime.fromisoformat(entry["startedDateTime"])
    # Many tools write UTC wherever they run, so only another zone tells of the recorder's clock.
    if offset := started.utcoffset():
        exchange = replace(exchange, utc_offset=int(offset.total_seconds()))
    return replace(exchange, microsecond=started.microsecond or None)
