"""A report cut down to what a gate needs, so that it can be committed."""

import json
from pathlib import Path
from typing import Any

from ...store.files import write_text
from ...traffic.errors import InputError
from .model import Excerpt, Repeat, Report, Result, TextMatch
from .scores import Scores

# What is kept is listed, so that a new field with a document's text cannot slip in.
_OF_A_REPEAT = {*Scores.model_fields, "retrieved_documents", "retrieved_characters", "declines"}
_OF_A_CASE = _OF_A_REPEAT | {
    "id", "prompt", "history", "tags", "expected_documents", "grades", "model_graded",
    "expected_text", "expected_answer", "expect_nothing", "ranks", "sources_recorded", "spread",
    "over_chunks", "over_all_files", "entity_count", "relationship_count", "chunk_count",
}  # fmt: skip
_QUOTING_NOTHING = ("answer_wording", "judged_on_parts")  # A comparison repeats these notices.


def check(path: Path, versions: int, *, is_partial: bool) -> None:
    """Refuse what cannot become a baseline, before any quota is spent."""
    if path.suffix != ".json":
        raise InputError(f"--save-baseline writes JSON, and not to {path}. Name it baseline.json.")
    if versions > 1:
        raise InputError("A baseline is of one version. Give --save-baseline one --query-mode.")
    if is_partial:
        raise InputError("A baseline needs every case: no --case, --tag or partial report.")


def save(path: Path, report: Report, *, passed: bool) -> str:
    """Say what was done. A run that failed must not lower the bar, or leave cases unguarded."""
    if not passed:
        cause = "a case errored" if report.errored else "a gate failed"
        mend = "" if report.errored else " To accept these scores, run it without the gate."
        return f"{path} was not written, since {cause}.{mend}"
    write_text(path, _as_json(report))
    return f"Baseline: {path}"


def _as_json(report: Report) -> str:
    """Leave out all that the sources, the target and the judge wrote, but for documents' names.

    Each case takes one line, so that a diff shows which ones changed.
    """
    notices = [each for each in report.notices if each.code in _QUOTING_NOTHING]
    changes = {"gate": None, "without_text": True, "notices": notices}
    head = report.model_copy(update=changes | {"warnings": list(map(str, notices))})
    start = json.dumps(head.model_dump(exclude={"results"}), indent=2, ensure_ascii=False)
    cases = [_stated(_case(each)) for each in report.results]
    lines = ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in cases)
    return f'{start.removesuffix("}").rstrip()},\n  "results": [\n{lines}\n  ]\n}}\n'


def _stated(result: Result) -> dict[str, Any]:
    dumped = result.model_dump(exclude_defaults=True)
    return {key: value for key, value in dumped.items() if value is not None}


def _case(result: Result) -> Result:
    repeats = [Repeat(**_kept(each, _OF_A_REPEAT, result)) for each in result.repeats]
    return Result(**_kept(result, _OF_A_CASE, result), repeats=repeats)


def _kept(repeat: Repeat, names: set[str], case: Result) -> dict[str, Any]:
    """Where something was found, the case's own wording stands for the text."""
    matches = [
        TextMatch(rank=found.rank, excerpt=found.excerpt and _excerpt(wordings))
        for wordings, found in zip(case.expected_text, repeat.text_matches, strict=False)
    ]
    return {name: getattr(repeat, name) for name in names} | {
        "text_matches": matches,
        "answer_match": repeat.answer_match and _excerpt(case.expected_answer),
        "reasons": dict.fromkeys(repeat.reasons, "Not kept in a baseline."),
    }


def _excerpt(wordings: list[str]) -> Excerpt:
    return Excerpt(before="", match=wordings[0], after="")
