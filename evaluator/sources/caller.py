"""Makes ragsnap's own requests, through a recording proxy so that there is one path that writes."""

import asyncio
import time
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
from ...traffic import jsonpath
from ...traffic.messages import Answer, Request, header
from ...traffic.quality import documents
from ..run.attempts import together
from ..run.proxy import Link, own_proxy
from ..spending import Spending

T = TypeVar("T")

_TRIES = 6
_LONGEST_WAIT = 120.0  # a longer Retry-After is a spent quota
_LOST_IN_A_ROW = 8  # after this many, it is the upstream that is down


class Caller:
    def __init__(self, link: Link, secrets: Mapping[str, str]) -> None:
        assert link.own is not None
        self._link, self._proxy, self._secrets = link, link.own, secrets
        self._not_before: dict[str, float] = {}
        self._lost = 0
        self.stopped: str | None = None  # why nothing more is asked

    async def each(
        self, items: Iterable[T], work: Callable[[T], Awaitable[None]], concurrency: int
    ) -> None:
        waiting = iter(items)

        async def worker() -> None:
            for item in waiting:
                if self.stopped is not None:
                    return
                await work(item)

        await together([worker() for _ in range(concurrency)])

    async def send(self, request: Request) -> Answer | None:
        """The answer, now in the snapshot. None if there was none, or if the caller has stopped."""
        name = request.upstream
        for attempt in range(_TRIES):
            while (
                wait := self._not_before.get(name, 0) - time.monotonic()
            ) > 0 and self.stopped is None:
                await asyncio.sleep(min(wait, 0.5))
            if self.stopped is not None:
                return None
            answer = await self._once(request)
            if answer is not None and header(answer.headers, "x-ragsnap") != "error":
                self._lost = 0
                return answer
            key = self._proxy.run.services[name].identify(request, 0).identity.key
            problem = self._proxy.run.ledger.problem(key)
            code, message = (
                (problem.code, problem.message) if problem else ("cut_off", "an answer broke off.")
            )
            if code in ("timeout", "cut_off", "too_large", "bad_coding") and (
                self._lost < _LOST_IN_A_ROW
            ):
                self._lost += 1
                return None
            delay = self._delay(request, answer, attempt) if code == "refused" and answer else None
            if delay is None:
                break
            # All requests to this upstream wait: the limit is the key's, and not one request's.
            self._not_before[name] = max(self._not_before.get(name, 0), time.monotonic() + delay)
        self.stopped = self.stopped or message + self._key_hint(name, answer)
        return None

    async def _once(self, request: Request) -> Answer | None:
        upstream = self._proxy.config.upstream(request.upstream)
        headers = list(request.headers)
        if key := self._secrets.get(upstream.api_key_env or ""):
            field, _, value = upstream.api_key_header.partition(": ")
            headers.append((field, value.replace("{key}", key.strip())))
        url = URL(f"{self._link.url}/{request.upstream}{request.target}", encoded=True)
        try:
            async with self._link.session.request(
                request.method, url, headers=headers, data=request.body or None, allow_redirects=False,
                skip_auto_headers=("Accept", "Content-Type"),
            ) as reply:  # fmt: skip
                return Answer(
                    reply.status,
                    tuple((n.lower(), v) for n, v in reply.headers.items()),
                    await reply.read(),
                )
        except (aiohttp.ClientError, ValueError):
            return None

    def _delay(self, request: Request, refusal: Answer, attempt: int) -> float | None:
        """How long to wait before asking again. None if that will not help."""
        spent = self._proxy.config.upstream(request.upstream).refused.spent
        if refusal.status != 429 or jsonpath.holds(spent, documents(refusal)):
            return None
        told = header(refusal.headers, "retry-after")
        delay = 2.0**attempt if attempt < 3 else float("inf")
        with suppress(ValueError):
            delay = (
                float(told)
                if told[:1].isdigit()
                else parsedate_to_datetime(told).timestamp() - time.time()
            )
        return delay if delay <= _LONGEST_WAIT else None

    def _key_hint(self, name: str, answer: Answer | None) -> str:
        if answer is None or answer.status not in (401, 403):
            return ""
        variable = self._proxy.config.upstream(name).api_key_env
        return (
            f" Check the key in {variable}."
            if variable
            else " Name its key's variable in `api_key_env`."
        )

    def spending(self) -> Spending:
        counts = self._proxy.run.ledger.as_json()["upstreams"].items()
        return Spending.of(self._proxy.config, self._proxy.upstreams.calls.total(), counts)


@asynccontextmanager
async def recording(
    config: Config, snapshot: Path, secrets: Mapping[str, str], max_calls: int | None
) -> AsyncIterator[Caller]:
    async with own_proxy(config, Plan("record", snapshot), Options(max_calls=max_calls)) as link:
        yield Caller(link, secrets)
