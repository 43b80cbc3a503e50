"""RAGChecker's reports with nested scores, which hold one result for each case and query mode.

`graph` scores the documents that LightRAG retrieved, and `llm` those that its answer cited.
"""

from collections import defaultdict
from typing import Annotated

from pydantic import Field, JsonValue

from ..metrics.table import METRICS, ROUNDING
from .base import Record
from .model import Configuration, Report, Result
from .scores import Score, as_fields

_ORIGINS: dict[str, str] = {
    "recall": "graph.avgRecallAtK, over all retrieved documents (not llm.avgRecall)",
    "mrr": "graph.avgMrr, over all retrieved documents (not llm.avgMrr)",
    "ndcg": "graph.avgNdcgAtK, which has no cut-off",
    "precision": "llm.avgPrecision, over the documents that the answer cited",
    "f1": "llm.avgF1, over the documents that the answer cited",
    "hit": "llm.hitRate, over the documents that the answer cited",
}
_HALF_A_POINT = 0.005  # RAGChecker rounds its scores to two places


class NestedReport(Report):
    """One query mode of such a report."""

    def origin(self, metric: str) -> str:
        """Say in a sentence which of RAGChecker's scores stands for the metric."""
        return (
            f"RAGChecker's {METRICS[metric].title} is its {_ORIGINS.get(metric, 'missing score')}."
        )


class _Run(Record):
    retrieved_documents: list[str] = Field(default_factory=list)


class _Graph(Record):
    avg_recall_at_k: Score = None
    avg_mrr: Score = None
    avg_ndcg_at_k: Score = None
    runs: list[_Run] = Field(default_factory=list)


class _Llm(Record):
    avg_precision: Score = None
    avg_f1: Score = None
    hit_rate: Score = None


class _Result(Record):
    id: str
    query_mode: str | None = None
    prompt: str = ""
    expected_documents: list[str] = Field(default_factory=list)
    runs: Annotated[int, Field(ge=1)] = 1
    graph: _Graph
    llm: _Llm = Field(default_factory=_Llm)

    def flattened(self) -> Result:
        scores = {
            "recall": self._unrounded_recall(),
            "mrr": self.graph.avg_mrr,
            "ndcg": self.graph.avg_ndcg_at_k,
            "precision": self.llm.avg_precision,
            "f1": self.llm.avg_f1,
            "hit": self.llm.hit_rate,
        }
        return Result(
            id=self.id,
            prompt=self.prompt,
            expected_documents=self.expected_documents,
            retrieved_documents=self.graph.runs[0].retrieved_documents if self.graph.runs else [],
            **as_fields(scores),
        )

    def _unrounded_recall(self) -> float | None:
        """Turn 0.67 of three documents back into two thirds, or an equal version would lose."""
        recall = self.graph.avg_recall_at_k
        sought = len(self.expected_documents) * self.runs
        if recall is None or not sought:
            return recall
        exact = round(recall * sought) / sought
        return exact if abs(exact - recall) <= _HALF_A_POINT + ROUNDING else recall


class _Configuration(Record):
    query_mode: str | None = None
    top_k: int | None = None
    test_cases_path: str | None = None
    run_label: str | None = None
    run_parameters: dict[str, JsonValue] | None = None


class _File(Record):
    timestamp: str = ""
    configuration: _Configuration = Field(default_factory=_Configuration)
    results: list[_Result]


def is_nested(data: object) -> bool:
    results = data.get("results") if isinstance(data, dict) else None
    if not isinstance(results, list):
        return False
    return any(isinstance(result, dict) and "graph" in result for result in results)


def by_mode(data: object) -> list[Report]:
    """Return a report for each query mode, in the order of the file."""
    file = _File.model_validate(data)
    settings = file.configuration
    modes: defaultdict[str | None, list[Result]] = defaultdict(list)
    for result in file.results:
        modes[result.query_mode or settings.query_mode].append(result.flattened())
    return [
        NestedReport(
            timestamp=file.timestamp,
            label=settings.run_label or None,
            parameters=settings.run_parameters or {},
            configuration=Configuration(
                query_mode=mode, top_k=settings.top_k, test_cases_path=settings.test_cases_path
            ),
            results=results,
        )
        for mode, results in modes.items()
    ]
