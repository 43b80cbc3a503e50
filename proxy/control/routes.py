"""The control API under /_ragsnap/. docs/reference/control-api.md lists its routes."""

import asyncio
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any
from weakref import WeakKeyDictionary

from aiohttp import web
from pydantic import Field, ValidationError

from ...store.reference import Reference
from ...store.userfiles.yamlfile import complaint
from ...traffic.errors import InputError, RagsnapError
from ...traffic.rules import Model
from ..child import Addresses
from ..config import Config, Mode
from ..request.access import is_loopback, matches
from ..request.call import Failure
from ..request.replies import json_reply
from ..runs import DEFAULT, Plan, Run, Runs
from .calls import KEPT_REQUESTS, EndedRun, OtherRun, Overview, Switched
from .directions import directions
from .recent import RecentRequests
from .restart import restart_commands

if TYPE_CHECKING:
    from ..metrics import Metrics

CONTROL_PREFIX = "/_ragsnap/"
_LISTED_RUNS = 20


class Switch(Model):
    """The body of a PUT.

    Modes and a snapshot that are left out stay as they are. A new run takes the default run's.
    """

    mode: Mode | None = None
    only: dict[str, Mode] = Field(default_factory=dict)
    snapshot: str | None = None  # a name or an id prefix
    path: str | None = None
    aliases: dict[str, str] = Field(default_factory=dict)
    repeat: Annotated[int, Field(ge=0)] = 0
    version: Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")] | None = None
    itemised: bool = False
    run_mark: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")] | None = None


class _Places(Model):
    places: list[str]


class Control:
    """Answers the requests under /_ragsnap/."""

    def __init__(
        self, config: Config, runs: Runs, token: str, addresses: Callable[[], Addresses]
    ) -> None:
        self._config, self._runs, self._token, self._addresses = config, runs, token, addresses
        self.metrics: Metrics | None = None
        self.recent = RecentRequests()
        self._stamps: WeakKeyDictionary[Run, str] = WeakKeyDictionary()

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
        if route == ["metrics"] and self.metrics is not None:
            return web.Response(
                text=self.metrics.text(), headers={"Content-Type": "text/plain; version=0.0.4"}
            )
        try:
            return json_reply(await self._dispatch(client, route))
        except InputError as error:
            return json_reply({"error": str(error)}, 400)
        except RagsnapError as error:
            return json_reply({"error": str(error)}, 409)

    async def _dispatch(self, client: web.BaseRequest, route: list[str]) -> dict[str, Any]:
        brief = "brief" in client.query
        match client.method, route:
            case "GET", ["requests"]:
                after = client.query.get("after", "")
                return asdict(self.recent.latest(after, *_window(client)))
            case "GET", ["requests", "unanswered"]:
                return asdict(self.recent.unanswered(*_window(client)))
            case "GET", ["runs", name, "overview"]:
                overview = await self._overview(client, self._runs.named(name))
                return overview.to_json()
            case "GET", ["runs", name]:
                receipt = await self._runs.named(name).receipt(brief=brief)
                return receipt.to_json()
            case "GET", ["runs", name, "settled"]:
                receipt = await self._runs.named(name).receipt(settled=True, brief=brief)
                return receipt.to_json()
            case "GET", ["runs", name, "problems"]:
                receipt = await self._runs.named(name).receipt(brief=True)
                return {"problems": [asdict(problem) for problem in receipt.problems]}
            case "GET", ["runs", name, "variables"]:
                return self._addresses_for(client).variables(self._runs.named(name)).to_json()
            case "POST", ["runs", name, "unrecorded"]:
                await self._runs.named(name).note_unrecorded(await _read_places(client))
                return {}
            case "PUT", ["runs", name]:
                switched = await self._switch(client, name, brief=brief)
                return switched.to_json()
            case "DELETE", ["runs", name]:
                run = self._runs.named(name)
                try:
                    receipt = await run.receipt(brief=brief)
                finally:  # A run whose file was replaced has no id to report, and must still end.
                    await self._runs.end(name)
                return receipt.to_json()
        raise Failure(404, "no_route", "the control API has no such route.")

    def _stamp(self, run: Run) -> str:
        return self._stamps.setdefault(run, secrets.token_hex(8))

    async def _overview(self, client: web.BaseRequest, run: Run) -> Overview:
        skip, limit = _window(client)
        whole = await run.receipt(brief=True)
        runs = [each for each in self._runs.all() if self._runs.get(each.name) is each]
        others = [_other(each) for each in reversed(runs) if each.name != run.name]
        others.sort(key=lambda other: not other.spends)
        return Overview(
            replace(whole, problems=whole.problems[::-1][skip : skip + limit], items=None),
            len(whole.problems),
            str(run.plan.snapshot.absolute()) if run.plan.snapshot else None,
            directions(self._addresses_for(client), run),
            self._stamp(run),
            tuple(others[:_LISTED_RUNS]),
            len(others),
            tuple(restart_commands(self._config, runs, sys.argv) if _is_local(client) else ()),
        )

    def _addresses_for(self, client: web.BaseRequest) -> Addresses:
        addresses = self._addresses()
        if _is_local(client):
            return addresses
        # The other ports and the trust file are of no use on another machine.
        return Addresses(f"http://{client.host}", {}, addresses.access_key)

    async def _switch(self, client: web.BaseRequest, name: str, *, brief: bool) -> Switched:
        switch = await _read_switch(client)
        before = self._runs.get(name)
        plan = await self._plan(switch, (before or self._runs.named(DEFAULT)).plan)
        run = await self._runs.start(name, plan)
        if name == DEFAULT:
            self.recent.forget_unanswered()
        notes = [] if brief else await run.notes()
        ended = EndedRun(before.plan.mode, before.ledger.receipt().counts) if before else None
        return Switched(await run.receipt(brief=brief), tuple(notes), ended, self._stamp(run))

    async def _plan(self, switch: Switch, before: Plan) -> Plan:
        plan = replace(
            before,
            mode=switch.mode or before.mode,
            # A mode for the whole run ends the exceptions that were made before it.
            only=switch.only if switch.mode else {**before.only, **switch.only},
            aliases=switch.aliases,
            repeat=switch.repeat,
            version=switch.version,
            itemised=switch.itemised,
            run_mark=switch.run_mark,
        )
        folder = self._config.folder
        wanted = switch.path or switch.snapshot
        if wanted is not None:
            path = await asyncio.to_thread(folder.find, wanted, may_be_new=plan.records)
            return replace(plan, snapshot=path)
        if plan.snapshot is None and folder.place(DEFAULT).exists():
            return replace(plan, snapshot=folder.place(DEFAULT))
        return plan


