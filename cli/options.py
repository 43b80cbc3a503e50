"""Flags that several commands share, and the types of flags' values."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..traffic.errors import InputError

if TYPE_CHECKING:
    from ..evaluator.comparison.gates import Limit

T = TypeVar("T")

MODE = click.Choice(["record", "replay", "live"])
PATH = click.Path(path_type=Path)
FILE = click.Path(path_type=Path, dir_okay=False)

config = click.option(
    "--config", "config_path", type=PATH, help="The config file.  [default: ragsnap.yaml]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
upstreams = click.option(
    "--upstream", "upstreams", multiple=True, metavar="NAME=URL",
    help="Add an upstream, or change its URL. One named like a preset gets that preset.",
)  # fmt: skip
sites = click.option(
    "--sites", multiple=True, metavar="PATTERN",
    help="Record pages from these hosts too, such as '*.example.org', or '*' for all public ones.",
)  # fmt: skip
live = click.option(
    "--live", multiple=True, metavar="UPSTREAM", help="Keep this upstream live, whatever the mode."
)
proxy_url = click.option(
    "--proxy",
    "proxy_url",
    metavar="URL",
    help="The proxy to talk to.  [default: the one started in this folder]",
)
run_name = click.option(
    "--run", "run_name", default="default", show_default=True, help="Which run."
)
output = click.option(
    "--output", "-o", "output_path", type=PATH, metavar="DIR",
    help="The folder for reports.  [RAGCHECKER_OUTPUT_PATH; default: reports]",
)  # fmt: skip
concurrency = click.option(
    "--concurrency", type=click.IntRange(1, 256), default=4, show_default=True
)
approximate = click.option(
    "--approximate", is_flag=True, help="In replay, answer unseen searches from the frozen pages."
)
scorers = click.option(
    "--scorer", "scorers", multiple=True, metavar="MODULE:FUNCTION",
    help="A metric of your own: f(case, output) returns a number or None. May be repeated.",
)  # fmt: skip
judge = click.option(
    "--judge",
    is_flag=True,
    help="Have the config's judge grade the answers: adds answer_judged and grounded.",
)
judge_dry_run = click.option(
    "--dry-run", is_flag=True, help="With --judge: count its calls, and make no call and no report."
)
max_calls = click.option(
    "--max-calls", type=click.IntRange(0), help="Stop after this many upstream calls."
)
dry_run = click.option("--dry-run", is_flag=True, help="Say what would be asked, and ask nothing.")
pages = click.option(
    "--output",
    "-o",
    "output_path",
    type=PATH,
    metavar="DIR",
    help="Also write JSON, Markdown and HTML there.",
)
F = TypeVar("F", bound=Callable[..., Any])


class _Parsed(click.ParamType[T]):
    """A value that a function parses. Its complaint is shown with the flag's name."""

    def __init__(self, name: str, parse: Callable[[str], T]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> T:
        try:
            return self._parse(value)
        except (ValueError, InputError) as error:
            self.fail(str(error), param, ctx)


def _seconds(text: str) -> float:
    from ..traffic.upstream import seconds

    value = seconds(text)
    if not math.isfinite(value):
        raise ValueError("that is too long. Give a duration such as 30s, 5m, 2h or 1d.")
    return value


def _some_seconds(text: str) -> float:
    if value := _seconds(text):
        return value
    raise ValueError(f"'{text}' leaves no time at all. Give a duration above 0, such as 30s or 5m.")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ValueError(f"it takes NAME=VALUE, and got '{text}'.")
    return name, value


def _json_pair(text: str) -> tuple[str, Any]:
    """Read the value as JSON if it is JSON, and otherwise as text."""
    name, value = _pair(text)
    try:
        parsed = json.loads(value)
        json.dumps(parsed, allow_nan=False)  # Python reads NaN and Infinity, which are not JSON.
    except ValueError:
        return name, value
    return name, parsed


def _number(text: str, wanted: str = "a number, such as 0.8 or 80%") -> float:
    try:
        value = float(text.replace(",", ".").removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"'{text}' is not {wanted}.")
    return value / 100 if text.endswith("%") else value


def _share(text: str) -> float:
    wanted = "a share between 0 and 1, such as 0.8 or 80%"
    if not 0 <= (value := _number(text, wanted)) <= 1:
        raise ValueError(f"'{text}' is not {wanted}.")
    return value


def _limit(text: str) -> "Limit":
    from ..evaluator.comparison.gates import Limit
    from ..evaluator.metrics.table import built_in_named

    name, _, value = text.rpartition("=")
    if name and not built_in_named(name):  # It may be a scorer's, whose figures have any size.
        return Limit(name, _number(value))
    return Limit(built_in_named(name), _share(value))


def _floor(text: str) -> "Limit":
    if "=" not in text:
        raise ValueError(f"it takes METRIC=VALUE, as in recall=0.8, and got '{text}'.")
    return _limit(text)


DURATION = _Parsed("duration", _some_seconds)
DURATION_OR_ZERO = _Parsed("duration", _seconds)
PAIR = _Parsed("pair", _pair)
JSON_PAIR = _Parsed("pair", _json_pair)
SHARE = _Parsed("share", _share)
LIMIT = _Parsed("limit", _limit)
FLOOR = _Parsed("floor", _floor)


def _columns(
    ctx: click.Context, param: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str]]:
    """Split only at a comma that a key follows, since a heading may hold one."""
    chosen: dict[str, list[str]] = {}
    for pair in (pair for text in given for pair in re.split(r",(?=\s*\w+\s*=)", text)):
        key, heading = PAIR.convert(pair, param, ctx)
        chosen.setdefault(key.strip(), []).append(heading.strip())
    return chosen


columns = click.option(
    "--columns", multiple=True, metavar="KEY=NAME,...", callback=_columns,
    help="Which column or key of the cases is which, as in prompt=Frage,expected_answer=Soll.",
)  # fmt: skip


def selection(command: F) -> F:
    ids = click.option(
        "--case", "case_ids", multiple=True, metavar="ID",
        help="Run only this case, for a partial report. May be repeated.",
    )  # fmt: skip
    tags = click.option(
        "--tag", "tags", multiple=True, metavar="TAG",
        help="Run only the cases with this tag, and those of --case. May be repeated.",
    )  # fmt: skip
    return ids(tags(command))


def local_target(command: F) -> F:
    argv = click.option(
        "--command",
        metavar="'ARGV'",
        help="Evaluate a command: prompt on stdin, documents on stdout.",
    )
    function = click.option("--function", metavar="MODULE:NAME", help="Evaluate a Python function.")
    file = click.option("--target", type=PATH, help="Evaluate what this YAML file describes.")
    return argv(function(file(command)))


def pipeline_requests(command: F) -> F:
    """Add the flags that say how a pipeline spells its searches and its reads of pages."""
    search_param = click.option(
        "--search-param",
        type=JSON_PAIR,
        multiple=True,
        metavar="K=V",
        help="As the pipeline sends it. V may be JSON; null omits K.",
    )
    read_param = click.option(
        "--read-param",
        type=JSON_PAIR,
        multiple=True,
        metavar="K=V",
        help="The same, for reading a page.",
    )
    search_path = click.option(
        "--search-path", metavar="PATH", help="Where the preset knows several, such as /v1/search."
    )
    read_path = click.option("--read-path", metavar="PATH", help="The same, for reading a page.")
    return search_param(read_param(search_path(read_path(command))))
