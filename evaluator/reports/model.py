"""The JSON report. Its keys include RAGChecker's, so the same model reads that tool's reports."""

from collections.abc import Iterable
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue

from ...traffic.messages import iso_time, parse_time
from ..cases import Case
from ..documents import Match
from ..metrics import METRICS, ROUNDING, Judgement, Metric, judge
from .record import Record, Saveable
from .sources import Sources

FORMAT_VERSION = 1

Score = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
Time = Annotated[str, AfterValidator(lambda text: iso_time(parse_time(text)))]
Grade = Literal["good", "fair", "poor", "errored"]
Timing = Literal["recording", "replay", "live", "mixed"]

GOOD = 0.8
FAIR = 0.5
DEFAULT_METRIC: Metric = "f1"


def grade(score: float | None) -> Grade:
    if score is None:
        return "errored"
    if score >= GOOD - ROUNDING:
        return "good"
    if score >= FAIR - ROUNDING:
        return "fair"
    return "poor"


class Scores(Record):
    recall: Score = None
    precision: Score = None
    f1: Score = None
    mrr: Score = None
    ndcg: Score = None
    average_precision: Score = None
    hit: Score = None

    def of(self, metric: Metric) -> float | None:
        score: float | None = getattr(self, metric)
        return score


class Repeat(Scores):
    retrieved_documents: list[str]


class ChunkScores(Scores):
    """A case's scores over the files of LightRAG's chunks alone."""

    retrieved_documents: list[str]


class _Asked(Record):
    id: str
    prompt: str = ""


class Result(Scores, _Asked):
    """One case. Its scores are null if it is errored, and means if it was repeated."""

    error: str | None = None
    expected_documents: list[str] = Field(default_factory=list)
    retrieved_documents: list[str] = Field(default_factory=list)
    ranks: dict[str, int | None] = Field(default_factory=dict)
    entity_count: int = 0
    relationship_count: int = 0
    chunk_count: int = 0
    high_level_keywords: list[str] | None = Field(default_factory=list[str])
    low_level_keywords: list[str] | None = Field(default_factory=list[str])
    latency_ms: float | None = None
    sources_recorded: tuple[Time, Time] | None = None  # the oldest and the newest
    notes: str | None = None
    history: list[dict[str, str]] = Field(default_factory=list)
    repeats: list[Repeat] = Field(default_factory=list)
    spread: Scores | None = None  # the standard deviation over the repeats
    over_chunks: ChunkScores | None = None  # if the scores above are over all of LightRAG's files

    def case(self) -> Case:
        return Case.model_validate(self.model_dump(by_alias=False, include=set(Case.model_fields)))

    def judgement(self, match: Match) -> Judgement:
        return judge(self.expected_documents, self.retrieved_documents, match)


class Means(Record):
    """Means over the cases that were scored."""

    avg_recall: Score = None
    avg_precision: Score = None
    avg_f1: Score = None
    avg_mrr: Score = None
    avg_ndcg: Score = None
    avg_average_precision: Score = None
    avg_hit: Score = None

    def of(self, metric: Metric) -> float | None:
        score: float | None = getattr(self, f"avg_{metric}")
        return score


class Ceiling(Record):
    """The best that the report's metric could be, with as many documents retrieved."""

    mean: float
    capped_test_cases: int  # those that cannot be good


class Summary(Means):
    total_test_cases: int = 0
    errored_test_cases: int = 0
    median_latency_ms: float | None = None
    latency_of: Timing | None = None
    spread: Scores | None = None  # the standard deviation of the mean over the repeats
    over_chunks: Means | None = None
    ceiling: Ceiling | None = None


class Configuration(Record):
    query_mode: str | None = None
    top_k: int | Literal["server"] | None = None
    test_cases_path: str | None = None
    chunk_top_k: int | None = None
    documents: str | None = None
    k: Annotated[int, Field(ge=1)] = 10
    match: Match = "contains"
    metric: Metric = DEFAULT_METRIC  # what cases are graded by; it changes no score
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1
    timeout: float | None = None
    concurrency: int | None = None
    target: dict[str, JsonValue] | None = None
    proxy_path: str | None = None  # under which the target itself was recorded
    aliases: dict[str, str] = Field(default_factory=dict)


class Git(Record):
    commit: str
    dirty: bool


class Report(Saveable):
    prefix = "ragcheck"
    template = "report"

    format_version: int = 0  # RAGChecker's reports have none
    ragsnap_version: str | None = None
    timestamp: str = ""
    label: str | None = None
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    git: Git | None = None
    cases_hash: str | None = None
    configuration: Configuration = Field(default_factory=Configuration)
    summary: Summary = Field(default_factory=Summary)
    warnings: list[str] = Field(default_factory=list)
    results: list[Result]
    sources: Sources | None = None

    @property
    def errored(self) -> list[Result]:
        return [result for result in self.results if result.error is not None]

    @property
    def cautions(self) -> list[str]:
        return self.sources.cautions if self.sources else []

    @property
    def approximate(self) -> bool:
        return bool(self.sources and self.sources.approximate_share)

    @property
    def tests_lightrag(self) -> bool:
        return "lightrag" in (self.configuration.target or ())

    def by_id(self) -> dict[str, Result]:
        return {result.id: result for result in self.results}


def means(scored: Iterable[Scores]) -> dict[str, Any]:
    rows = list(scored)
    return {
        metric: fmean(getattr(row, metric) for row in rows) if rows else None for metric in METRICS
    }
