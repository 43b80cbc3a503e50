"""Whether two results are of one case, and what changed between them."""

from collections.abc import Hashable, Iterator, Sequence
from operator import attrgetter
from statistics import fmean

from pydantic import JsonValue

from ...traffic.text import count, first_few
from ..cases.load import Case, clean
from ..matching.documents import folded, without_file_name
from ..matching.passages import plain_words
from ..metrics.table import JUDGE_METRICS, METRICS, Expectation, by_the_judge
from ..reports.judged import declined
from ..reports.model import JudgeUsed, Report, Result
from ..reports.pooled import pool_note
from ..reports.ragchecker import NestedReport

# Every setting that is not listed here counts as scoring, so a new one cannot be forgotten.
_OF_THE_VERSION = {"query_mode", "top_k", "chunk_top_k", "target", "proxy_path", "aliases", "setup"}
_OF_THE_RUN = {"test_cases_path", "repeats", "timeout", "concurrency", "metric", "scorers"}
_OF_THE_JUDGE = {"judge"}  # It bears only on its own metrics.
_MUCH_MORE_TEXT = 1.25

_as_written = attrgetter(
    "prompt",
    "history",
    "expected_documents",
    "grades",
    "expected_text",
    "expected_answer",
    "expect_nothing",
)

Pair = tuple[Result, Result]


def can_have(case: Case | Result, metric: str) -> bool:
    """Tell whether the case's expectations allow a score in the metric, errored or not."""
    facts = METRICS[metric]
    if isinstance(case, Case):
        return facts.applies_to(case)
    if case.of(metric) is not None:
        return True
    if facts.is_custom:  # A scorer that gave None has said that the case is not for it.
        return metric in case.custom and case.error is not None
    if facts.by_judge:
        return metric in case.reasons  # An errored case has the key too.
    if facts.of_labels:
        return bool(case.expected_documents or case.grades) or not case.is_labelled
    return facts.needs is None or bool(getattr(case, facts.needs))


def default_metric(cases: Sequence[Case | Result]) -> str:
    """Return recall, or if no case can have that, the first metric that some case can.

    Cases with no labels at all are there for their scorers.
    """
    scorers = [name for case in cases if isinstance(case, Result) for name in case.custom]
    if scorers and not any(case.is_labelled for case in cases):
        return scorers[0]
    possible = (metric for metric in METRICS if any(can_have(case, metric) for case in cases))
    metric = next(possible, "recall")
    able = [case for case in cases if isinstance(case, Result) and can_have(case, metric)]
    # A report that was made without the judge keeps the default that all have.
    judged = [name for name in JUDGE_METRICS if able and all(can_have(c, name) for c in able)]
    return by_the_judge(metric, judged)


def question(result: Result, metric: str | None = None) -> Hashable:
    """Return what a case asks and expects. With a metric, only what bears on that one counts."""
    grades = dict.fromkeys(result.expected_documents, 1) | result.grades
    documents = frozenset(
        (folded(clean(without_file_name(name))), grade) for name, grade in grades.items()
    )
    expected: dict[Expectation, Hashable] = {
        "expected_documents": documents,
        "expected_text": frozenset(map(_wordings, result.expected_text)),
        "expected_answer": _wordings(result.expected_answer),
        "expect_nothing": result.expect_nothing,
    }
    turns = tuple(frozenset(turn.items()) for turn in result.history)
    if metric and (needs := METRICS[metric].needs):
        return clean(result.prompt), turns, expected[needs]
    return clean(result.prompt), turns, *expected.values()


def _wordings(wordings: Sequence[str]) -> frozenset[str]:
    return frozenset(map(plain_words, wordings))


def same_question(one: Result, other: Result) -> bool:
    return _as_written(one) == _as_written(other) or question(one) == question(other)


def is_regraded(old: Result, new: Result, one: Report, other: Report) -> bool:
    """Tell whether the reports' judgements differ, and the case only in its documents' grades."""
    if same_question(old, new) or not judgements_difference(one, other):
        return False
    graded = {"expected_documents": new.expected_documents, "grades": new.grades}
    return same_question(old.model_copy(update=graded), new)


def case_difference(old: Result, new: Result, one: Report, other: Report) -> str | None:
    """Say why two results with one id are not of one case, or return None if they are."""
    if is_regraded(old, new, one, other):
        return "The two reports have different judgements, and grade this case differently."
    return None if same_question(old, new) else "The case was edited between the two reports."


