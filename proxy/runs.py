"""Runs: each client's own modes, snapshot, sequence positions and receipt."""

import asyncio
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..store.rows import Stored, Variant
from ..store.served.pool import Pool
from ..store.served.snapshot import ServedSnapshot
from ..store.snapshot import Snapshot
from ..traffic.credentials.values import Known
from ..traffic.errors import InputError, suggestion
from ..traffic.progress import Progress, no_progress
from ..traffic.protocols.pages import PRESET, SITES
from ..traffic.text import count, printable
from ..traffic.upstream import Service, StoredUpstream
from .config import Config, Mode
from .history import History, run_mark
from .ledger import Ledger
from .receipt import Receipt, unrecorded_warning

DEFAULT = "default"
MAX_RUNS = 10_000

_RUN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
_SETTLE_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Plan:
    """What a run does. It never changes: a switch starts a new run."""

    mode: Mode
    snapshot: Path | None
    only: Mapping[str, Mode] = field(default_factory=dict)  # upstreams with a mode of their own
    aliases: Mapping[str, str] = field(default_factory=dict)  # upstreams that stand for others
    approximate: bool = False
    repeat: int = 0
    version: str | None = None  # a mark of the pipeline version that is asking
    itemised: bool = False  # the receipt lists each answer
    run_mark: str | None = None  # of a run that ragsnap starts and ends, such as a case

    @property
    def is_open_ended(self) -> bool:
        """Whether a request that comes again may be from a script that was started again."""
        return self.run_mark is None

    def mode_of(self, upstream: str) -> Mode:
        return self.only.get(upstream, self.mode)

    @property
    def records(self) -> bool:
        return "record" in (self.mode, *self.only.values())


class Run:
    """One client's use of the proxy, from one switch to the next."""

    def __init__(
        self, name: str, plan: Plan, snapshot: ServedSnapshot | None, services: dict[str, Service]
    ) -> None:
        self.name, self.plan, self.snapshot = name, plan, snapshot
        self.services = services | {
            name: services[to] for name, to in plan.aliases.items() if to in services
        }
        self.made_snapshot = False  # whether the file was created for this run
        self.rekey_command = ""  # which writes a copy of the snapshot under the config's rules
        self.unrecorded: tuple[str, ...] = ()  # where its snapshot's recordings went directly
        self.site_patterns: tuple[str, ...] = ()  # the config's, for advice
        self.has_browsed = False  # whether a browser has accepted our certificate
        self.mark = plan.run_mark or run_mark("", name)
        self.history = History()
        self.ledger = Ledger(itemised=plan.itemised)
        self.in_flight = 0
        self._idle: asyncio.Event | None = None
        self.on_end = AsyncExitStack()

    @property
    def has_pages(self) -> bool:
        """Whether the config has `sites`, or the snapshot holds pages."""
        return SITES in self.services and self.services[SITES].upstream.protocol == "site"

    async def last_answer(self, keys: tuple[bytes, ...]) -> tuple[bytes, Stored] | None:
        if self.snapshot is not None:
            for key in keys:
                if (stored := await self.snapshot.find(key)) is not None:
                    return key, stored
        return None

    async def variants(self, key: bytes) -> tuple[Variant, ...]:
        return () if self.snapshot is None else await self.snapshot.variants(key)

    async def note_unrecorded(self, strays: Iterable[object]) -> None:
        """Let the snapshot tell every replay where its recording went around the proxy."""
        if (places := set(map(str, strays))) and self.plan.records and self.snapshot is not None:
            await self.snapshot.note_unrecorded(places)

    def enter(self) -> None:
        """Note that a request has come."""
        self.in_flight += 1
        if self.in_flight > 1 and self.history.writing:
            self.history.note_overlap()

    def leave(self) -> None:
        """Note that a request in flight is done."""
        self.in_flight -= 1
        if self._idle is not None and not self.in_flight:
            self._idle.set()
            self._idle = None

    async def settled(self) -> None:
        """Wait until no request is in flight."""
        if self.in_flight:
            self._idle = self._idle or asyncio.Event()
            await self._idle.wait()

    async def receipt(self, *, settled: bool = False, brief: bool = False) -> Receipt:
        """Return the receipt so far.

        With `settled`, first wait a while for the requests in flight: a client may have left before
        its answer was stored. `brief` leaves out the snapshot's id, which takes a scan after every
        write.
        """
        if settled:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SETTLE_SECONDS):
                    await self.settled()
        snapshot_id = None if self.snapshot is None or brief else await self.snapshot.id()
        models = [name for name, each in self.services.items() if each.upstream.model]
        return replace(
            self.ledger.receipt(self.history.unpaid() if settled else ()),
            run=self.name,
            snapshot=None if self.snapshot is None else self.snapshot.name,
            snapshot_id=snapshot_id,
            mode=self.plan.mode,
            modes={name: self.plan.mode_of(name) for name in self.services},
            approximate=self.plan.approximate,
            models=tuple(name for name in models if name not in self.ledger.also_sources),
            unfinished=self.in_flight,
            unrecorded=self.unrecorded,
        )

    async def notes(self) -> list[str]:
        """Return what the user should know about a run that has just started."""
        notes = list(self.ledger.warnings)
        if self.plan.approximate:
            notes.append(
                "In replay, searches that were never recorded get approximate answers: "
                "scores are estimates."
            )
        if self.snapshot is None:
            if self.plan.mode == "replay":
                notes.append(
                    "No snapshot is chosen, so every request is a miss. Name one with --snapshot."
                )
        elif self.plan.records and (held := await self.snapshot.scan(Snapshot.count)):
            notes.append(
                f"Snapshot {self.snapshot.name} already holds {count(held, 'exchange')}. `record` "
                "serves those and never refreshes them; for fresh answers, name a new snapshot."
            )
        return notes


