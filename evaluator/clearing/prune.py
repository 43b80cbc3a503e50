"""Works out which requests can leave a snapshot.

A request goes or stays with all its answers, since replay chooses among those by their turns,
states and marks.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...proxy.config import Config
from ...store.forget import check_changeable, forget
from ...store.snapshot import Snapshot
from ...store.summary import ListedExchange, listing
from ...traffic.errors import InputError
from ...traffic.key import REPEAT_HEADER
from ...traffic.messages import header
from ...traffic.protocols.pages import SITES
from ...traffic.text import count, first_few
from .needs import KEY_DIGITS, AtStake, Needs
from .remove import Dependant, dependants, is_judges


@dataclass(frozen=True, slots=True)
class Pruning:
    """What would leave a snapshot."""

    path: Path
    id: str
    going: list[ListedExchange]
    staying: int  # exchanges
    notes: list[str]  # why more stays than was used, and which reports keep nothing
    needed_by: list[Dependant] = field(default_factory=list)  # reports that are not kept

    def carry_out(self) -> str:
        """Return the new id. A kill leaves either the old file or the new one."""
        keys = {bytes.fromhex(row.key) for row in self.going}
        return forget(self.path, keys, listed_at=self.id)


@dataclass(slots=True)
class _Kept:
    requests: set[str] = field(default_factory=set)
    upstreams: set[str] = field(default_factory=set)
    runs_code: bool = False
    notes: list[str] = field(default_factory=list)

    def add(self, report: Needs, snapshot: Snapshot, *, is_its_own: bool) -> None:
        self.requests |= report.requests
        self.runs_code |= report.runs_code
        if not is_its_own:
            return
        stored = snapshot.upstreams().keys()
        if report.everything:
            self.upstreams |= stored
            self.notes.append(f"{report} keeps everything: {report.everything}.")
        elif unknown := sorted(report.upstreams & stored):
            self.upstreams.update(unknown)
            self.notes.append(
                f"{report} keeps all of {', '.join(unknown)}: "
                "it does not list every answer that it had from there."
            )
        if report.unscored and not report.everything:
            self.notes.append(
                f"{report} has {count(report.unscored, 'errored case')}. "
                "What they would have asked after the error is not kept."
            )


def for_reports(path: Path, config: Config, keep: Sequence[Needs], at_stake: AtStake) -> Pruning:
    """Plan to remove what no kept report or baseline needs, and find who else would miss it."""
    kept, named = _Kept(), {each.path.resolve() for each in keep}
    others = [each for each in at_stake.reports if each.path.resolve() not in named]
    with Snapshot(path) as snapshot, snapshot.steady():
        _check_prunable(snapshot, config)
        snapshot_id, is_used = snapshot.id(), False
        for report in keep:
            is_its_own = _may_be_made_on(report, snapshot, snapshot_id)
            is_used |= is_its_own
            if is_its_own or any(report.held(snapshot)):
                kept.add(report, snapshot, is_its_own=is_its_own)
            else:
                kept.notes.append(f"{report} has no answer from {snapshot.name}, and keeps none.")
        if not is_used:
            raise _none_kept(keep, snapshot.name)
        for report in (each for each in others if each.is_baseline and each.snapshot):
            is_its_own = _may_be_made_on(report, snapshot, snapshot_id)
            if is_its_own or any(report.held(snapshot)):
                kept.notes.append(f"{report} counts as a baseline, so what it used stays too.")
                kept.add(report, snapshot, is_its_own=is_its_own)
        going, staying = _split(snapshot, config, kept)
    starts = {row.key[:KEY_DIGITS] for row in going}
    upstreams = {row.upstream for row in going}
    losing = [
        each
        for each in others
        if going and (each.everything or each.requests & starts or each.upstreams & upstreams)
    ]
    at_stake = replace(at_stake, reports=losing)
    needed_by = dependants(at_stake, {path: snapshot_id}, config, going=[path.resolve()])[path]
    return Pruning(path, snapshot_id, going, staying, kept.notes, needed_by)


def _none_kept(keep: Sequence[Needs], name: str) -> InputError:
    names = sorted({each.snapshot.name for each in keep if each.snapshot})
    fact = f"was made on {name}" + (f", but on {first_few(names)}" if names else "")
    if name in names:
        fact = f"has an answer from {name}, so nothing of it would stay"
    return InputError(
        f"No kept report {fact}. `ragsnap reports` shows each report's snapshot, and "
        "`snapshot remove` deletes a whole one."
    )


def for_tests(
    path: Path, config: Config, used: Iterable[str], reports: Sequence[Needs], *, began: float
) -> Pruning:
    """Plan to remove what no test looked up, no report needs and nobody has just recorded."""
    kept = _Kept({key[:KEY_DIGITS] for key in used}, runs_code=True)
    with Snapshot(path) as snapshot, snapshot.steady():
        _check_prunable(snapshot, config)
        snapshot_id = snapshot.id()
        for report in reports:
            if report.snapshot and _may_be_made_on(report, snapshot, snapshot_id):
                kept.add(report, snapshot, is_its_own=True)
                kept.notes.append(f"{report} needs {snapshot.name} too, and keeps what it used.")
        new = (entry.key for entry in snapshot.entries() if entry.recorded_at > began)
        kept.requests.update(key.hex()[:KEY_DIGITS] for key in new)
        return Pruning(path, snapshot_id, *_split(snapshot, config, kept), kept.notes)


def _check_prunable(snapshot: Snapshot, config: Config) -> None:
    check_changeable(snapshot)
    if is_judges(snapshot.path, config):
        raise InputError(
            f"{snapshot.path} is the judge's snapshot. Reports do not list the grades that they "
            "took from it, so all of it is kept."
        )


def _may_be_made_on(report: Needs, snapshot: Snapshot, snapshot_id: str) -> bool:
    if not report.answers:
        return report.everything is not None
    if report.is_served_by(snapshot, snapshot_id):
        return True
    # A later recording may have replaced one of its failures. A sealed copy's name ends in its id.
    made_on = report.snapshot
    name = made_on and made_on.name.removesuffix(f"-{made_on.id[:12]}")
    return name == snapshot.name and any(report.held(snapshot))


def _split(snapshot: Snapshot, config: Config, kept: _Kept) -> tuple[list[ListedExchange], int]:
    """Return the exchanges that go, and the number of those that stay."""
    rows = listing(snapshot)
    staying = {
        row.key
        for row in rows
        if row.key[:KEY_DIGITS] in kept.requests or row.upstream in kept.upstreams
    }
    staying |= _unlisted(snapshot, config, rows, staying)
    if kept.runs_code:
        for row in _last_of_upstreams(config, rows, staying):
            staying.add(row.key)
            kept.notes.append(
                f"One request to '{row.upstream}' stays, since the config lacks that upstream "
                "and a pipeline may read its variables."
            )
    going = [row for row in rows if row.key not in staying]
    return going, len(rows) - len(going)


def _unlisted(
    snapshot: Snapshot, config: Config, rows: Sequence[ListedExchange], staying: Collection[str]
) -> set[str]:
    """Return the keys that replay needs, though a run's receipt may not have them."""
    rules = {name: config.rules_for(each) for name, each in snapshot.upstreams().items()}
    used = {row.upstream for row in rows if row.key in staying}
    # A recording forwards a probe, and does not touch its stored answer.
    found = {
        row.key
        for row in rows
        if row.upstream in used
        and rules[row.upstream].route(row.method, row.target.partition("?")[0]).kind == "probe"
    }
    # Replay knows a page behind a cookie check by a circle of redirects, which it does not serve.
    if any(
        header(entry.request.headers, REPEAT_HEADER) and entry.key.hex() in staying
        for entry in snapshot.requests(SITES)
    ):
        found |= {row.key for row in rows if row.upstream == SITES and 300 <= row.status < 400}
    return found


def _last_of_upstreams(
    config: Config, rows: Sequence[ListedExchange], staying: Collection[str]
) -> Iterable[ListedExchange]:
    """Return a request of each upstream that only the snapshot knows, and that would vanish."""
    known = {row.upstream for row in rows if row.key in staying} | config.upstreams.keys()
    if config.sites:
        known.add(SITES)
    return {row.upstream: row for row in rows if row.upstream not in known}.values()