def scoring_difference(one: Report, other: Report, metric: str) -> str | None:
    """Say why the two reports' scores do not mean the same, or return None if they do."""
    return (
        _other_tool(one, other, metric)
        or judge_difference(one.configuration.judge, other.configuration.judge, metric)
        or _other_setting(one, other, metric)
        or _other_part_of_the_answer(one, other, metric)
    )


def judgements_difference(one: Report, other: Report) -> str | None:
    """Name the judgements that make two reports expect other pages of the same case file."""
    ours, theirs = one.judgements, other.judgements
    if (ours and ours.hash) == (theirs and theirs.hash):
        return None
    before, after = (
        f"{used.path} ({count(used.grades, 'grade')}, hash {used.hash[:12]})" if used else "none"
        for used in (ours, theirs)
    )
    return f"The judgements changed from {before} to {after}."


def scoring_notes(one: Report, other: Report, metric: str) -> list[str]:
    """Say what a reader must know of the scores, though it does not forbid a comparison."""
    notes = [each.origin(metric) for each in (one, other) if isinstance(each, NestedReport)]
    notes += filter(None, (pool_note(each, metric) for each in (one, other)))
    if METRICS[metric].is_custom:
        notes += _scorer_notes(one, other, metric)
    ours, theirs = (len(declined(each.results)) for each in (one, other))
    if metric == "grounded" and ours != theirs:
        notes.append(
            f"{one.label or 'The first'} declines to answer in {count(ours, 'case')}, and "
            f"{other.label or 'the second'} in {theirs:,}. Each counts as grounded."
        )
    of_documents = "documents" in METRICS[metric].depends_on
    if of_documents and bool(counted_documents(one)) != bool(counted_documents(other)):
        documents = counted_documents(one) or counted_documents(other)
        notes.append(
            f"LightRAG was scored as by `eval --documents {documents}`. "
            "Make sure that the other target returns the same kind of documents."
        )
    if one.summary.over_chunks and other.summary.over_chunks:
        over_all = [each.summary.of(metric) for each in (one, other)]
        before, after = one.summary.over_chunks.of(metric), other.summary.over_chunks.of(metric)
        if before is not None and after is not None and [before, after] != over_all:
            notes.append(
                f"Over the chunks alone, {metric} is {before:.3f} for {one.label or 'the first'} "
                f"and {after:.3f} for {other.label or 'the second'}. Counting all files favours "
                "the graph modes; the default, `--documents chunks`, does not."
            )
    return list(dict.fromkeys(notes))


def _scorer_notes(one: Report, other: Report, metric: str) -> Iterator[str]:
    ours, theirs = (each.configuration.scorers.get(metric) for each in (one, other))
    if ours and theirs and ours.hash and theirs.hash and ours.hash != theirs.hash:
        yield (
            f"The code of the scorer {metric} differs between the reports. If it now scores "
            "otherwise, evaluate both versions again with one scorer."
        )
    later = other.by_id()
    one_sided = [
        old.id
        for old in one.results
        if (new := later.get(old.id))
        and old.error is new.error is None
        and (old.of(metric) is None) != (new.of(metric) is None)
    ]
    if one_sided:
        yield (
            f"Not compared, since {metric} gave None in just one of the reports: "
            f"{count(len(one_sided), 'case')} ({first_few(one_sided)}). "
            "If such a case should count, have the scorer return a number."
        )


def _other_tool(one: Report, other: Report, metric: str) -> str | None:
    nested = [each for each in (one, other) if isinstance(each, NestedReport)]
    if len(nested) != 1 or metric == "recall":
        return None
    return (
        f"{nested[0].origin(metric)} The other report's is computed differently: only recall "
        "means the same in both. Use --metric recall, or in a gate --max-drop recall=0.02."
    )


def judge_difference(ours: JudgeUsed | None, theirs: JudgeUsed | None, metric: str) -> str | None:
    if not METRICS[metric].by_judge or ours is theirs is None:
        return None
    mend = "Evaluate both with --judge and one config; for a gate, make the baseline again."
    if ours is None or theirs is None:
        return f"Only one report was scored with --judge, which {metric} needs. {mend}"
    if ours.model != theirs.model:
        return f"One report's {metric} is by {ours.model} and the other's by {theirs.model}. {mend}"
    if ours.prompts.get(metric) != theirs.prompts.get(metric):
        return (
            f"The judge's prompt for {metric} differs between the reports: its rubric was edited, "
            f"or is of another release. {mend}"
        )
    return None


