"""`ragsnap drift`: asks the live upstreams what a snapshot once asked them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from urllib.parse import unquote

from ...proxy.config import Config
from ...store.digests import Spellings, has_digest
from ...store.snapshot import Snapshot
from ...traffic.credentials.values import PLACEHOLDER
from ...traffic.errors import InputError
from ...traffic.key import REPEAT_HEADER
from ...traffic.messages import Exchange, Request, header
from ...traffic.progress import Progress
from ...traffic.protocols.pages import SITES, page_url, redirect_target, site_of, site_url
from ...traffic.rules import globs
from ...traffic.vary import readable
from ..reports.base import Record
from ..reports.spending import Spending
from .caller import Caller, recording
from .diff import Diff, OtherChange, before_writes, diff

_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?([/\\;]|$)")
_PLAIN_TARGET = re.compile(r"(?:[/?][!-~]*)?")
_NOT_IN_A_NAME = re.compile(r"[^0-9A-Za-zА-яЁёÄÖÜäöüß_-]")


class Drift(Diff):
    """A diff between a snapshot and today's answers to its requests."""

    prefix = "drift"

    @property
    def incomplete(self) -> bool:
        return bool(self.stopped or self.failed or self.unanswered)


class DryRun(Record):
    """The most that asking again would cost, and what would not be asked."""

    spending: Spending
    skipped: list[OtherChange]


def fresh_place(config: Config, then: Path, word: str, into: str | None) -> Path:
    """Choose where today's answers go: `into`, which resumes, or a name that is not yet taken."""
    if into is not None:
        path = config.folder.place(into)
        if path.exists() and path.samefile(then):
            raise InputError(
                "--into names the old snapshot itself, which is never refreshed. Choose a new name."
            )
        return path
    old_name = _NOT_IN_A_NAME.sub("_", then.stem)[:40]
    stem = f"{old_name}-{word}-{datetime.now():%Y%m%d-%H%M%S}"
    path = config.folder.place(stem)
    number = 1
    while path.exists():
        number += 1
        path = config.folder.place(f"{stem}-{number}")
    return path


def _is_of_named_site(url: str, config: Config) -> bool:
    """A URL that is not spelled as ragsnap records one might be read as another host's."""
    return config.records_site(url) and url.startswith(f"{site_url(*site_of(url))}/")


def _reason_to_skip(request: Request, config: Config) -> str | None:
    """Only the local rules count: a file from elsewhere does not say what is safe to send."""
    upstream = config.upstreams.get(request.upstream)
    if upstream is None and request.upstream == SITES:
        if not _is_of_named_site(page_url(request), config):
            return "its host is not in `sites` or --sites"
        upstream = config.page_rules
    if upstream is None:
        return f"upstream '{request.upstream}' is not in the config"
    route = upstream.route(request.method, request.path)
    odd = _DOT_SEGMENT.search(unquote(request.path)) or not _PLAIN_TARGET.fullmatch(request.target)
    if odd or not upstream.is_read_only(request) or request.method not in ("GET", "HEAD", "POST"):
        return "not declared read-only"
    if route.kind_for(request.method) != "frozen":
        return "it changes by itself"
    known = globs(("accept", "content-type", REPEAT_HEADER, *upstream.match_headers))
    if unknown := [name for name, _ in request.headers if not known.match(name)]:
        return f"the header {unknown[0]} is not in the local match_headers"
    if PLACEHOLDER in request.target or PLACEHOLDER.encode() in request.body:
        return "a credential was removed from it, so it would ask something else"
    if header(request.headers, REPEAT_HEADER):
        return "a repeat of another request"
    retrieves = (
        upstream.has_file_lists(request) or route.search or upstream.is_hosted_search(request)
    )
    if upstream.is_model_call(request) or (route.sampled and not retrieves):
        return "a model's answer is not drift"
    return None


@dataclass(frozen=True, slots=True)
class Selection:
    asked: dict[bytes, str]  # each key with its upstream
    skipped: list[OtherChange]
    spellings: Spellings

    def dry_run(self, config: Config) -> DryRun:
        calls = Counter(self.asked.values())
        counts = [(name, {"recorded": number}) for name, number in calls.items()]
        return DryRun(spending=Spending.of(config, calls.total(), counts), skipped=self.skipped)


def _spellings_in(snapshot: Snapshot) -> Spellings:
    """A page whose address is stored as a digest can be asked for if an answer links to it."""
    if not any(has_digest(entry.request) for entry in snapshot.requests()):
        return Spellings(())
    return Spellings(snapshot.last(entry.key).answer.body for entry in snapshot.requests())


def select(
    snapshot: Snapshot,
    config: Config,
    *,
    sample: int | None = None,
    seed: int = 0,
    only: Collection[str] = (),
) -> Selection:
    for name in only:
        config.upstream(name)
    asked, skipped = {}, []
    spellings = _spellings_in(snapshot)
    for entry in snapshot.requests():
        if only and entry.request.upstream not in only:
            continue
        reason = _reason_to_skip(spellings.request(entry.request), config)
        if not reason and entry.context and not before_writes(snapshot.exchanges(entry.key)):
            reason = "its answer depends on what the run had written"
        if reason:
            skipped.append(OtherChange.of(entry.request, reason))
        else:
            asked[entry.key] = entry.request.upstream
    if not asked:
        why = "; ".join(dict.fromkeys(change.what for change in skipped)) or "it is empty"
        raise InputError(
            f"Nothing in {snapshot.name} can be asked again: {why}. "
            "Each upstream needs its URL in the config, "
            "and a preset or routes with `read_only: true`. Pages need --sites."
        )
    # By hash, so that a larger sample contains a smaller one, and a grown snapshot keeps
    # most of its sample.
    chosen = sorted(asked, key=lambda key: sha256(b"%d %s" % (seed, key)).digest())[:sample]
    skipped.sort(key=lambda change: (change.what, change.request))
    return Selection({key: asked[key] for key in chosen}, skipped, spellings)


def _as_sent(old: Exchange) -> Exchange:
    """Ask for the form, such as the language, that the answer was given in."""
    headers = dict(readable(old.context.vary if old.context else ()))
    others = [pair for pair in old.request.headers if pair[0] not in headers]
    return replace(old, request=replace(old.request, headers=(*others, *headers.items())))


async def _visit_again(caller: Caller, old: Exchange) -> None:
    """Follow a new redirect too, since a page that has moved may still say the same."""
    url = page_url(old.request)
    answer = await caller.page(old.request)
    target = redirect_target(url, answer) if answer else None
    if target is not None and target != redirect_target(url, old.answer):
        await caller.visit(target)


async def drift(
    snapshot: Snapshot,
    selection: Selection,
    into: Path,
    config: Config,
    secrets: Mapping[str, str],
    progress: Progress,
    *,
    max_calls: int | None = None,
    concurrency: int = 4,
) -> Drift:
    done = 0
    async with recording(config, into, secrets, max_calls) as caller:

        async def ask_again(key: bytes) -> None:
            nonlocal done
            old = _as_sent(selection.spellings.exchange(before_writes(snapshot.exchanges(key))[-1]))
            if old.request.upstream == SITES:
                await _visit_again(caller, old)
            else:
                await caller.send(old.request)
            done += 1
            progress("Asking again", done, len(selection.asked))

        await caller.each(selection.asked, ask_again, concurrency)
        outcome = {
            "skipped": selection.skipped,
            "stopped": caller.stopped,
            "spending": caller.spending(),
        }
    with Snapshot(into) as fresh:
        changes = diff(snapshot, fresh, config, selection.asked)
    return Drift.model_validate(dict(changes) | outcome)
