"""The JSON report. Its keys include RAGChecker's, so the same model reads that tool's reports."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from ...traffic.messages import iso_time, parse_time
from ..cases.load import Case
from ..matching.documents import Match
from ..metrics.ranking import MatchedRanking, judge
from ..metrics.table import METRICS, ROUNDING
from .base import Record, Saveable
from .gate import GateResults
from .notices import Notice
from .partial import Partial
from .scores import MetricName, ScorerName, Scores, mean_of, metrics_of
from .sources import Sources
from .steps import ReportStep
from .summary import Summary

FORMAT_VERSION = 1

Time = Annotated[str, AfterValidator(lambda text: iso_time(parse_time(text)))]
Grade = Literal["good", "fair", "poor", "errored"]

GOOD = 0.8
FAIR = 0.5
DEFAULT_METRIC = "f1"


def grade(score: float | None) -> Grade:
    if score is None:
        return "errored"
    if score >= GOOD - ROUNDING:
        return "good"
    if score >= FAIR - ROUNDING:
        return "fair"
    return "poor"


def _is_unset(value: object) -> bool:
    return not value


class Excerpt(Record):
    """An expected passage as it stands in a text."""

    before: str
    match: str
    after: str


class TextMatch(Record):
    """Where one expected passage was found. Both fields are null if it was not."""

    rank: int | None = None  # among the retrieved passages
    excerpt: Excerpt | None = None


class PassageStart(Record):
    document: str
    start: str
    characters: int  # of the whole passage


class Repeat(Scores):
    """What the target gave when it was asked once, and the scores of that."""

    retrieved_documents: list[str] = Field(default_factory=list)
    retrieved_characters: float | None = None  # null if the target gave no text
    text_matches: list[TextMatch] = Field(default_factory=list)  # one for each expected passage
    answer: str | None = None
    answer_match: Excerpt | None = None
    # Why the judge gave each grade, by metric. In an errored case, those that it owes are null.
    reasons: dict[str, str | None] = Field(default_factory=dict, exclude_if=_is_unset)
    # The retrieved text as the judge saw it for `grounded`, so that people can grade the same.
    judged_text: list[str] = Field(default_factory=list, exclude_if=_is_unset)
    judged_text_is_shortened: bool = Field(default=False, exclude_if=_is_unset)
    declines: bool = Field(default=False, exclude_if=_is_unset)  # to answer, as the judge found


class OtherScores(Scores):
    """A case's scores over those files of LightRAG's that `documents` did not choose."""

    retrieved_documents: list[str]


class _Asked(Record):
    id: str
    prompt: str = ""


class Result(Repeat, _Asked):
    """One case. A score is null if the case is errored, or expects nothing of its kind.

    If the case was repeated, its figures are means, and what it retrieved is the first repeat's.
    """

    error: str | None = None
    expected_documents: list[str] = Field(default_factory=list)
    grades: dict[str, int] = Field(default_factory=dict)  # those that are not 1
    # The names among the expected and the graded whose grade is a model's.
    model_graded: list[str] = Field(default_factory=list, exclude_if=_is_unset)
    # The case file gives no grades, and its pages count as a judge's best.
    is_on_judges_scale: bool = Field(default=False, exclude_if=_is_unset)
    expected_text: list[list[str]] = Field(default_factory=list)
    expected_answer: list[str] = Field(default_factory=list)
    expect_nothing: bool = False
    tags: list[str] = Field(default_factory=list)
    passages: list[PassageStart] = Field(default_factory=list)
    ranks: dict[str, int | None] = Field(default_factory=dict)
    entity_count: int = 0
    relationship_count: int = 0
    chunk_count: int = 0
    high_level_keywords: list[str] | None = Field(default_factory=list[str])
    low_level_keywords: list[str] | None = Field(default_factory=list[str])
    latency_ms: float | None = None
    sources_recorded: tuple[Time, Time] | None = None  # the oldest and the newest
    notes: str | None = None
    extra: dict[str, JsonValue] = Field(default_factory=dict)  # other columns, if a scorer ran
    history: list[dict[str, str]] = Field(default_factory=list)
    repeats: list[Repeat] = Field(default_factory=list)
    steps: list[ReportStep] | None = None  # null if no receipt was read, or the report is older
    spread: Scores | None = None  # the standard deviation over the repeats
    over_chunks: OtherScores | None = None  # if the scores above are over all of LightRAG's files
    over_all_files: OtherScores | None = None  # if they are over the files of its chunks

    @property
    def is_labelled(self) -> bool:
        labels = self.expected_documents, self.grades, self.expected_text, self.expected_answer
        return any(labels) or self.expect_nothing

    @property
    def judges_pages(self) -> bool:
        """Say whether the case is scored by the names of pages, or waits for its first labels."""
        return self.error is None and (self.of("judged"), self.of("recall")) != (None, None)

    @property
    def rankings(self) -> list[list[str]]:
        return [each.retrieved_documents for each in self.repeats or [self]]

    @property
    def missing_text(self) -> list[list[str]]:
        """Return the wordings of each expected passage that was looked for and not found."""
        matches = zip(self.expected_text, self.text_matches, strict=False)
        return [wordings for wordings, found in matches if found.excerpt is None]

    @property
    def lacks_answer(self) -> bool:
        """Say whether the answer is wrong: by the judge if there is one, or else by its wording."""
        if self.error is not None or not self.expected_answer:
            return False
        agrees = (self.repeats[0] if self.repeats else self).of("answer_judged")
        return self.answer_match is None if agrees is None else not agrees

    def case(self) -> Case:
        return Case.model_validate(self.model_dump(by_alias=False, include=set(Case.model_fields)))

    def judgement(self, match: Match) -> MatchedRanking:
        return judge(self.expected_documents, self.retrieved_documents, match, self.grades)


class ScorerUsed(Record):
    """Where a scorer came from. This is for people to read: ragsnap never imports it."""

    function: str
    hash: str | None = None  # of its code


class JudgeUsed(Record):
    """The judge of `--judge`. Grades by another model or prompt do not mean the same."""

    model: str
    prompts: dict[str, str] = Field(default_factory=dict)  # a hash for each metric


class Configuration(Record):
    query_mode: str | None = None
    top_k: int | Literal["server"] | None = None
    test_cases_path: str | None = None
    chunk_top_k: int | None = None
    documents: str | None = None
    endpoint: Literal["query"] | None = None  # null unless LightRAG's /query was scored
    k: Annotated[int, Field(ge=1)] = 10
    match: Match = "contains"
    text_rules: int = 1  # the version of the rules by which passages and answers were matched
    metric: MetricName = DEFAULT_METRIC  # what cases are graded by; it changes no score
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    timeout: float | None = None
    concurrency: int | None = None
    target: dict[str, JsonValue] | None = None
    proxy_path: str | None = None  # under which the target itself was recorded
    aliases: dict[str, str] = Field(default_factory=dict)
    setup: str | None = None  # a hash of the set-up that made the state which it ran on
    scorers: dict[ScorerName, ScorerUsed] = Field(
        default_factory=dict, exclude_if=lambda scorers: not scorers
    )
    judge: JudgeUsed | None = Field(default=None, exclude_if=_is_unset)


class Git(Record):
    commit: str
    dirty: bool


class PooledLabels(Record):
    """The cases whose relevant pages were chosen among what some versions had retrieved."""

    cases: int
    cases_without_own_labels: int
    versions: list[str] = Field(default_factory=list)
    is_guessed: bool = False  # the file does not say where its pages are from, but all were found


class JudgementsUsed(Record):
    """The file of `--judgements`. Its grades are in the results, among the expected names."""

    path: str
    hash: str  # of the grades that were used, however the file was saved
    grades: int
    models: list[str] = Field(default_factory=list, exclude_if=_is_unset)  # that gave some of them
    pool: PooledLabels | None = Field(default=None, exclude_if=lambda pool: pool is None)


class Report(Saveable):
    prefix = "ragcheck"
    builder = "report"

    format_version: int = 0  # RAGChecker's reports have none
    gate: GateResults | None = Field(default=None, exclude_if=_is_unset)
    without_text: bool = Field(default=False, exclude_if=_is_unset)  # as a baseline is saved
    ragsnap_version: str | None = None
    timestamp: str = ""
    label: str | None = None
    partial: Partial | None = Field(default=None, exclude_if=_is_unset)
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    git: Git | None = None
    # The words after `ragsnap` that score it again. They are for people: ragsnap never runs them.
    command: list[str] = Field(default_factory=list, exclude_if=_is_unset)
    cases_hash: str | None = None
    judgements: JudgementsUsed | None = None
    configuration: Configuration = Field(default_factory=Configuration)
    summary: Summary = Field(default_factory=Summary)
    warnings: list[str] = Field(default_factory=list)
    # The warnings as data. An older report has only their sentences.
    notices: list[Notice] = Field(default_factory=list, exclude_if=lambda notices: not notices)
    results: list[Result]
    sources: Sources | None = None

    @property
    def errored(self) -> list[Result]:
        return [result for result in self.results if result.error is not None]

    @property
    def cautions(self) -> list[str]:
        partial = [f"This report is partial: it has {self.partial}."] if self.partial else []
        return partial + (self.sources.cautions if self.sources else [])

    @property
    def approximate(self) -> bool:
        return bool(self.sources and self.sources.approximate_share)

    @property
    def tests_lightrag(self) -> bool:
        return "lightrag" in (self.configuration.target or ())

    @property
    def metrics(self) -> list[str]:
        """Return the metrics that any case has a score in."""
        return list(self.summary.scores)

    @property
    def known_metrics(self) -> list[str]:
        """Name every built-in metric and each of the report's scorers, scored or not."""
        return metrics_of(self.results)

    def labelled_by(self, metric: str) -> list[str]:
        """Name the models whose grades a metric's figures rest on."""
        facts, judge = METRICS[metric], self.configuration.judge
        if facts.by_judge:
            return [judge.model] if judge else []
        if facts.needs == "expected_documents" and self.judgements:
            return self.judgements.models
        return []

    def label_of(self, metric: str) -> str:
        """Return "model-labelled (NAME)" for a metric that is, and else nothing."""
        return model_labelled(self.labelled_by(metric))

    def labels_in_words(self, metrics: Iterable[str]) -> str:
        """Say which of some metrics are model-labelled, for a place that shows several."""
        titles: dict[str, list[str]] = {}
        for metric in metrics:
            if words := self.label_of(metric):
                titles.setdefault(words, []).append(METRICS[metric].title)
        return " ".join(f"{', '.join(names)}: {words}." for words, names in titles.items())

    @property
    def model_labelled(self) -> dict[str, list[str]]:
        """Name the models behind each figure that rests on their grades, by its key in JSON."""
        models = {METRICS[metric].key: self.labelled_by(metric) for metric in self.metrics}
        return {key: names for key, names in models.items() if names}

    @model_serializer(mode="wrap")
    def _with_labels(self, dump: SerializerFunctionWrapHandler) -> Any:
        dumped = dump(self)
        if "summary" in dumped and (models := self.model_labelled):
            dumped["summary"]["modelLabelled"] = models
        return dumped

    def is_share(self, metric: str) -> bool:
        """Tell whether a metric lies from 0 to 1 here. A scorer's may be a count or a margin."""
        return all(0 <= (result.of(metric) or 0) <= 1 for result in self.results)

    def warn(self, notice: Notice, *, first: bool = False) -> None:
        self.notices.append(notice)
        self.warnings.insert(0 if first else len(self.warnings), str(notice))

    def by_id(self) -> dict[str, Result]:
        return {result.id: result for result in self.results}


def model_labelled(models: Iterable[str]) -> str:
    """Return the words that go with a figure which rests on these models' grades, if any."""
    names = ", ".join(dict.fromkeys(models))
    return f"model-labelled ({names})" if names else ""


def mean_characters(results: Sequence[Result]) -> float | None:
    """Average over the cases of text recall, which the figure stands beside, or else over all.

    If a case's text is unknown, so is the mean: the rest may be just those that found nothing.
    """
    sizes = [each.retrieved_characters for each in results if each.of("text_recall") is not None]
    sizes = sizes or [each.retrieved_characters for each in results if each.error is None]
    return None if None in sizes else mean_of(sizes)
