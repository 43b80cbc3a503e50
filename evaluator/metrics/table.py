"""Every fact about every metric. A new one is a new row, and nothing else.

Elsewhere a metric goes by its name. `METRICS[name]` also answers for a user's scorer, so whoever
walks over a report's metrics need not tell the two apart.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from pydantic.alias_generators import to_camel

from ...traffic.errors import InputError, suggestion
from ..cases.load import Case
from .ranking import MatchedRanking

# Sums of floats are off in the last place; a score that is 0.8 on paper must count as 0.8.
ROUNDING = 1e-9

# `order` is that of the documents, `match` is how names are matched, and `documents` is which of
# LightRAG's files count. `text_rules` is how passages and answers are matched.
Setting = Literal["k", "order", "match", "documents", "text_rules"]
Expectation = Literal["expected_documents", "expected_text", "expected_answer", "expect_nothing"]


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a target gave for one case, held against what the case expects."""

    ranking: MatchedRanking
    k: int
    passages: Sequence[str] = ()  # the retrieved texts
    answer: str | None = None
    found_text: Sequence[bool] = ()  # for each expected passage
    found_answer: bool = False


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    _: KW_ONLY
    title: str
    meaning: str = ""  # for the manual
    score: Callable[[Evidence], float] | None = None  # None for a user's scorer, and the judge
    needs: Expectation | None = None  # what a case must have, to be scored
    reads: Literal["documents", "text", "answer"] | None = "documents"  # None: any of them
    depends_on: tuple[Setting, ...] = ()  # reports that differ in these cannot be compared
    aliases: Collection[str] = ()
    keeps_capital: bool = False  # in the middle of a sentence
    of_ranking: bool = False  # it is one of the classic figures, which are shown together
    of_labels: bool = False  # it tells of the labels, so any case that awaits them has it
    by_judge: bool = False  # a model gives it, and only if asked to with `--judge`
    leads: bool = False  # it has a card and a column in a report
    beside: bool = False  # it has a column in a comparison by another metric
    guarded: bool = False  # a gate that names no metric holds for it
    counts_missing_pages: bool = False  # so labels that know only the pages found flatter it
    grows_with_text: bool = False  # retrieving more text is enough to raise it

    @property
    def is_custom(self) -> bool:
        return self.score is None and not self.by_judge

    @property
    def key(self) -> str:
        """Its spelling in a JSON report."""
        return self.name if self.is_custom else to_camel(self.name)

    @property
    def in_sentence(self) -> str:
        return self.title if self.keeps_capital else self.title.lower()

    def applies_to(self, case: Case) -> bool:
        if self.of_labels:
            return case.judges_documents
        return self.needs is None or bool(getattr(case, self.needs))


class _Table(dict[str, Metric]):
    """Holds the built-in metrics. Any other name is taken for a scorer's."""

    def __missing__(self, name: str) -> Metric:
        return Metric(
            name, title=name, reads=None, depends_on=("order", "documents"), keeps_capital=True,
            leads=True, beside=True, guarded=True,
        )  # fmt: skip


_NAMES: tuple[Setting, ...] = ("match", "documents")

