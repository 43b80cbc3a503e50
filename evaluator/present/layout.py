"""Which of a report's figures stand where, on the console and in the pages."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from ...traffic.text import count
from ..metrics.table import METRICS
from ..reports.model import Report, Result, Slice, grade
from ..reports.numbers import score

_URL = re.compile(r"https?://\S+")
_BEYOND_ASCII = re.compile(r"(?:%[89a-f][0-9a-f])+", re.IGNORECASE)


def legible(text: str) -> str:
    """Show the letters in a text's URLs. `%2F`, and what cannot be seen, stays escaped."""

    def letters(escapes: re.Match[str]) -> str:
        decoded = unquote(escapes[0], errors="surrogateescape")
        return decoded if decoded.isprintable() else escapes[0]

    return _URL.sub(lambda url: _BEYOND_ASCII.sub(letters, url[0]), text)


@dataclass(frozen=True, slots=True)
class Layout:
    report: Report

    @property
    def graded(self) -> str:
        return self.report.configuration.metric

    @property
    def main(self) -> list[str]:
        """Return the metrics that lead. If every case errored, the graded one stands in."""
        return [metric for metric in self.report.metrics if METRICS[metric].leads] or [self.graded]

    @property
    def minor(self) -> list[str]:
        return [metric for metric in self.report.metrics if metric not in self.main]

    @property
    def columns(self) -> list[str]:
        """Return the metrics that are shown for each case."""
        shown = dict.fromkeys([*self.main, self.graded])
        return [metric for metric in shown if metric != "abstained"]

    @property
    def wide_columns(self) -> list[str]:
        """Add the rank metrics, where those of text leave room for them."""
        if self.main != ["recall", "precision", "f1"]:
            return self.columns
        return list(dict.fromkeys([*self.main, "mrr", "ndcg", *self.columns]))

    @property
    def tag_columns(self) -> list[str]:
        abstained: list[str] = ["abstained"] if "abstained" in self.report.metrics else []
        return self.columns + abstained

    @property
    def seeking(self) -> list[Result]:
        return [result for result in self.report.results if not result.expect_nothing]

    @property
    def expecting_nothing(self) -> list[Result]:
        return [result for result in self.report.results if result.expect_nothing]

    @property
    def charted(self) -> list[Result]:
        return self.expecting_nothing if self.graded == "abstained" else self.seeking

    @property
    def bars(self) -> list[str]:
        return ["abstained"] if self.graded == "abstained" else self.columns

    @property
    def tones(self) -> list[str]:
        return [self.tone(result) for result in self.charted]

    def tone(self, result: Result) -> str:
        """Grade a case. One that cannot have the graded metric is neither errored nor poor."""
        if result.error is not None:
            return "errored"
        value = result.of(self.graded)
        return "ungraded" if value is None or not result.is_labelled else grade(value)

    def mean_tone(self, figures: Slice, metric: str) -> str:
        """Grade a mean of the graded metric. `judged` tells of the labels, not of the target."""
        mean = figures.of(metric)
        return grade(mean) if metric == self.graded != "judged" and mean is not None else ""

    def over(self, metric: str, figures: Slice | None = None) -> str:
        """Say how many cases a mean is over, unless it is over all that did not error."""
        figures = figures or self.report.summary
        cases = figures.cases_with(metric)
        if cases in (0, figures.total_test_cases - figures.errored_test_cases):
            return ""
        return f"over {count(cases, 'case')}"

    def mean_of(self, figures: Slice, metric: str) -> str:
        """Show a tag's mean, with its number of cases in brackets if it is not over all."""
        cases = f" ({figures.cases_with(metric):,})" if self.over(metric, figures) else ""
        return score(figures.of(metric)) + cases

    @property
    def brackets(self) -> str:
        tags = self.report.summary.by_tag.values()
        if any(self.over(metric, figures) for figures in tags for metric in self.tag_columns):
            return "In brackets: how many cases the mean is over."
        return ""

    @staticmethod
    def size_of(figures: Slice) -> str:
        errored = f", {figures.errored_test_cases:,} errored" if figures.errored_test_cases else ""
        return f"{figures.total_test_cases:,}{errored}"

    @property
    def text_size(self) -> str:
        """Say how much text was retrieved, since more text alone raises text recall."""
        characters = self.report.summary.avg_retrieved_characters
        return "" if characters is None else f"in {characters:,.0f} characters a case"


def shortfalls(result: Result) -> list[str]:
    """Name what a case expected and did not get."""
    missing = [legible(name) for name, rank in result.ranks.items() if rank is None]
    missing += [f"“{wordings[0]}”" for wordings in result.missing_text]
    if result.error is None and result.expected_answer and result.answer_match is None:
        missing.append(f"the answer “{result.expected_answer[0]}”")
    return missing
