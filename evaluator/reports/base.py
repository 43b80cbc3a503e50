"""The base of everything that is saved as JSON, with keys in camel case."""

import json
from typing import ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    def as_json(self) -> str:
        return json.dumps(self.model_dump(), indent=2, ensure_ascii=False) + "\n"


class Saveable(Record):
    """A record that `present.save` can write as JSON, Markdown and HTML."""

    prefix: ClassVar[str]  # of its files' names
    builder: ClassVar[str]  # the module of `present` that makes its page
