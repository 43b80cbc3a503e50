"""The control API under /_ragsnap/. docs/proxy.md lists its routes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from aiohttp import web
from pydantic import Field, ValidationError

from ...store.reference import Reference
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError, RagsnapError
from ...traffic.rules import Model
from ...traffic.text import count
from ..child import Addresses
from ..config import Config, Mode
from ..monitoring import Metrics
from ..request.access import is_loopback, matches
from ..request.call import Failure
from ..request.replies import json_reply
from ..runs import DEFAULT, Plan, Run, Runs
from ..yamlfile import complaint

CONTROL_PREFIX = "/_ragsnap/"
_SETTLE_SECONDS = 15


class Switch(Model):
    """What is left out stays as it is in the run, or in the default run if this one is new."""

    mode: Mode | None = None
    only: dict[str, Mode] = Field(default_factory=dict)
    snapshot: str | None = None  # a name or an id prefix
    path: str | None = None
    aliases: dict[str, str] = Field(default_factory=dict)
    repeat: Annotated[int, Field(ge=0)] = 0
    itemised: bool = False


async def status(run: Run, *, brief: bool = False) -> dict[str, Any]:
    """The run's plan and receipt. `brief` leaves out the id, which takes a scan after every write."""
    snapshot = run.snapshot
    described = snapshot and {"name": snapshot.name, "id": None if brief else await snapshot.id()}
    return {
        "run": run.name,
        "mode": run.plan.mode,
        "modes": {name: run.plan.mode_of(name) for name in run.services},
        "approximate": run.plan.approximate,
        "models": [name for name, service in run.services.items() if service.upstream.model],
        "snapshot": described,
        **run.ledger.as_json(),
    }


async def notes(run: Run) -> list[str]:
    """What the user should know about a run that has just started."""
    found = list(run.ledger.warnings)
    if run.plan.approximate:
        found.append(
            "In replay, searches that were never recorded get approximate answers: scores are estimates."
        )
    if run.snapshot is None:
        if run.plan.mode == "replay":
            found.append(
                "No snapshot is chosen, so every request is a miss. Name one with --snapshot."
            )
    elif run.plan.records and (held := await run.snapshot.scan(Snapshot.count)):
        found.append(
            f"Snapshot {run.snapshot.name} already holds {count(held, 'exchange')}. `record` serves those and "
            "never refreshes them; for fresh answers, name a new snapshot."
        )
    return found


async def settled_status(run: Run, *, brief: bool = False) -> dict[str, Any]:
    """The receipt once the requests in flight are done: a client may have left before its answer was stored."""
    with suppress(TimeoutError):
        await asyncio.wait_for(run.settled(), _SETTLE_SECONDS)
    return await status(run, brief=brief) | {
        "problems": run.ledger.problems(),
        "unfinished": run.in_flight,
    }


class Control:
    def __init__(
        self, config: Config, runs: Runs, token: str, addresses: Callable[[], Addresses]
    ) -> None:
        self._config, self._runs, self._token, self._addresses = config, runs, token, addresses
        self.metrics = Metrics()

    async def handle(self, client: web.BaseRequest, target: str) -> web.Response:
        route = target.partition("?")[0].split("/")
        if route == ["health"]:
            return json_reply({"status": "ok", "service": "ragsnap"})
        if "Origin" in client.headers:
            raise Failure(403, "cross_origin", "the control API does not answer web pages.")
        if not matches(client.headers.get("Authorization"), f"Bearer {self._token}"):
            message = (
                "the control API needs its token. Work in the proxy's folder, or set RAGSNAP_TOKEN."
            )
            raise Failure(401, "token", message)
        if route == ["metrics"]:
            return web.Response(
                text=self.metrics.text(), headers={"Content-Type": "text/plain; version=0.0.4"}
            )
        try:
            return json_reply(await self._dispatch(client, route, brief="brief" in client.query))
        except RagsnapError as error:
            return json_reply({"error": str(error)}, 400 if isinstance(error, InputError) else 409)

    async def _dispatch(
        self, client: web.BaseRequest, route: list[str], *, brief: bool
    ) -> dict[str, Any]:
        match client.method, route:
            case "GET", ["runs", name]:
                return await status(self._runs.named(name), brief=brief)
            case "GET", ["runs", name, "problems"]:
                return {"problems": self._runs.named(name).ledger.problems()}
            case "PUT", ["runs", name]:
                before = self._runs.get(name)
                run = await self._runs.start(
                    name, await self._plan(client, before or self._runs.named(DEFAULT))
                )
                return await status(run, brief=brief) | {
                    "notes": [] if brief else await notes(run),
                    "ended": before
                    and {"mode": before.plan.mode, "counts": before.ledger.as_json()["counts"]},
                }
            case "GET", ["runs", name, "settled"]:
                return await settled_status(self._runs.named(name), brief=brief)
            case "GET", ["runs", name, "variables"]:
                addresses = self._addresses()
                if not is_loopback(
                    client.remote or ""
                ):  # the other ports and the trust file are of no use there
                    addresses = Addresses(f"http://{client.host}", {}, addresses.access_key)
                return addresses.variables(self._runs.named(name))
            case "DELETE", ["runs", name]:
                last = await status(run := self._runs.named(name), brief=brief)
                await self._runs.end(name)
                return last | {"problems": run.ledger.problems()}
        raise Failure(404, "no_route", "the control API has no such route.")

    async def _plan(self, client: web.BaseRequest, before: Run) -> Plan:
        try:
            switch = Switch.model_validate_json(await client.read() or b"{}")
        except ValidationError as error:
            raise InputError(complaint(error, Switch)[1]) from None
        plan = replace(
            before.plan,
            mode=switch.mode or before.plan.mode,
            only=switch.only if switch.mode else {**before.plan.only, **switch.only},
            aliases=switch.aliases,
            repeat=switch.repeat,
            itemised=switch.itemised,
        )
        if switch.path is not None and not is_loopback(client.remote or ""):
            raise InputError(
                "Only a client on the proxy's machine may choose a snapshot by path. Use its name."
            )
        if switch.snapshot is not None and (
            (named := Reference.parse(switch.snapshot)).is_path or named.is_url
        ):
            raise InputError(
                "`snapshot` takes a name or an id, which cannot leave the snapshots folder."
            )
        path: Path | None = plan.snapshot
        if (wanted := switch.path or switch.snapshot) is not None:
            path = await asyncio.to_thread(
                self._config.folder.find, wanted, may_be_new=plan.records
            )
        elif path is None and (fallback := self._config.folder.place(DEFAULT)).exists():
            path = fallback
        return replace(plan, snapshot=path)
