"""Which of a report's figures stand where, on the console and in the pages."""

import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import unquote

from ...traffic.text import count
from ..metrics.table import METRICS, in_order
from ..reports.model import Report, Result, grade
from ..reports.summary import Slice

_ABSTAINED = next(name for name, metric in METRICS.items() if metric.needs == "expect_nothing")
_URL = re.compile(r"https?://\S+")
_BEYOND_ASCII = re.compile(r"(?:%[89a-f][0-9a-f])+", re.IGNORECASE)


def legible(text: str) -> str:
    """Show the letters in a text's URLs. `%2F`, and what cannot be seen, stays escaped."""

    def letters(escapes: re.Match[str]) -> str:
        decoded = unquote(escapes[0], errors="surrogateescape")
        return decoded if decoded.isprintable() else escapes[0]

    return _URL.sub(lambda url: _BEYOND_ASCII.sub(letters, url[0]), text)


@dataclass(frozen=True)
class Layout:
    report: Report

    @property
    def graded(self) -> str:
        return self.report.configuration.metric

    @cached_property
    def is_graded(self) -> bool:
        """Good and poor mean nothing for a scorer's count or margin."""
        return self.report.is_share(self.graded)

    @cached_property
    def main(self) -> list[str]:
        """Return the metrics that lead. If every case errored, the graded one stands in."""
        return [metric for metric in self.report.metrics if METRICS[metric].leads] or [self.graded]

    @cached_property
    def minor(self) -> list[str]:
        return [metric for metric in self.report.metrics if metric not in self.main]

    @cached_property
    def columns(self) -> list[str]:
        """Return the metrics that are shown for each case that expects something."""
        return [name for name in dict.fromkeys([*self.main, self.graded]) if name != _ABSTAINED]

    @cached_property
    def wide_columns(self) -> list[str]:
        """Add the metrics of the order, where those of text leave room for them."""
        if any(METRICS[metric].reads in ("text", "answer") for metric in self.main):
            return self.columns
        of_order = [metric for metric in self.minor if "order" in METRICS[metric].depends_on]
        return in_order([*self.columns, *(m for m in of_order if METRICS[m].of_ranking)])

    @cached_property
    def abstaining(self) -> list[str]:
        return [_ABSTAINED] if _ABSTAINED in self.report.metrics else []

    @cached_property
    def tag_columns(self) -> list[str]:
        return self.columns + self.abstaining

    @cached_property
    def of_nothing(self) -> list[str]:
        """Return the metrics that are shown for each case that expects nothing."""
        scored = {metric for result in self.expecting_nothing for metric in result.scores}
        return [_ABSTAINED, *(metric for metric in self.columns if metric in scored)]

    @property
    def seeking(self) -> list[Result]:
        return [result for result in self.report.results if not result.expect_nothing]

    @property
    def expecting_nothing(self) -> list[Result]:
        return [result for result in self.report.results if result.expect_nothing]

    @property
    def charted(self) -> list[Result]:
        return self.expecting_nothing if self.graded == _ABSTAINED else self.seeking

    @cached_property
    def bars(self) -> list[str]:
        if self.graded == _ABSTAINED:
            return [_ABSTAINED]
        return [metric for metric in self.columns if self.report.is_share(metric)]

    @cached_property
    def tones(self) -> list[str]:
        return [self.tone(result) for result in self.charted]

    def tone(self, result: Result) -> str:
        """Grade a case. One that cannot have the graded metric is neither errored nor poor."""
        if result.error is not None:
            return "errored"
        value = result.of(self.graded)
        is_fit = self.is_graded and (result.is_labelled or METRICS[self.graded].needs is None)
        return grade(value) if value is not None and is_fit else "ungraded"

    def mean_tone(self, metric: str) -> str:
        """Grade the mean of the graded metric, unless it tells of the labels, not of the target."""
        mean = self.report.summary.of(metric)
        is_fit = metric == self.graded and self.is_graded and not METRICS[metric].of_labels
        return grade(mean) if mean is not None and is_fit else ""

    def over(self, metric: str, figures: Slice | None = None) -> str:
        """Say how many cases a mean is over, unless it is over all that did not error."""
        figures = figures or self.report.summary
        cases = figures.cases_with(metric)
        if cases in (0, figures.total_test_cases - figures.errored_test_cases):
            return ""
        return f"over {count(cases, 'case')}"

    def text_size(self, metric: str) -> str:
        """Say how much text was retrieved, where more text alone raises the metric."""
        characters = self.report.summary.avg_retrieved_characters
        if characters is None or not METRICS[metric].grows_with_text:
            return ""
        return f"in {characters:,.0f} characters a case"


def shortfalls(result: Result) -> list[str]:
    """Name what a case expected and did not get."""
    missing = [legible(name) for name, rank in result.ranks.items() if rank is None]
    missing += [f"“{wordings[0]}”" for wordings in result.missing_text]
    if result.lacks_answer:
        missing.append(f"the answer “{result.expected_answer[0]}”")
    return missing
