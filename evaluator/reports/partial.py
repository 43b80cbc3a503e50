"""What marks the report of only some of the cases."""

from pydantic import Field

from ...traffic.text import count, first_few, printable
from .base import Record


class Partial(Record):
    cases: int
    of: int  # how many the whole set has
    ids: list[str] = Field(default_factory=list)  # as --case and --tag chose them
    tags: list[str] = Field(default_factory=list)

    @property
    def share(self) -> str:
        return f"{self.cases:,} of {count(self.of, 'case')}"

    def __str__(self) -> str:
        chosen = {"--case": self.ids, "--tag": self.tags}
        flags = "; ".join(f"{flag} {first_few(names)}" for flag, names in chosen.items() if names)
        return printable(f"only {self.share} ({flags})" if flags else f"only {self.share}")
