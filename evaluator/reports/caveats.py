"""What a reader must know so as not to misread a report's figures."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ...traffic.text import count, first_few
from ..cases.load import Case
from ..matching.documents import Match, is_domain
from ..metrics.ranking import MatchedRanking, judge
from ..metrics.table import METRICS
from .model import GOOD, Repeat, Report, Result, grade
from .notices import Notice
from .sources import Sources
from .summary import Ceiling, Timing

WHY_CHUNKS_DIFFER = (
    "The scores over all files also count each file that an entity or a relationship names, "
    "though its text may never reach the LLM. That raises recall in the graph modes and not in "
    "naive, so compare query modes over the chunks alone, which is the default."
)
WHAT_ALL_FILES_ADD = (
    "The scores are over the files of the chunks, which LightRAG's LLM reads. All files are these, "
    "and each that an entity or a relationship names."
)
TIMING_WORDS: dict[Timing, str] = {
    "recording": "while recording",
    "replay": "in replay",
    "live": "live",
    "mixed": "in a mix of replay and live calls",
}


def timing(sources: Sources) -> Timing:
    """Tell what the latencies are of: a replayed answer takes none of the upstream's time."""
    counts = sources.counts
    replayed = counts.get("hit") or counts.get("approximate")
    if not replayed:
        return "recording" if counts.get("recorded") else "live"
    if counts.get("recorded") or counts.get("live") or sources.live_hosts:
        return "mixed"
    return "replay"


def ceiling(scored: Sequence[Result], metric: str, match: Match) -> Ceiling | None:
    """Say how high the metric could be, if some case retrieved too many or too few to be good."""
    if metric not in ("recall", "precision", "f1"):
        return None
    best = []
    for result in scored:
        if (reached := result.of(metric)) is None:
            continue
        rankings: Sequence[Result | Repeat] = result.repeats or [result]
        judgements = [
            judge(result.expected_documents, each.retrieved_documents, match) for each in rankings
        ]
        bound = fmean(_best_score(judgement, metric) for judgement in judgements)
        best.append(max(bound, reached))
    capped = sum(grade(score) != "good" for score in best)
    return Ceiling(mean=fmean(best), capped_test_cases=capped) if capped else None


def _best_score(judgement: MatchedRanking, metric: str) -> float:
    """Return the score of the best ranking of the same length."""
    expected, retrieved = judgement.expected, judgement.retrieved
    if not retrieved:
        return 1.0  # Finding nothing is a failure, which no count excuses.
    if judgement.ambiguous() or any(is_domain(name, retrieved[0]) for name in expected):
        return 1.0  # One name may stand for every document.
    found = min(len(expected), len(retrieved))
    if metric == "recall":
        return found / len(expected)
    if metric == "precision":
        return found / len(retrieved)
    return 2 * found / (len(expected) + len(retrieved))


def ceiling_in_words(report: Report) -> str | None:
    limit, metric = report.summary.ceiling, report.configuration.metric
    if limit is None:
        return None
    scored = count(report.summary.cases_with(metric), "case")
    other = "ndcg" if metric == "recall" else "recall"
    return (
        f"In {limit.capped_test_cases:,} of {scored}, {METRICS[metric].in_sentence} cannot reach "
        f'"good" ({GOOD}), given how many documents are expected and how many were retrieved. '
        f"Its mean can be {limit.mean:.3f} at most. To grade by another metric, choose one, "
        f"as in `eval --metric {other}`, or `metric: {other}` in an experiment."
    )


def warnings_of(report: Report) -> list[Notice]:
    """Return a notice for each stored sentence, in their order."""
    known = {str(notice): notice for notice in report.notices}
    return [known.get(each) or Notice(code="other", text=each) for each in report.warnings]


def history_warnings(cases: Sequence[Case]) -> Iterator[Notice]:
    """Warn of the cases whose history LightRAG will not search with."""
    if ids := [case.id for case in cases if case.history]:
        yield Notice(
            code="history_unused",
            text=f"{first_few(ids, 1)}: LightRAG does not use history for retrieval, "
            "so only the prompt counts.",
            advice="Write a prompt that stands alone.",
            values={"cases": len(ids)},
        )


def label_warnings(cases: Sequence[Case], *, judged: bool = False) -> Iterator[Notice]:
    if ids := [case.id for case in cases if not case.is_labelled]:
        yield Notice(
            code="no_label",
            text=f"{first_few(ids, 1)}: no label, so no score from a built-in metric"
            + (" but grounded." if judged else "."),
            advice="To label what was retrieved, run "
            "`ragsnap pool REPORT.json -o FILE.csv` on this report.",
            values={"cases": len(ids)},
        )


def endpoint_warnings(cases: Sequence[Case]) -> Iterator[Notice]:
    """Warn of what LightRAG's /query does to the metrics that depend on order."""
    if any(case.expected_documents for case in cases):
        yield Notice(
            code="unranked_files",
            text="LightRAG's /query lists files by how many chunks they gave, not by rank.",
            advice="For MRR, nDCG and AP of its ranking, score /query/data.",
        )


def answer_notes(results: Sequence[Result]) -> Iterator[Notice]:
    if any(result.of("answer_correct") is not None for result in results):
        yield Notice(
            code="answer_wording",
            text="Answer correct is a match of wording: it misses a right answer in other words, "
            "and may pass a wrong one that mentions the expected words.",
            advice="The better way is `--judge`, with which a model grades what the answer means.",
            level="note",
        )
