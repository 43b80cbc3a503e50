"""Explains a miss by the nearest recorded request."""

import json
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...store.short_reads import key_ranges
from ...store.snapshot import Snapshot
from ...traffic import limits
from ...traffic.bodies import parse_body
from ...traffic.credentials.advice import config_line, places_of_keys
from ...traffic.credentials.requests import changed
from ...traffic.credentials.values import Secrets
from ...traffic.difference import differences, distance
from ...traffic.errors import suggestion
from ...traffic.inexact.clock import Moment
from ...traffic.inexact.hints import Hint, hint
from ...traffic.key import Matcher
from ...traffic.messages import Request, describe
from ...traffic.rules import Credentials
from ...traffic.text import count
from ..receipt import Nearest, Problem
from .call import Call
from .inexact import moment_of, with_same_lines

_NO_SNAPSHOT = (
    "cannot be replayed: no snapshot is chosen. Choose one with "
    "`ragsnap mode replay --snapshot NAME`, or record with `ragsnap mode record`."
)
_TOO_LARGE = (
    f"It is over {limits.COMPARED_BYTES // limits.MIB} MiB, so it was not compared with the "
    "recorded requests."
)
_RECORD_IT = "Record it in mode `record`."
_NOT_APPROXIMATED = (
    "It cannot be approximated: a search needs the other parameters of a recorded one, a count "
    "up to 100 and plain domain names; a read needs a frozen URL and a smaller length."
)


def _view(request: Request, matcher: Matcher) -> dict[str, Any]:
    """Return what counts in a request, with a long text as itself where the key has its hash."""
    view = matcher.view(request)
    if "sha256" in view:
        body = parse_body(request.headers, request.body)
        body.remove(matcher.rules.ignore, secret=False)
        with suppress(UnicodeDecodeError):
            view["text"] = bytes(body).decode()
            del view["sha256"]
    return view


class _Recorded:
    """The recorded requests of one upstream."""

    def __init__(self, snapshot: Snapshot, upstream: str, matcher: Matcher) -> None:
        from .nearest import RequestIndex  # numpy is slow to import

        self._snapshot = snapshot
        self._index = RequestIndex()
        self.complete = True
        for keys in key_ranges():
            for entry in snapshot.requests(upstream, among=keys):
                if self._index.full:
                    self.complete = False
                    return
                self._index.add(entry.key, _view(entry.request, matcher))

    def nearest(self, request: Request, matcher: Matcher, secrets: Secrets) -> Nearest | None:
        # The caller's credentials go first, since an excerpt may cut one beyond recognition.
        asked = _view(changed(request, secrets.scrub), matcher)

        def redacted(key: bytes) -> Request:
            # Redacted again: the config may know a credential that the file's rules did not.
            return changed(
                matcher.identify(self._snapshot.last(key).request).request, secrets.scrub
            )

        keys = self._index.shortlist(asked)
        if not keys:
            return None
        key = min(keys, key=lambda key: distance(_view(redacted(key), matcher), asked))
        recorded = redacted(key)
        return Nearest(key.hex(), describe(recorded), differences(_view(recorded, matcher), asked))


