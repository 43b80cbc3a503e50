"""Pages from any site. Whatever goes wrong with one is a dead page: an answer, and no problem.

Where a site gave no answer, ragsnap makes one as a gateway would, and says why in `Proxy-Status`
(RFC 9209). Recording and replay both act on that stored answer, so the pipeline sees the same.
"""

import asyncio
import json
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from urllib.parse import urljoin, urlsplit

from aiohttp import web

from ...traffic import limits
from ...traffic.errors import InputError, RagsnapError
from ...traffic.key import REPEAT_HEADER
from ...traffic.messages import Response, header
from ...traffic.protocols.pages import page_request, page_url, redirect_target
from ..config import Config
from ..intercept.misplaced import upstream_advice
from ..request.call import Call, Decision, Failure
from ..request.modes import Modes
from ..request.relay import Relay
from ..request.source import Fetched, Source

# The forward proxy sets this. ragsnap's own requests for pages never give up, and have none.
page_client: ContextVar[web.BaseRequest | None] = ContextVar("page_client", default=None)

_NEEDS_SITES = (
    "Recording it needs --sites, in which `*` leaves out this machine and private networks."
)
_LOOK_SECONDS = 0.02  # aiohttp tells no handler that its client has left, so it must look
_LONGEST_CIRCLE = 8
_ABANDONED = "abandoned"
_CUT_IN_STREAM = "cut_in_stream"
_CAUSES = {
    "timeout": "the site did not answer in time.",
    "cut_off": "the page broke off.",
    "too_large": f"the page is larger than {limits.body_limit()}.",
    "bad_coding": "the page's content coding cannot be read.",
    _ABANDONED: "the client gave up waiting for the site.",
    _CUT_IN_STREAM: "the page broke off.",
}


def _mark(code: str) -> tuple[str, str]:
    return "proxy-status", f'ragsnap; details="{code}"'


def _dead_page(code: str, cause: str | None = None) -> Fetched:
    status = 504 if code in ("timeout", _ABANDONED) else 502
    headers = (("content-type", "text/plain; charset=utf-8"), _mark(code))
    return Fetched(Response(status, headers, f"Dead page: {cause or _CAUSES[code]}\n".encode()))


def _died_of(code: str, decision: Decision) -> bool:
    if decision.answer is None or not decision.failed:
        return False
    return _mark(code) in decision.answer.headers


def _is_redirect(call: Call, decision: Decision) -> bool:
    if decision.answer is None or decision.failed:
        return False
    return redirect_target(page_url(call.keyed.request), decision.answer) is not None


def _has_left(client: web.BaseRequest | None) -> bool:
    return client is not None and (client.transport is None or client.transport.is_closing())


async def _redirects_to_itself(call: Call) -> bool:
    """Say whether the recorded redirects lead from this page back to it."""
    url, keys = page_url(call.keyed.request), call.keys
    for _ in range(_LONGEST_CIRCLE):
        found = await call.run.last_answer(keys)
        if found is None or not 300 <= found[1].answer.status < 400:
            return False
        location = header(found[1].answer.headers, "location")
        try:
            url = urljoin(url, location)
            keys = call.service.identify(page_request(url), 0).keys
        except (ValueError, InputError):
            return False
        if location and call.keyed.key in keys:
            return True
    return False


async def _past_cookie_check(call: Call) -> Call:
    """Give the visit after a circle of redirects a key of its own.

    Many sites send a newcomer round to fetch a cookie. Cookies are not keyed, so the visit that
    brings one would otherwise get the first redirect again, for ever.
    """
    mode = call.run.plan.mode_of(call.service.name)
    if mode == "live" or not await _redirects_to_itself(call):
        return call
    first = call.keyed.request
    asked = call.service.identify(replace(first, headers=(*first.headers, (REPEAT_HEADER, "1"))), 0)
    if mode == "replay" and await call.run.last_answer(asked.keys) is None:
        return call
    return call._replace(keyed=replace(asked.identity, secrets=call.keyed.secrets), keys=asked.keys)


