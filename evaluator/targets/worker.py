"""Runs a function target in a process of its own.

It imports nothing of ragsnap, so that it starts quickly. Its arguments are the function and the
fields to read of a document. The first line of its input holds the parameters, and each further
line a case. Each line gets one line of JSON back.
"""

import importlib
import inspect
import json
import os
import sys
import traceback
from collections.abc import AsyncIterable, Callable, Iterable, Mapping, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import UUID

if TYPE_CHECKING:
    import asyncio


def imported(name: str, folder: Path) -> Callable[..., Any]:
    """Import `module:function` or `file.py:function`, looking in the folder first."""
    module, _, attribute = name.rpartition(":")
    places = [folder.absolute()]
    if module.endswith(".py"):
        places.append((folder / module).absolute().parent)
        module = Path(module).stem
    for place in places:
        if sys.path[:1] != [str(place)]:
            sys.path.insert(0, str(place))
    importlib.invalidate_caches()  # The file may be newer than this process.
    function: Any = importlib.import_module(module)
    for part in attribute.split("."):
        function = getattr(function, part)
    return function  # type: ignore[no-any-return]


def called(
    function: Callable[..., Any], prompt: str, turns: list[Any], params: Mapping[str, Any]
) -> Any:
    history = {}
    if turns or "history" in inspect.signature(function).parameters:
        history["history"] = turns
    return function(prompt, **history, **params)


async def awaited(result: Any) -> Any:
    if isinstance(result, AsyncIterable):
        return [item async for item in result]
    return await result


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def plain_result(result: Any, fields: Sequence[str]) -> Any:
    """Keep of a result what is scored, as JSON. It may be made of objects of any class."""
    documents, answer = _field(result, "documents"), _field(result, "answer")
    if documents is None and answer is None:
        return _plain_ranking(result, fields)
    return {"documents": _plain_ranking(documents, fields), "answer": _plain(answer)}


def _plain_ranking(documents: Any, fields: Sequence[str]) -> Any:
    if isinstance(documents, Set):
        raise TypeError("a set has no order: return the documents as a list, best first")
    if not isinstance(documents, Iterable) or isinstance(documents, str | bytes | Mapping):
        return _plain(documents)
    return [_plain_document(document, fields) for document in documents]


def _plain_document(document: Any, fields: Sequence[str]) -> Any:
    if isinstance(document, str | os.PathLike):
        return _plain(document)
    record = _plain_record(document, fields)
    if metadata := _plain_record(_field(document, "metadata"), fields):
        record["metadata"] = metadata
        if hasattr(document, "page_content"):  # LangChain's id is the chunk's, not the file's.
            record.pop("id", None)
    if isinstance(document, Mapping):
        # The other keys go along without their values, so that an error can name them.
        return dict.fromkeys(map(str, document)) | _plain_record(document, ["_id"]) | record
    return record or _plain(document)


def _plain_record(record: Any, fields: Sequence[str]) -> dict[str, Any]:
    return {
        name: str(value) if name == "url" else _plain(value)
        for name in fields
        if (value := _field(record, name)) is not None
    }


def _plain(value: Any) -> Any:
    """What has no form in JSON is described, so that an error can say what it was."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, UUID):
        return str(value)
    if hasattr(value, "tolist"):  # NumPy
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {"keys": [str(name) for name in value]}
    return {"type": type(value).__name__}


def _is_users_code(filename: str) -> bool:
    if filename == __file__ or "site-packages" in filename:
        return False
    return Path(filename).is_relative_to(Path.cwd())


def describe(error: BaseException, ours: Sequence[str] = ()) -> str:
    """Name the error, and the last line of the user's own code that led to it."""
    description = f"{type(error).__name__}: {error}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename not in ours and _is_users_code(frame.filename):
            return f"{description} ({Path(frame.filename).name}, line {frame.lineno})"
    return description


class _Function:
    """The user's function, with the parameters that every call gets."""

    def __init__(self, params: dict[str, Any]) -> None:
        self._params = params

    @cached_property
    def _runner(self) -> "asyncio.Runner":
        """All cases share one loop, since async clients are bound to theirs."""
        import asyncio  # which is a quarter of a plain function's start

        return asyncio.Runner()

    def load(self, name: str) -> None:
        self._function = imported(name, Path())
        inspect.signature(self._function).bind_partial("prompt", **self._params)

    def call(self, case: dict[str, Any]) -> Any:
        result = called(self._function, case["prompt"], case["history"], self._params)
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            return self._runner.run(awaited(result))
        return result


def main(name: str, fields: Sequence[str]) -> None:
    # The function may print and read as it likes, so the conversation leaves the standard streams.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def answer(work: Callable[[Any], Any], argument: Any) -> None:
        try:
            reply = json.dumps({"result": work(argument)})
        except Exception as error:
            reply = json.dumps({"error": describe(error)})
        replies.write(reply.encode() + b"\n")
        replies.flush()

    function = _Function(params=json.loads(requests.readline()))
    answer(function.load, name)
    for line in requests:
        answer(lambda case: plain_result(function.call(case), fields), json.loads(line))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
