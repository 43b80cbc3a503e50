"""Whether two reports of one LightRAG differ in the state of its index as well as in the query."""

from ...traffic.messages import parse_time
from ...traffic.urls import plain_url
from ..reports.model import Report

ANOTHER_INDEX = (
    "LightRAG's index was not the same for all answers, so the difference may come from its "
    "documents and not from the query's parameters."
)


def meant_to_share_index(a: Report, b: Report) -> bool:
    """Tell whether both ask one LightRAG, in different ways, and no set-up tells them apart.

    With the same query, or another server or set-up, the index is what is being compared.
    """
    same_state = a.configuration.setup == b.configuration.setup
    return same_state and _server(a) is not None and _server(a) == _server(b) and _ask(a) != _ask(b)


def on_other_indexes(a: Report, b: Report) -> bool:
    if len(_indexes(a)) > 1 or len(_indexes(b)) > 1:
        return True
    return meant_to_share_index(a, b) and len({*_indexes(a), *_indexes(b)}) > 1


def unproven_skew(a: Report, b: Report) -> int:
    """Return the seconds between LightRAG's recordings, if no fingerprint says more."""
    if not meant_to_share_index(a, b) or (_indexes(a) and _indexes(b)):
        return 0
    return max((abs(x - y) for x, y in zip(_recorded(a), _recorded(b), strict=False)), default=0)


def _indexes(report: Report) -> list[str]:
    return report.sources.indexes if report.sources else []


def _recorded(report: Report) -> list[int]:
    upstreams = report.sources.upstreams.values() if report.sources else ()
    times = [time for each in upstreams if each.under_test for time in (each.oldest, each.newest)]
    return [parse_time(time) for time in times if time]


def _server(report: Report) -> object:
    """Return the address and the headers, of which one may name a workspace."""
    target = report.configuration.target or {}
    service = target.get("lightrag") or target.get("http")
    if not isinstance(service, dict):
        return None
    url = plain_url(str(service.get("url"))).removesuffix("/query/data")
    return url, service.get("headers") or {}


def _ask(report: Report) -> object:
    settings, target = report.configuration, report.configuration.target or {}
    http = target.get("http")
    body = http.get("body") if isinstance(http, dict) else None
    return settings.query_mode, settings.top_k, settings.chunk_top_k, target.get("params"), body