def _window(client: web.BaseRequest) -> tuple[int, int]:
    """Return how many of a list's newest entries to skip, and how many to give."""

    def number(name: str, default: int) -> int:
        with suppress(ValueError):
            if 0 <= (value := int(client.query.get(name, default))) <= KEPT_REQUESTS:
                return value
        raise InputError(f"`{name}` takes a number from 0 to {KEPT_REQUESTS}.")

    return number("skip", 0), number("limit", 50)


def _other(run: Run) -> OtherRun:
    modes: set[str] = {run.plan.mode_of(name) for name in run.services} or {run.plan.mode}
    return OtherRun(run.name, sorted(modes), run.snapshot.name if run.snapshot else None)


def _is_local(client: web.BaseRequest) -> bool:
    return is_loopback(client.remote or "")


async def _read_places(client: web.BaseRequest) -> list[str]:
    try:
        return _Places.model_validate_json(await client.read()).places
    except ValidationError as error:
        raise InputError(complaint(error, _Places)[1]) from None


async def _read_switch(client: web.BaseRequest) -> Switch:
    try:
        switch = Switch.model_validate_json(await client.read() or b"{}")
    except ValidationError as error:
        raise InputError(complaint(error, Switch)[1]) from None
    if switch.path is not None and not _is_local(client):
        raise InputError(
            "Only a client on the proxy's machine may choose a snapshot by path. Use its name."
        )
    if switch.snapshot is not None:
        reference = Reference.parse(switch.snapshot)
        if reference.is_path or reference.is_url:
            raise InputError(
                "`snapshot` takes a name or an id, which cannot leave the snapshots folder."
            )
    return switch