class _Page:
    """The `Source` of a page, which has an answer even if the site has none."""

    def __init__(self, source: Source, client: web.BaseRequest | None) -> None:
        self._source, self._client = source, client

    @property
    def _is_streaming(self) -> bool:
        return isinstance(self._source, Relay) and self._source.stream is not None

    async def fetch(self, *, recording: bool) -> Fetched:
        fetching = asyncio.ensure_future(self._fetch(recording))
        try:
            while not fetching.done():
                await asyncio.wait([fetching], timeout=_LOOK_SECONDS)
                # Stored, an answer that came too late would give replay what recording never had.
                if _has_left(self._client) and not self._is_streaming:
                    return _dead_page(_ABANDONED)
            return fetching.result()
        finally:
            fetching.cancel()
            await asyncio.gather(fetching, return_exceptions=True)

    async def _fetch(self, recording: bool) -> Fetched:
        try:
            fetched = await self._source.fetch(recording=recording)
        except Failure as failure:
            if failure.code == "unreachable":
                return _dead_page(failure.code, str(failure))
            if failure.code not in _CAUSES:
                raise
            return _dead_page(_CUT_IN_STREAM if self._is_streaming else failure.code)
        return Fetched(fetched.answer)  # A site's word that it is a ragsnap proxy does not count.


class Sites:
    def __init__(self, modes: Modes, config: Config) -> None:
        self._modes, self._config = modes, config

    async def decide(self, call: Call, source: Source) -> Decision:
        with suppress(RagsnapError):  # `Modes` reports a snapshot that cannot be read.
            call = await _past_cookie_check(call)
        client = page_client.get()
        page = _Page(source, client)
        decision = await self._modes.decide(call, page)
        is_recording = call.run.plan.mode_of(call.service.name) == "record"
        while is_recording and decision.outcome == "hit" and _died_of(_ABANDONED, decision):
            # It was another client, waiting for the same page, that gave up.
            decision = await self._modes.decide(call, page)

        if _died_of(_ABANDONED, decision) and client is not None:
            await self._wait_until_gone(client)
        if _died_of(_CUT_IN_STREAM, decision) and client is not None:
            return decision._replace(answer=None)
        if decision.outcome == "miss":
            return await self._with_advice(call, decision, client)
        if _is_redirect(call, decision):
            call.run.ledger.redirects += 1
        return decision

    async def _wait_until_gone(self, client: web.BaseRequest) -> None:
        """Stay silent, so that the client times out as it did while recording."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._config.site_timeout):
                while not _has_left(client):
                    await asyncio.sleep(_LOOK_SECONDS)

    async def _with_advice(
        self, call: Call, miss: Decision, client: web.BaseRequest | None
    ) -> Decision:
        problem, request = miss.problem, call.keyed.request
        if problem is None:
            return miss
        url = page_url(request)
        more = await upstream_advice(call.run, request.method, url)
        if more is None and client is not None and _may_be_beacon(client):
            parts = urlsplit(url)
            place = json.dumps(parts.netloc + parts.path)
            more = f"If it is a beacon, add `block: [{place}]` under `sites`."
        # Mode `record` alone would pass the page's host through.
        needs = None if self._config.records_site(url) else _NEEDS_SITES
        # If it has missed before, it has the advice already.
        added = [each for each in (needs, more) if each and each not in problem.message]
        message = " ".join([problem.message, *added])
        advice = " ".join(filter(None, [problem.advice, *added])) or None
        return miss._replace(problem=replace(problem, message=message, advice=advice))


def _may_be_beacon(client: web.BaseRequest) -> bool:
    """A browser says so if the page that asks will not be able to read the answer."""
    headers = client.headers
    is_opaque = headers.get("Sec-Fetch-Mode") == "no-cors"
    return is_opaque and headers.get("Sec-Fetch-Dest") in ("empty", "image")
