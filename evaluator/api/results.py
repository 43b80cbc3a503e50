"""The records of `eval` and `compare`, with what a notebook needs of them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr

from ..comparison.confounders import Labelled
from ..comparison.pairs import difference, paired
from ..comparison.rescoring import sides_alike
from ..comparison.verdict import Comparison, ComparisonReport
from ..metrics.table import METRICS
from ..present.save import fragment_of, save, text_of
from ..reports.base import Saveable
from ..reports.model import Report
from ..workflows.evaluate import output_path


class _Drawn(Saveable):
    def __str__(self) -> str:
        return text_of(self)

    def __repr__(self) -> str:
        return text_of(self)

    def _repr_html_(self) -> str:
        return fragment_of(self)

    def save(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write JSON, Markdown and HTML, by default to `reports`. Return the path of the JSON."""
        return save(self, output_path(None if folder is None else Path(folder)))


class EvaluationResult(_Drawn, Report):
    """The report of one version."""

    def rows(self) -> list[dict[str, Any]]:
        """Return one row for each case, with a column for each metric, for `pandas.DataFrame`."""
        metrics = dict.fromkeys([*self.metrics, *self.configuration.scorers])
        judged = [metric for metric in metrics if METRICS[metric].by_judge]
        rows = []
        for result in self.results:
            scores = {metric: result.of(metric) for metric in metrics}
            asked = {"id": result.id, "prompt": result.prompt, "tags": list(result.tags)}
            given = {
                "documents": list(result.retrieved_documents),
                "answer": result.answer,
                **{f"{name}_reason": result.reasons.get(name) for name in judged},
                "latency_ms": result.latency_ms,
                "error": result.error,
            }
            taken = asked | given  # A scorer may be called `answer`.
            columns = {f"{name}_score" if name in taken else name: x for name, x in scores.items()}
            rows.append(asked | columns | given)
        return rows


class ComparisonResult(_Drawn, ComparisonReport):
    """Later versions against the first. Of two, `verdict`, `delta`, `p`, ... are at hand."""

    _sides: Sequence[Labelled] = PrivateAttr(())

    @classmethod
    def of(cls, report: ComparisonReport, sides: Sequence[Labelled]) -> Self:
        result = cls(**dict(report))
        result._sides, _ = sides_alike(sides, report.metric)
        return result

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in Comparison.model_fields:
            return super().__getattr__(name)  # type: ignore[misc]
        if len(self.comparisons) > 1:
            raise AttributeError(f"Each later version has its own: read `comparisons[n].{name}`.")
        return getattr(self.comparisons[0], name)

    def rows(self) -> list[dict[str, Any]]:
        """Return one row for each later version and compared case, for `pandas.DataFrame`."""
        first, *others = self._sides
        return [
            {
                "version": side.label,
                "id": new.id,
                "prompt": new.prompt,
                "tags": list(new.tags),
                "metric": self.metric,
                "before": old.of(self.metric),
                "after": new.of(self.metric),
                "delta": difference(old, new, self.metric),
            }
            for side in others
            for old, new in paired(first.report, side.report, self.metric)
        ]
