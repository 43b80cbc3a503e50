"""Makes ragsnap's own requests, through a recording proxy so that only one path writes."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TypeVar

import aiohttp
from yarl import URL

from ...proxy.config import Config
from ...proxy.runs import Plan
from ...proxy.server import Options
from ...store.redirects import MOST_REDIRECTS, RedirectChain
from ...traffic import jsonpath, limits
from ...traffic.messages import Request, Response, header
from ...traffic.protocols.pages import SITES, page_request, page_url, redirect_target, site_of
from ...traffic.quality import documents
from ...traffic.text import printable
from ..reports.spending import Spending
from ..run.attempts import together
from ..run.proxy import OwnProxy, own_proxy

T = TypeVar("T")

_log = logging.getLogger("ragsnap")

_TRIES = 6
_LONGEST_WAIT = 120.0  # a longer Retry-After is a spent quota
_LOST_IN_A_ROW = 8  # after this many, it is the upstream that is down
_LOST = ("timeout", "cut_off", "too_large", "bad_coding")  # these may befall one request alone
_STOPS_PAGES = ("max_calls", "not_stored")


class Caller:
    """Sends requests through its proxy, waits out rate limits, and stops when nothing helps."""

    def __init__(self, link: OwnProxy, secrets: Mapping[str, str]) -> None:
        self._session = link.session
        self._proxy = link.proxy
        self._secrets = secrets
        self._not_before: dict[str, float] = {}
        self._lost = 0
        self._turns: dict[Request, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._dead: dict[Request, Response | None] = {}
        self._private: set[tuple[str, str, int]] = set()
        self.stopped: str | None = None  # why nothing more is asked

    async def each(
        self, items: Iterable[T], work: Callable[[T], Awaitable[None]], concurrency: int
    ) -> None:
        """Do the work for each item, several at a time, until the caller stops."""
        waiting = iter(items)

        async def worker() -> None:
            for item in waiting:
                if self.stopped is not None:
                    return
                await work(item)

        await together([worker() for _ in range(concurrency)])

    async def send(self, request: Request) -> Response | None:
        """Return the answer once it is stored, or None if none came or the caller has stopped."""
        name = request.upstream
        for attempt in range(_TRIES):
            await self._wait_for_turn(name)
            if self.stopped is not None:
                return None
            answer = await self._once(request)
            if answer is not None and header(answer.headers, "x-ragsnap") != "error":
                self._lost = 0
                return answer
            key = self._proxy.run.services[name].identify(request, 0).identity.key
            problem = self._proxy.run.ledger.problem(key)
            code = problem.code if problem else "cut_off"
            message = problem.message if problem else "an answer broke off."
            if name == SITES and code not in _STOPS_PAGES:
                _log.warning("%s", printable(message))
                if code == "private_address":
                    self._private.add(site_of(page_url(request)))
                return None  # One site's trouble says nothing of the next.
            if code in _LOST and self._lost < _LOST_IN_A_ROW:
                self._lost += 1
                return None
            delay = self._delay(request, answer, attempt) if code == "refused" and answer else None
            if delay is None:
                break
            # All requests to this upstream wait: the limit is the key's, and not one request's.
            self._not_before[name] = max(self._not_before.get(name, 0), time.monotonic() + delay)
        self.stopped = self.stopped or message + self._key_hint(name, answer)
        return None

    def may_visit(self, url: str) -> bool:
        """Say whether `sites` covers a page. A name may turn out to have a private address."""
        return self._proxy.config.records_site(url) and site_of(url) not in self._private

    async def visit(self, url: str) -> RedirectChain:
        """Fetch a page from its site, and follow its redirects as far as `sites` covers them."""
        passed: list[str] = []
        while self.may_visit(url):
            answer = await self.page(page_request(url))
            target = redirect_target(url, answer) if answer else None
            if target is None or url in passed or len(passed) == MOST_REDIRECTS:
                return RedirectChain(url, answer, len(passed))
            passed.append(url)
            url = target
        return RedirectChain(url, None, len(passed))

    async def page(self, request: Request) -> Response | None:
        """Send a request for a page, unless it has failed before: many links may lead to it."""
        async with self._turns[request]:
            if request in self._dead:
                return self._dead[request]
            answer = await self.send(request)
            if answer is None or answer.status >= 400:
                self._dead[request] = Response(answer.status) if answer else None
            return answer

    async def _wait_for_turn(self, name: str) -> None:
        while self.stopped is None:
            remaining = self._not_before.get(name, 0) - time.monotonic()
            if remaining <= 0:
                return
            await asyncio.sleep(min(remaining, 0.5))  # Short naps notice a stop soon.

    async def _once(self, request: Request) -> Response | None:
        upstream = self._proxy.config.upstream(request.upstream)
        headers = list(request.headers)
        if key := self._secrets.get(upstream.api_key_env or ""):
            field, _, value = upstream.api_key_header.partition(": ")
            headers.append((field, value.replace("{key}", key.strip())))
        url = URL(f"{self._proxy.url}/{request.upstream}{request.target}", encoded=True)
        try:
            async with self._session.request(
                request.method,
                url,
                headers=headers,
                data=request.body or None,
                allow_redirects=False,
                skip_auto_headers=("Accept", "Content-Type"),
                max_line_size=limits.LINE_BYTES,
                max_field_size=limits.LINE_BYTES,
            ) as reply:
                received = tuple((name.lower(), value) for name, value in reply.headers.items())
                return Response(reply.status, received, await reply.read())
        except (aiohttp.ClientError, ValueError):
            return None

    def _delay(self, request: Request, refusal: Response, attempt: int) -> float | None:
        """Return how long to wait before asking again, or None if waiting will not help."""
        spent = self._proxy.config.upstream(request.upstream).refused.spent
        if refusal.status != 429 or jsonpath.holds(spent, documents(refusal)):
            return None
        told = header(refusal.headers, "retry-after")
        delay = 2.0**attempt if attempt < 3 else float("inf")
        with suppress(ValueError):
            delay = _seconds_until(told)
        return delay if delay <= _LONGEST_WAIT else None

    def _key_hint(self, name: str, answer: Response | None) -> str:
        if answer is None or answer.status not in (401, 403):
            return ""
        if variable := self._proxy.config.upstream(name).api_key_env:
            if not self._secrets.get(variable, "").strip():
                return f" No key was sent, since {variable} is not set. Set it to the key."
            return f" Check the key in {variable}."
        return " Name its key's variable in `api_key_env`."

    def spending(self) -> Spending:
        receipt, calls = self._proxy.run.ledger.receipt(), self._proxy.upstreams.calls.total()
        counts, batches = receipt.upstreams.items(), receipt.batches.values()
        return Spending.of(self._proxy.config, calls, counts, batches)


def _seconds_until(retry_after: str) -> float:
    """Read a Retry-After header, which is either a number of seconds or a date."""
    if retry_after[:1].isdigit():
        return float(retry_after)
    return parsedate_to_datetime(retry_after).timestamp() - time.time()


@asynccontextmanager
async def recording(
    config: Config, snapshot: Path, secrets: Mapping[str, str], max_calls: int | None
) -> AsyncIterator[Caller]:
    async with own_proxy(config, Plan("record", snapshot), Options(max_calls=max_calls)) as link:
        yield Caller(link, secrets)