# fmt: off
METRICS = _Table((metric.name, metric) for metric in (
    Metric("recall", title="Recall", score=lambda seen: seen.ranking.recall(),
           meaning="the share of expected names that were found",
           needs="expected_documents", depends_on=_NAMES,
           of_ranking=True, leads=True, beside=True, guarded=True, counts_missing_pages=True),
    Metric("precision", title="Precision", score=lambda seen: seen.ranking.precision(),
           meaning="the share of retrieved documents that were expected",
           needs="expected_documents", depends_on=_NAMES,
           of_ranking=True, leads=True, beside=True),
    Metric("f1", title="F1", score=lambda seen: seen.ranking.f1(),
           meaning="the harmonic mean of recall and precision",
           needs="expected_documents", depends_on=_NAMES,
           of_ranking=True, leads=True, keeps_capital=True, counts_missing_pages=True),
    Metric("mrr", title="MRR", score=lambda seen: seen.ranking.reciprocal_rank(),
           meaning="1 over the rank of the first expected document",
           needs="expected_documents", depends_on=(*_NAMES, "order"),
           of_ranking=True, keeps_capital=True, counts_missing_pages=True),
    Metric("ndcg", title="nDCG", score=lambda seen: seen.ranking.ndcg(seen.k),
           meaning="nDCG at `--k`, with grades as linear gains",
           needs="expected_documents", depends_on=(*_NAMES, "order", "k"),
           of_ranking=True, beside=True, keeps_capital=True, counts_missing_pages=True),
    Metric("average_precision", title="AP", score=lambda seen: seen.ranking.average_precision(),
           meaning="average precision",
           needs="expected_documents", depends_on=(*_NAMES, "order"),
           of_ranking=True, keeps_capital=True, aliases=("ap", "map"), counts_missing_pages=True),
    Metric("hit", title="Hit", score=lambda seen: float(bool(seen.ranking.matching)),
           meaning="1 if anything expected was found",
           needs="expected_documents", depends_on=_NAMES,
           of_ranking=True, keeps_capital=True, counts_missing_pages=True),
    Metric("text_recall", title="Text recall",
           meaning="the share of expected passages that occur in the retrieved text",
           score=lambda seen: sum(seen.found_text) / len(seen.found_text),
           needs="expected_text", reads="text", depends_on=("text_rules",),
           leads=True, beside=True, guarded=True, grows_with_text=True),
    Metric("answer_correct", title="Answer correct", score=lambda seen: float(seen.found_answer),
           meaning="1 if the answer has the expected wording",
           needs="expected_answer", reads="answer", depends_on=("text_rules",),
           leads=True, beside=True, guarded=True),
    Metric("abstained", title="Abstained",
           meaning="1 if nothing was retrieved",
           score=lambda seen: float(not seen.ranking.retrieved and not seen.passages),
           needs="expect_nothing", depends_on=("documents",),
           beside=True, guarded=True),
    Metric("judged", title="Judged", score=lambda seen: seen.ranking.judged(seen.k),
           meaning="the share of the top `--k` documents that the case expects or grades 0",
           needs="expected_documents", depends_on=(*_NAMES, "order", "k"),
           of_labels=True),
    Metric("answer_judged", title="Answer judged", by_judge=True,
           meaning="1 if the judge finds that the answer agrees with the expected one",
           needs="expected_answer", reads="answer",
           leads=True, beside=True, guarded=True),
    Metric("grounded", title="Grounded", by_judge=True,
           meaning="1 if the judge finds that the retrieved text supports the answer",
           reads=None,
           leads=True, beside=True, guarded=True),
))
# fmt: on

RANKING_METRICS = tuple(name for name, metric in METRICS.items() if metric.of_ranking)
JUDGE_METRICS = tuple(name for name, metric in METRICS.items() if metric.by_judge)


def scores_of(case: Case, seen: Evidence) -> dict[str, float]:
    """Give a case each built-in score that its expectations allow."""
    return {
        name: metric.score(seen)
        for name, metric in METRICS.items()
        if metric.score and metric.applies_to(case)
    }


def ranking_scores(ranking: MatchedRanking, k: int) -> dict[str, float]:
    """Score a ranking alone. Where no document is relevant, only the labels are scored."""
    return {
        name: metric.score(Evidence(ranking, k))
        for name, metric in METRICS.items()
        if metric.score and (metric.of_labels or (metric.of_ranking and ranking.expected))
    }


def by_the_judge(default: str, judged: Collection[str]) -> str:
    """Put a metric of the judge's, if it is among `judged`, in the place of a weaker default."""
    better = {"answer_correct": "answer_judged", "judged": "grounded"}.get(default, default)
    return better if better in judged else default


def in_order(names: Iterable[str]) -> list[str]:
    """Return each name once: the built-in ones in the table's order, and then the scorers'."""
    given = dict.fromkeys(names)
    return [name for name in METRICS | given if name in given]


def built_in_named(name: str) -> str | None:
    """Find the built-in metric that a name means, however it is spelled."""
    for metric in METRICS.values():
        if _plain(name) in map(_plain, (metric.name, *metric.aliases)):
            return metric.name
    return None


def metric_named(name: str, others: Collection[str] = ()) -> str:
    """Return the name of the metric that a user means. `others` are the scorers that there are."""
    if name in others:
        return name
    if found := built_in_named(name):
        return found
    known = in_order([*METRICS, *others])
    raise InputError(f"There is no metric '{name}'. {suggestion(name, known)}")


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