class _Finder:
    """Finds the nearest request in one state of a snapshot. It indexes each upstream on demand."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._upstreams: dict[str, _Recorded] = {}

    def nearest(
        self, request: Request, matcher: Matcher, secrets: Secrets
    ) -> tuple[Nearest | None, bool]:
        """Return the nearest request, and whether every recorded request was considered."""
        name = request.upstream
        if name not in self._upstreams:
            self._upstreams[name] = _Recorded(self._snapshot, name, matcher)
        recorded = self._upstreams[name]
        return recorded.nearest(request, matcher, secrets), recorded.complete


def _hint(snapshot: Snapshot, call: Call, nearest: Nearest) -> Hint | None:
    key, request, service = bytes.fromhex(nearest.key), call.keyed.request, call.service
    (entry,) = snapshot.requests(among=(key, key + b"\0"))

    def under(matcher: Matcher) -> Hint | None:
        views = matcher.view(entry.request), matcher.view(request)
        return hint(*views, moment_of(entry), Moment.at(time.time()), service.tolerance(request))

    places = places_of_keys(service.matcher.view(entry.request), service.matcher.view(request))
    if places != Credentials():
        rules = service.matcher.rules
        declaring = Matcher(rules.model_copy(update={"credentials": rules.credentials | places}))
        if declaring.identify(entry.request).key == declaring.identify(request).key:
            declared = service.upstream.matching().credentials
            line = f"{config_line(places)}, if that is a credential,"
            return Hint(() if declared | places == declared else (line,), needs_rekey=True)
    found = under(service.matcher)
    ignores_more = service.upstream.matching().ignore != service.stored.rules.ignore
    if (service.rules_differ or ignores_more) and (found is None or found.needs_rekey):
        # A rekey applies the config's rules, which may already have what it takes.
        found = under(Matcher(service.upstream.matching()))
        return found and found._replace(needs_rekey=True)
    return found


async def _mend(call: Call, nearest: Nearest | None) -> str | None:
    """Say how the nearest answer could be had without recording, if it can."""
    if nearest is None or call.run.snapshot is None:
        return None
    found = await call.run.snapshot.scan(lambda file: _hint(file, call, nearest))
    if found is None:
        return None
    rekey = f"run `{call.run.rekey_command}`, and then use `--snapshot NEW`."
    if not found.settings:
        return f"The snapshot lacks your config's rules: {rekey}" if found.needs_rekey else None
    advice = f"It would match with {' and '.join(found.settings)} in this upstream's config."
    if call.service.upstream.protocol == "site":
        if len(found.settings) > 1 or not found.needs_rekey:
            return None  # Of all settings, `sites` has only `ignore`.
        hosts = json.dumps(call.run.site_patterns)
        line = f"`sites: {{hosts: {hosts}, {found.settings[0].strip('`')}}}`"
        advice = f"If that does not change the page, it would match with {line} in the config."
    return f"{advice} With that added, {rekey}" if found.needs_rekey else advice


async def explain_miss(call: Call) -> Problem:
    snapshot, request = call.run.snapshot, call.keyed.request
    earlier = call.run.ledger.problem(call.keyed.key)
    if earlier is not None and earlier.code == "miss" and earlier.item is None:
        return earlier
    if not call.service.known:
        hint = suggestion(request.upstream, call.run.services)
        message = f"miss: there is no upstream '{request.upstream}'. A base URL ends in its name."
        return call.problem("miss", f"{message} {hint}".strip())
    if snapshot is None:
        return call.problem("miss", f"miss: {call.describe()} {_NO_SNAPSHOT}")

    sentences = [f"miss: {call.describe()} is not in snapshot '{snapshot.name}'."]
    if len(request.body) > limits.COMPARED_BYTES:
        return call.problem("miss", " ".join([*sentences, _TOO_LARGE, _RECORD_IT]))
    nearest, complete = await snapshot.derived(
        _Finder, lambda finder: finder.nearest(request, call.service.matcher, call.keyed.secrets)
    )
    if nearest is None:
        sentences.append(f"Nothing is recorded there for '{request.upstream}'.")
    else:
        among = "" if complete else " (of a sample)"
        differing = "; ".join(map(str, nearest.differences)) or "a credential"
        sentences.append(
            f"The nearest recorded request{among} is {nearest.key[:12]}, "
            f"and differs in {differing}."
        )
    advice, mend = [], None
    if rivals := len(await with_same_lines(call)):
        advice.append(
            f"{count(rivals, 'recorded request has', 'recorded requests have')} the same lines in "
            "another order, but `unordered_lines` takes one only if this version recorded it and "
            "no other."
        )
    elif mend := await _mend(call, nearest):
        advice.append(mend)
    if call.run.plan.approximate:
        advice.append(_NOT_APPROXIMATED)
    sentences += advice
    if mend is None:
        sentences.append(_RECORD_IT)
    problem = call.problem("miss", " ".join(sentences), nearest)
    return replace(problem, advice=" ".join(advice) or None)
