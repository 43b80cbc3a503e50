"""Tells an evaluation which expected documents LightRAG has not indexed at all.

The question goes straight to LightRAG, never through a proxy: there it would be recorded, or miss.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ...proxy.config import Config
from ...traffic.content.lightrag import document_name
from ...traffic.text import count
from ..matching.documents import Match, matches, own_name
from ..reports.model import Report
from ..reports.notices import Notice
from ..run.attempts import Settings, Trial
from ..run.proxy import behind_proxy, client_session
from .fingerprint import UNLISTED, may_be_a_proxy
from .index import IndexedDocument, LightRagIndex

_PATIENCE_SECONDS = 10
_MOST_LISTED = 20


async def warn_of_unindexed(
    reports: Sequence[Report], trials: Sequence[Trial], config: Config, settings: Settings
) -> None:
    """Add a warning to each report that expects such documents. The trials share one target."""
    missed = [_never_found(report) for report in reports]
    if not any(missed):
        return
    documents = await _documents(trials[0], config, settings.secrets)
    if documents is None or _is_another_index(reports, documents):
        return
    for report, names in zip(reports, missed, strict=True):
        if warning := _warning(names, documents, report.configuration.match):
            report.warn(Notice(code="not_indexed", text=warning), first=True)


def _is_another_index(reports: Sequence[Report], documents: Sequence[IndexedDocument]) -> bool:
    """Say whether none of what was retrieved is listed, as when a snapshot outlives its index."""
    retrieved = {
        document_name(name)
        for report in reports
        for result in report.results
        for name in result.retrieved_documents
    }
    return bool(retrieved) and retrieved.isdisjoint(document.name for document in documents)


def _never_found(report: Report) -> dict[str, list[str]]:
    """Return the expected names that no case found, each with the cases that expect it."""
    missed: dict[str, list[str]] = {}
    found = set()
    for result in report.results:
        if result.error is not None:
            continue
        for name, rank in result.ranks.items():
            if rank is None:
                missed.setdefault(name, []).append(result.id)
            else:
                found.add(name)
    return {name: cases for name, cases in missed.items() if name not in found}


async def _documents(
    trial: Trial, config: Config, secrets: Mapping[str, str]
) -> list[IndexedDocument] | None:
    """List LightRAG's documents, or return None if it cannot or may not be asked."""
    spec = trial.version.target.lightrag
    if spec is None:
        return None
    was_proxied = bool(trial.provenance.outcomes)
    url = _url_behind_proxy(trial, config) if was_proxied else trial.version.target.url
    if url is None:
        return None
    # The scores stand without this, so no failure here may end the evaluation.
    with suppress(*UNLISTED):
        async with asyncio.timeout(_PATIENCE_SECONDS), client_session() as session:
            if not (was_proxied and await may_be_a_proxy(session, url)):
                return await LightRagIndex(session, url, secrets.get(spec.api_key_env)).documents()
    return None


def _url_behind_proxy(trial: Trial, config: Config) -> str | None:
    """Return the address that the proxy forwards to, unless it replays LightRAG."""
    config, version = behind_proxy(config, trial.version)
    name, slash, rest = (version.proxy_path or "").removeprefix("/").partition("/")
    if receipt := trial.last_receipt:
        is_replayed = receipt.modes.get(name, receipt.mode) == "replay"
    else:
        is_replayed = not {"recorded", "live"}.intersection(trial.provenance.outcomes)
    upstream = config.upstreams.get(name)
    if is_replayed or upstream is None or upstream.url is None:
        return None
    return f"{upstream.url.rstrip('/')}{slash}{rest}"


def _warning(
    missed: Mapping[str, Sequence[str]], documents: Sequence[IndexedDocument], match: Match
) -> str | None:
    entries = []
    cases: set[str] = set()
    for name, expecting in missed.items():
        records = [each for each in documents if matches(name, each.name, match)]
        if not any(record.is_indexed for record in records):
            status = f" ({records[0].status})" if records else ""
            entries.append(f"'{own_name(name)}'{status}")
            cases.update(expecting)
    if not entries:
        return None
    listed = ", ".join(entries[:_MOST_LISTED])
    if len(entries) > _MOST_LISTED:
        listed += f" and {len(entries) - _MOST_LISTED:,} more"
    return (
        f"These expected documents are not indexed in LightRAG at all, which lowers the scores of "
        f"{count(len(cases), 'case')}: {listed}. Run `ragsnap ingest FOLDER --sync`, or correct "
        "the names."
    )
