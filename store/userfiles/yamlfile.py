"""Reads a user's YAML file so that every complaint can name its line."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ...traffic.errors import InputError, suggestion
from .text import read_text

M = TypeVar("M", bound=BaseModel)
Location = Sequence[str | int]

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
MAX_DEPTH = 64
_ALIAS_MEGABYTES = 10
_NODE_BYTES = 8  # what a repeated value counts beside its text
_LINE_START = re.compile(r"^[ \xa0-]*(?:\w+:\xa0)?", re.MULTILINE)
_WORDS = {"true": True, "false": False}


@dataclass(frozen=True)
class Document(ABC):
    """A value from a user's file, which knows the lines of its parts."""

    path: Path
    value: Any

    @abstractmethod
    def line(self, location: Location) -> int:
        """Return the line of the deepest part of `location` that the file has."""

    def error(self, location: Location, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line(location)}: {message}")

    def at(self, location: Location) -> Any:
        value = {} if self.value is None else self.value
        for step in location:
            value = value[step]
        return value

    def validated(self, model: type[M], location: Location = ()) -> M:
        """Return the value, or the part of it at `location`, as a model."""
        try:
            return model.model_validate(self.at(location))
        except ValidationError as error:
            inner, message = complaint(error, model)
            raise self.error((*location, *inner), message) from None


@dataclass(frozen=True)
class YamlDocument(Document):
    root: yaml.Node | None

    def line(self, location: Location) -> int:
        node = self.root
        line = node.start_mark.line if node else 0
        for step in location:
            if isinstance(node, yaml.MappingNode):
                found = [(key, value) for key, value in node.value if key.value == step]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                found = [(item, item) for item in node.value[step : step + 1]]
            else:
                found = []
            if found:
                label, node = found[0]
                line = label.start_mark.line
        return line + 1


def complaint(error: ValidationError, model: type[BaseModel]) -> tuple[Location, str]:
    """Return the place and the wording of the fault to mend first."""
    # A misspelt key also makes the proper one missing, and the misspelling is the better clue.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    location = [step for step in fault["loc"] if step != "[key]"]
    name = next((step for step in reversed(location) if isinstance(step, str)), "")
    if fault["type"] == "extra_forbidden":
        hint = suggestion(name, _keys(model, location[:-1]))
        return location, f"unknown key '{name}'. {hint}"
    if fault["type"] == "missing":
        return location, f"'{name}' is missing."
    problem = problem_of(fault)
    return location, (f"{name}: {problem}" if name else problem)


def problem_of(fault: ErrorDetails) -> str:
    """Say what is wrong with a value, without naming its key."""
    if fault["type"] in ("model_type", "dict_type"):
        return "expected lines of the form `key: value`."
    problem = fault["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return problem if problem.endswith("?") else problem.rstrip(".") + "."


def _keys(model: type[BaseModel], location: Location) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, step in enumerate(location):
        if step in fields and (inner := next(_models(fields[str(step)].annotation), None)):
            # The step after a mapping of models is the user's own name for an entry.
            named = get_origin(fields[str(step)].annotation) is dict
            rest = location[index + 1 :]
            return _keys(inner, rest[1:] if named else rest)
    return list(fields)


def _models(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)


@dataclass
class AliasBudget:
    """The bytes that aliases may still repeat. Files that are loaded together share one."""

    left: int = _ALIAS_MEGABYTES * 1_000_000


def load_yaml(
    path: Path, *, all_text: bool = False, budget: AliasBudget | None = None
) -> list[YamlDocument]:
    """Load the file's documents. With `all_text`, `007` and `2024` stay as they are written."""
    # Text copied from a web page often has no-break spaces where YAML wants plain ones.
    text = _LINE_START.sub(lambda start: start[0].replace("\xa0", " "), read_text(path))
    try:
        _check_depth(text)
        builder = _Builder(budget or AliasBudget(), all_text)
        documents = [
            YamlDocument(path, builder.value(root), root)
            for root in yaml.compose_all(text, _Loader)
        ]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(
            f"{path}, line {line}: remove the control character {error.character:#04x}."
        ) from None
    return [document for document in documents if document.value is not None]


def load_one(path: Path) -> YamlDocument:
    documents = load_yaml(path)
    if len(documents) > 1:
        raise documents[1].error(
            (), "a second YAML document starts here. Remove the `---` above it."
        )
    return documents[0] if documents else YamlDocument(path, None, None)


def _syntax_error(path: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    line = error.problem_mark.line if error.problem_mark else 0
    source = "".join(text.split("\n")[line : line + 1])
    mend = (
        "Check the indentation, and put quotes around text that holds `: ` or brackets, "
        "or starts with a symbol."
    )
    if source.startswith("```"):
        mend = "This line is a Markdown fence. Keep only what stands between the ``` lines."
    elif "\t" in source:
        mend = "Indent with spaces: this line has a tab."
    elif isinstance(error, _Refusal):
        mend = ""
    elif (
        error.context_mark and error.context_mark.line != line and "quoted" in (error.context or "")
    ):
        mend = f"Close the quote that opens in line {error.context_mark.line + 1}."
    return InputError(f"{path}, line {line + 1}: {error.problem}. {mend}".strip())


class _Refusal(yaml.MarkedYAMLError):
    def __init__(self, where: Any, problem: str) -> None:
        super().__init__(problem=problem, problem_mark=where.start_mark)


def _check_depth(text: str) -> None:
    """Refuse deep nesting, because libyaml's composer recurses without a limit."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise _Refusal(event, f"this is nested deeper than {MAX_DEPTH} levels")


class _Builder:
    """Builds plain values. Unlike PyYAML, it refuses a repeated key and keeps `no` a word."""

    def __init__(self, budget: AliasBudget, all_text: bool) -> None:
        self._budget = budget
        self._all_text = all_text
        self._seen: set[yaml.Node] = set()

    def _charge(self, node: yaml.Node) -> None:
        """Count a node against the budget if an alias has led to it again."""
        if node not in self._seen:
            self._seen.add(node)
            return
        self._budget.left -= _NODE_BYTES
        if isinstance(node, yaml.ScalarNode):
            self._budget.left -= len(node.value.encode(errors="replace"))
        if self._budget.left < 0:
            raise _Refusal(
                node,
                f"aliases repeat more than {_ALIAS_MEGABYTES} MB of text, this value among it. "
                "Shorten it, or use it less often",
            )

    def value(self, node: yaml.Node, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise _Refusal(node, "the aliases here expand without end")
        self._charge(node)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        return self._scalar(node.value, node.tag.rpartition(":")[2])

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, child in node.value:
            self._charge(key)
            value = self.value(child, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise _Refusal(key, "put quotes around text that starts with { or [")
            if key.tag.endswith(":merge"):
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise _Refusal(key, "`<<` takes a mapping")
                    merged = part | merged
            elif key.value in own:
                raise _Refusal(
                    key, f"'{key.value}' is given twice. Remove one, or start a new entry with `- `"
                )
            else:
                own[key.value] = value
        return merged | own

    def _scalar(self, text: str, kind: str) -> Any:
        if kind == "null":
            return None
        if self._all_text:
            return text
        if kind == "bool":
            return _WORDS.get(text.lower(), text)
        if kind in ("int", "float"):
            try:
                number = int(text) if kind == "int" else float(text)
            except ValueError:
                return text
            return number if kind == "float" or str(number) == text else text
        return text
