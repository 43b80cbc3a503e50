"""Verdicts as JUnit XML, which has a failure or an error just when the exit status is not 0."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree as xml

from ...traffic.errors import RagsnapError
from ...traffic.text import printable
from ..comparison.verdict import Comparison, ComparisonReport
from .exports import write_suites


def write_verdicts(path: Path, found: ComparisonReport, problems: Sequence[str] = ()) -> None:
    """Write a test for each comparison, and a failed one if `--live` met problems."""
    cases = [_verdict(comparison) for comparison in found.comparisons]
    if problems:
        live = xml.Element("testcase", classname="ragsnap", name="today's sources")
        xml.SubElement(live, "failure", message=printable(problems[0])).text = _lines(problems)
        cases.append(live)
    _write(path, cases)


@contextmanager
def noting_errors(path: Path | None) -> Iterator[None]:
    """Write an error that ends the command, so that CI does not show an earlier run's verdicts."""
    try:
        yield
    except RagsnapError as error:
        if path is not None:
            case = xml.Element("testcase", classname="ragsnap", name="run")
            xml.SubElement(case, "error", message=printable(str(error)))
            _write(path, [case])
        raise


def _verdict(comparison: Comparison) -> xml.Element:
    name = printable(f"{comparison.second} against {comparison.first}")
    if comparison.partial:
        name += f" (partial: {comparison.partial.share})"
    case = xml.Element("testcase", classname=f"ragsnap.{comparison.metric}", name=name)
    if comparison.failed:
        message = printable(comparison.claim)
        failure = xml.SubElement(case, "failure", type=comparison.verdict, message=message)
        failure.text = _lines(comparison.reasons)
    said = [f"{comparison.verdict}: {comparison.claim}", *comparison.warnings]
    xml.SubElement(case, "system-out").text = _lines(said)
    return case


def _lines(lines: Sequence[str]) -> str:
    return "\n".join(map(printable, lines))


def _write(path: Path, cases: list[xml.Element]) -> None:
    suite = xml.Element("testsuite", name="ragsnap", tests=str(len(cases)))
    suite.extend(cases)
    suite.set("errors", str(len(suite.findall("*/error"))))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    write_suites(path, [suite])