def _other_setting(one: Report, other: Report, metric: str) -> str | None:
    ours, theirs = _scoring(one), _scoring(other)
    depends_on = METRICS[metric].depends_on
    if "k" not in depends_on:
        del ours["k"]
    if "order" not in depends_on:
        del ours["endpoint"]  # /query lists the chunks' files too, but not by rank
    if "text_rules" not in depends_on:
        del ours["text_rules"]
    if "match" not in depends_on:
        del ours["match"]
    if "documents" not in depends_on or None in (ours["documents"], theirs["documents"]):
        del ours["documents"]  # only LightRAG has this setting
    for name, value in ours.items():
        if value == theirs[name]:
            continue
        if name == "text_rules":
            return (
                f"The reports match passages and answers by different rules (versions {value} and "
                f"{theirs[name]}), so a change in {metric} need not be the pipeline's. Evaluate "
                "both with this ragsnap; for a gate, make the baseline again."
            )
        if name == "k":
            title = METRICS[metric].title
            return f"One report has {title} at {value} and the other at {theirs[name]}."
        return (
            f"One report was scored {_with_flag(name, value)} "
            f"and the other {_with_flag(name, theirs[name])}."
        )
    return None


def _scoring(report: Report) -> dict[str, JsonValue]:
    """Return the settings that scores depend on. One that an old report lacks is at its default."""
    others = _OF_THE_VERSION | _OF_THE_RUN | _OF_THE_JUDGE
    scoring = report.configuration.model_dump(by_alias=False, exclude=others)
    return scoring | {"documents": counted_documents(report)}


def counted_documents(report: Report) -> str | None:
    """Say which of LightRAG's files the scores are over, or return None for another target."""
    if report.format_version == 0:  # RAGChecker has no such setting, and counts them all
        return report.configuration.documents or "all"
    return report.configuration.documents


def _with_flag(setting: str, value: JsonValue) -> str:
    flag = "--" + setting.replace("_", "-")
    return f"without {flag}" if value is None else f"with {flag} {value}"


def _other_part_of_the_answer(one: Report, other: Report, metric: str) -> str | None:
    """Two paths into the answers of one HTTP endpoint differ as `chunks` and `all` do."""
    a, b = ((each.configuration.target or {}).get("http") for each in (one, other))
    if not isinstance(a, dict) or not isinstance(b, dict):
        return None
    reads = METRICS[metric].reads
    for part in [reads] if reads else ["documents", "text", "answer"]:
        if a.get("url") == b.get("url") and a.get(part) != b.get(part):
            return (
                f"One report was scored on {a.get(part)} of the target's answers "
                f"and the other on {b.get(part)}."
            )
    return None


def paired(first: Report, second: Report, metric: str) -> list[Pair]:
    theirs = second.by_id()
    pairs = []
    for old in first.results:
        new = theirs.get(old.id)
        if new and same_question(old, new) and None not in (old.of(metric), new.of(metric)):
            pairs.append((old, new))
    return pairs


def score_of(result: Result, metric: str) -> float:
    """Return the score of a case that is known to have one, as each that `paired` returns does."""
    score = result.of(metric)
    if score is None:
        raise ValueError(f"The case {result.id} has no {metric}.")
    return score


def difference(old: Result, new: Result, metric: str) -> float:
    return round(score_of(new, metric) - score_of(old, metric), 12)


def text_sizes(pairs: Sequence[Pair]) -> tuple[float, float] | None:
    """Return the characters that each side retrieved for a case, if all cases say."""
    before = [old.retrieved_characters for old, _ in pairs if old.retrieved_characters is not None]
    after = [new.retrieved_characters for _, new in pairs if new.retrieved_characters is not None]
    if not pairs or not len(before) == len(after) == len(pairs):
        return None
    return fmean(before), fmean(after)


def more_text(characters: float, others: float) -> str | None:
    """Say how much more text one side retrieved than the other, if it is much more."""
    if not others or characters < _MUCH_MORE_TEXT * others:
        return None
    sizes = f"{characters:,.0f} characters a case against {others:,.0f}"
    return f"{characters / others:.1f} times as much text ({sizes})"