class Runs:
    """The runs of one proxy, by name. Runs on the same snapshot share its open file."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._pool = Pool()
        self._suspects = Known(config.secret_values())
        self._runs: dict[str, Run] = {}
        # These runs were started by their first request, with the default run's plan.
        self._following: set[str] = set()
        self._services: dict[tuple[str, StoredUpstream | None], Service] = {}
        self._retiring: dict[asyncio.Task[None], Run] = {}
        self._switching = asyncio.Lock()
        self.on_start: Callable[[Run], None] | None = None

    def get(self, name: str) -> Run | None:
        return self._runs.get(name)

    def all(self) -> list[Run]:
        return [*self._runs.values(), *self._retiring.values()]

    def named(self, name: str) -> Run:
        if name not in self._runs:
            raise InputError(f"There is no run '{name}'. {suggestion(name, self._runs)}")
        return self._runs[name]

    async def join(self, name: str) -> Run:
        """Return the run of this name. A new one follows the default run until that switches."""
        async with self._switching:
            if name not in self._runs:
                default = self._runs[DEFAULT]
                if default.snapshot is not None:  # Only a switch moves on to another file.
                    await default.snapshot.check(thorough=False)
                self._runs[name] = await self._open(name, replace(default.plan, run_mark=None))
                self._following.add(name)
            return self._runs[name]

    async def start(self, name: str, plan: Plan) -> Run:
        """Replace the run of this name, or make it.

        Requests in flight finish in the old run, and if this fails the old run goes on.
        """
        async with self._switching:
            run = await self._open(name, plan)
            ending = {name, *self._following} if name == DEFAULT else {name}
            old = [self._runs.pop(each) for each in ending if each in self._runs]
            self._following -= ending
            self._runs[name] = run
            if self.on_start is not None:
                self.on_start(run)
        for each in old:
            await self._retire(each)
        return run

    async def end(self, name: str) -> None:
        if name == DEFAULT:
            raise InputError("The default run cannot be ended.")
        run = self.named(name)
        del self._runs[name]
        self._following.discard(name)
        await self._retire(run)

    async def close(self) -> None:
        # Every snapshot is closed even if one fails, since an open one keeps the process alive.
        async with AsyncExitStack() as closing:
            closing.push_async_callback(lambda: asyncio.gather(*self._retiring))
            while self._runs:
                closing.push_async_callback(self._retire, self._runs.popitem()[1])

    async def _open(self, name: str, plan: Plan) -> Run:
        if not _RUN_NAME.fullmatch(name):
            raise InputError(
                f"{name[:140]!r} is not a run name. Use A-Z, digits, '.', '-' and '_'."
            )
        if name not in self._runs and len(self._runs) >= MAX_RUNS:
            raise InputError(
                f"There are {MAX_RUNS:,} runs already. `ragsnap mode` ends those it did not start."
            )
        self._check_addresses(plan)
        if plan.records and plan.snapshot is None:
            plan = replace(plan, snapshot=self._config.folder.place(DEFAULT))
        if plan.snapshot is None:
            return Run(name, plan, None, self._bind({}))
        is_new = not plan.snapshot.exists()
        snapshot = await self._pool.borrow(plan.snapshot, record=plan.records)
        try:
            run = Run(name, plan, snapshot, self._bind(await snapshot.upstreams()))
            run.unrecorded = tuple(map(printable, await snapshot.unrecorded()))
            if unknown := sorted(plan.only.keys() - run.services.keys()):
                self._config.upstream(unknown[0])  # This raises, and suggests a name.
        except BaseException:
            await self._pool.give_back(snapshot, record=plan.records)
            raise
        run.made_snapshot = is_new
        run.site_patterns = self._config.sites
        in_folder = snapshot.path.parent == self._config.folder.path
        reference = snapshot.name if in_folder else str(snapshot.path)
        run.rekey_command = f"ragsnap snapshot rekey {shlex.quote(reference)} --into NEW"
        if run.unrecorded:
            run.ledger.warnings.append(unrecorded_warning(snapshot.name, run.unrecorded))
        for service in run.services.values():
            if service.rules_differ:
                run.ledger.warnings.append(
                    f"The match rules for '{service.name}' differ between the config and snapshot "
                    f"{snapshot.name}. The snapshot's are used; "
                    f"`{run.rekey_command}` applies the config's."
                )
        return run

    def _check_addresses(self, plan: Plan) -> None:
        """Refuse a plan that would contact an upstream which the config does not name."""
        for upstream, mode in plan.only.items():
            if mode != "replay" or plan.snapshot is None:
                self._config.upstream(upstream)
        if plan.mode != "replay" and not self._config.upstreams and not self._config.sites:
            raise InputError(
                f"Mode {plan.mode} needs an upstream. Start the proxy with --upstream NAME=URL, "
                "or name one in ragsnap.yaml (`ragsnap init` writes that file). "
                "For pages from any site, add --sites '*'."
            )

    def _bind(self, stored: dict[str, StoredUpstream]) -> dict[str, Service]:
        local = self._config.upstreams
        if self._config.sites or (SITES in stored and stored[SITES].preset == PRESET):
            rules = self._config.page_rules
            if SITES in stored and "ignore" not in self._config.site_rules.model_fields_set:
                # Pages replay with no config, and that is no difference of rules.
                rules = rules.model_copy(update={"ignore": stored[SITES].rules.ignore})
            local = {SITES: rules} | local
        services = {}
        for name in local | stored:
            known = name, stored.get(name)
            if known not in self._services:
                self._services[known] = Service(
                    name, local.get(name), stored.get(name), self._suspects
                )
            services[name] = self._services[known]
        return services

    async def _retire(self, run: Run) -> None:
        """Let go of a run's snapshot once its last request is done."""

        async def give_back() -> None:
            await run.settled()
            await run.on_end.aclose()
            if run.snapshot is not None:
                await self._pool.give_back(run.snapshot, record=run.plan.records)

        if not run.in_flight:
            await give_back()
            return
        task = asyncio.create_task(give_back())
        self._retiring[task] = run
        task.add_done_callback(self._retiring.pop)


def first_plan(
    config: Config,
    live: tuple[str, ...] = (),
    progress: Progress = no_progress,
    *,
    approximate: bool = False,
    mark: str | None = None,
) -> Plan:
    """Make the default run's plan. With no snapshot named, `default` is used if it exists."""
    path = None
    if config.snapshot is not None:
        path = config.folder.find(
            config.snapshot, may_be_new=config.mode == "record", progress=progress
        )
    elif config.folder.place(DEFAULT).exists():
        path = config.folder.place(DEFAULT)
    return Plan(
        config.mode, path, dict.fromkeys(live, "live"), approximate=approximate, run_mark=mark
    )
