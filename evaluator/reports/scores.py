"""A mapping from metrics to figures, which JSON spells as flat keys and a `custom` object."""

from collections.abc import Iterable, Mapping
from functools import cache
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    Field,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)
from pydantic.alias_generators import to_camel

from ..metrics.table import METRICS, in_order
from .base import Record


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("expected the name of a metric")
    return name


def _apart_from_built_in(name: str) -> str:
    """A scorer of an older report may bear a name that has since been given to a metric."""
    return f"{name}_custom" if name in METRICS else name


Score = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
MetricName = Annotated[str, AfterValidator(_identifier)]
ScorerName = Annotated[MetricName, AfterValidator(_apart_from_built_in)]
_camel = cache(to_camel)


class _ByMetric(Record):
    _prefix: ClassVar[str]  # of the attribute and the key of each built-in metric

    built_in: dict[str, Score] = Field(default_factory=dict)
    # Each scorer that was used has a key here, even where it gave no figure.
    custom: dict[ScorerName, Annotated[float, Field(allow_inf_nan=False)] | None] = Field(
        default_factory=dict
    )

    def of(self, metric: str) -> float | None:
        return self.built_in.get(metric, self.custom.get(metric))

    @property
    def scores(self) -> dict[str, float]:
        """Return each figure that there is, by the name of its metric."""
        figures = {name: self.of(name) for name in (*METRICS, *self.custom)}
        return {name: figure for name, figure in figures.items() if figure is not None}

    @model_validator(mode="before")
    @classmethod
    def _gather(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "built_in" in data:
            return data
        built_in = {}
        for name in METRICS:
            for key in (cls._prefix + name, _camel(cls._prefix + name)):
                if data.get(key) is not None:
                    built_in[name] = data[key]
        return data | {"builtIn": built_in}

    @model_serializer(mode="wrap")
    def _flatten(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        spelled = str if info.by_alias is False else _camel
        flat: dict[str, Any] = {}
        for key, value in dump(self).items():
            if key == spelled("built_in"):
                flat |= {spelled(self._prefix + name): value.get(name) for name in METRICS}
            elif key != "custom" or value:
                flat[key] = value
        return flat

    def _metric_behind(self, attribute: str) -> str | None:
        name = attribute.removeprefix(self._prefix)
        return name if attribute.startswith(self._prefix) and name in METRICS else None

    if not TYPE_CHECKING:  # Or a misspelt attribute would pass the type check.

        def __getattr__(self, attribute):
            if metric := self._metric_behind(attribute):
                return self.of(metric)
            return super().__getattr__(attribute)

        def __setattr__(self, attribute, value):
            if metric := self._metric_behind(attribute):
                attribute, value = "built_in", self.built_in | {metric: value}
            super().__setattr__(attribute, value)


class Scores(_ByMetric):
    """The scores of one case, as in `scores.recall` or `scores.of("recall")`."""

    _prefix = ""


class Means(_ByMetric):
    """Each mean is over the cases that have that score, as in `means.avg_recall`."""

    _prefix = "avg_"


def as_fields(figures: Mapping[str, float | None]) -> dict[str, Any]:
    """Return the arguments that give `Scores` or `Means` these figures."""
    known = {name: figure for name, figure in figures.items() if figure is not None}
    return {
        "built_in": {name: figure for name, figure in known.items() if name in METRICS},
        "custom": {name: figure for name, figure in figures.items() if name not in METRICS},
    }


def metrics_of(rows: Iterable[Scores]) -> list[str]:
    """Name every built-in metric, and each scorer that these rows were given to."""
    return in_order([*METRICS, *(name for row in rows for name in row.custom)])


def means(scored: Iterable[Scores]) -> dict[str, float | None]:
    rows = list(scored)
    return {metric: mean_of(row.of(metric) for row in rows) for metric in metrics_of(rows)}


def mean_of(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not null."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
