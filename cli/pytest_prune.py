"""`pytest --ragsnap-prune`: a plugin that `pytest_plugin` loads for that flag.

Each process notes what its tests look up, and sends that along with their reports. So under xdist
only the controller prunes, once every test has ended.
"""

import time
from collections import defaultdict, deque
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from ..evaluator.clearing.needs import reports_at_stake
from ..evaluator.clearing.project import search
from ..evaluator.clearing.prune import Pruning, for_tests
from ..evaluator.workflows.evaluate import output_path
from ..proxy.config import load_config
from ..proxy.pytest_plugin import OPENED
from ..store.served import lookups
from ..traffic.errors import RagsnapError
from ..traffic.text import count, first_few
from . import output
from .clearing import agreed, carry_out, print_pruning

# With these, pytest does not even collect some tests.
_NARROWING = ("lf", "stepwise", "ignore", "ignore_glob", "pyargs")
_NOT_RUNNING = ("collectonly", "setuponly", "setupplan")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Witness(config))
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Pruner(config))


class _Witness:
    """Runs where the tests do."""

    def __init__(self, config: pytest.Config) -> None:
        self._lookups: deque[tuple[Path, bytes]] = deque()
        self._collected = 0
        lookups.listeners.append(self._note)
        config.add_cleanup(lambda: lookups.listeners.remove(self._note))

    def _note(self, snapshot: Path, key: bytes) -> None:
        self._lookups.append((snapshot, key))

    def pytest_itemcollected(self) -> None:
        self._collected += 1

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when != "teardown":
            return report
        keys = defaultdict(set)
        while self._lookups:
            snapshot, key = self._lookups.popleft()
            keys[str(snapshot)].add(key.hex())
        told: dict[str, Any] = {
            "keys": {snapshot: sorted(each) for snapshot, each in keys.items()},
            "deselected": self._collected != len(item.session.items),
        }
        if opened := item.stash.get(OPENED, None):
            told |= {
                "snapshot": opened.snapshot and str(opened.snapshot.resolve()),
                "is_own": opened.is_own,
                "config": opened.config and str(opened.config),
                "had_problems": bool(opened.session.receipt().problems),
            }
        vars(report)["ragsnap_lookups"] = told
        return report


@dataclass
class _Use:
    keys: set[str] = field(default_factory=set)
    tests: set[str] = field(default_factory=set)
    configs: set[str | None] = field(default_factory=set)  # empty unless the fixture opened it
    is_shared: bool = False


class _Pruner:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._began = config, time.time()
        self._uses: dict[str, _Use] = defaultdict(_Use)
        self._ended: set[str] = set()
        self._unsound: set[str] = set()  # tests and modules that may have stopped early
        self._has_deselected = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._unsound.add(report.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        told = getattr(report, "ragsnap_lookups", {})
        if not report.passed or hasattr(report, "wasxfail") or told.get("had_problems"):
            self._unsound.add(report.nodeid)
        if not told:
            return
        self._ended.add(report.nodeid)
        self._has_deselected |= told["deselected"]
        for snapshot, keys in told["keys"].items():
            self._uses[snapshot].keys.update(keys)
            self._uses[snapshot].tests.add(report.nodeid)
        if told.get("snapshot"):
            use = self._uses[told["snapshot"]]
            use.tests.add(report.nodeid)
            use.configs.add(told["config"])
            use.is_shared |= not told["is_own"]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield  # The question comes after pytest's summary.
        if capture := self._config.pluginmanager.getplugin("capturemanager"):
            capture.suspend_global_capture(in_=True)
        has_ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if not has_ended or any(self._config.getoption(name, False) for name in _NOT_RUNNING):
            output.note("ragsnap: nothing was pruned, since the tests did not run to their end.")
            return
        try:
            self._prune(self._plans(session))
        except RagsnapError as error:
            output.note(f"Error: {error}")
            session.exitstatus = session.exitstatus or error.exit_status

    def _prune(self, plans: list[Pruning]) -> None:
        for plan in plans:
            print_pruning(plan)
        if not plans:
            output.note("ragsnap: there is nothing to prune.")
            return
        going = count(sum(len(plan.going) for plan in plans), "exchange")
        question = f"Remove {going} from {count(len(plans), 'snapshot')} for good?"
        if agreed(question, yes=self._config.getoption("ragsnap_yes"), flag="--ragsnap-yes"):
            for plan in plans:
                carry_out(plan)

    def _plans(self, session: pytest.Session) -> list[Pruning]:
        root = self._config.rootpath
        near = [root, *(Path(file).parent for file in self._uses)]
        found = reports_at_stake(search([root / output_path(None)], near))
        not_whole = self._why_not_whole(session) or next(iter(found.unreadable), None)
        plans = []
        for file, use in sorted(self._uses.items()):
            if not use.configs:
                continue
            path, here = Path(file), Path.cwd().resolve()
            path = path.relative_to(here) if path.is_relative_to(here) else path
            if not (reason := self._why_kept(use, not_whole)):
                given = next(iter(use.configs))
                try:
                    config = load_config(Path(given) if given else None)
                    plan = for_tests(path, config, use.keys, found.reports, began=self._began)
                    plans.append(plan)
                except RagsnapError as error:
                    reason = str(error)
            if reason:
                output.note(f"ragsnap: {path} is kept whole. {reason}")
        return [plan for plan in plans if plan.going]

    def _why_kept(self, use: _Use, not_whole: str | None) -> str | None:
        if unsound := sorted(use.tests & self._unsound):
            return f"{first_few(unsound)} did not pass, or a request got no proper answer."
        if not use.keys:
            return "No request came for it."
        if use.is_shared and not_whole:
            return f"It is shared, so it is pruned only after a whole run that passes. {not_whole}"
        return None

    def _why_not_whole(self, session: pytest.Session) -> str | None:
        """Any test may open a shared snapshot, so one that did not run to its end may need it."""
        config = self._config
        if self._unsound:
            return f"{first_few(sorted(self._unsound))} did not pass."
        if self._has_deselected or len(self._ended) != session.testscollected:
            return "Some tests did not run."
        named = [(config.invocation_params.dir / each).resolve() for each in config.args]
        root = config.rootpath.resolve()
        suite = [path for each in config.getini("testpaths") for path in root.glob(each)] or [root]
        # With no settings file, pytest takes the named folder for the root.
        is_all = config.invocation_params.dir.resolve().is_relative_to(root) and all(
            any(map(path.is_relative_to, named)) for path in suite
        )
        if not is_all or any(config.getoption(name, None) for name in _NARROWING):
            return "Run pytest in its root folder, and name no tests."
        return None
