"""Runs a function target in a process of its own.

It imports nothing of ragsnap, so that it starts quickly. The first line of its input holds the
parameters, and each further line a case. Each line gets one line of JSON back.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
import traceback
from collections.abc import AsyncIterable, Callable, Iterable, Set
from pathlib import Path
from typing import Any


def _load(name: str, params: dict[str, Any]) -> Callable[..., Any]:
    module, _, attribute = name.rpartition(":")
    sys.path.insert(0, str(Path.cwd()))
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).absolute().parent))
        module = Path(module).stem
    function: Any = importlib.import_module(module)
    for part in attribute.split("."):
        function = getattr(function, part)
    inspect.signature(function).bind_partial("prompt", **params)
    return function  # type: ignore[no-any-return]


async def _awaited(result: Any) -> Any:
    if isinstance(result, AsyncIterable):
        return [item async for item in result]
    return await result


def _plain(value: Any) -> Any:
    if isinstance(value, Set):
        raise TypeError("a set has no order: return the documents as a list, best first")
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "url"):
        return str(value.url)
    if hasattr(value, "tolist"):  # NumPy
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"a document is a name or a URL, and not a {type(value).__name__}")


def _is_users_code(filename: str) -> bool:
    if filename == __file__ or "site-packages" in filename:
        return False
    return Path(filename).is_relative_to(Path.cwd())


def _describe(error: BaseException) -> str:
    """Name the error, and the last line of the user's own code that led to it."""
    description = f"{type(error).__name__}: {error}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if _is_users_code(frame.filename):
            return f"{description} ({Path(frame.filename).name}, line {frame.lineno})"
    return description


class _Function:
    """The user's function, with the parameters that every call gets."""

    def __init__(self, params: dict[str, Any]) -> None:
        self._params = params
        # All cases share one loop, since async clients are bound to theirs.
        self._runner = asyncio.Runner()

    def load(self, name: str) -> None:
        self._function = _load(name, self._params)

    def call(self, case: dict[str, Any]) -> Any:
        history = {}
        if case["history"] or "history" in inspect.signature(self._function).parameters:
            history["history"] = case["history"]
        result = self._function(case["prompt"], **history, **self._params)
        if inspect.isawaitable(result) or inspect.isasyncgen(result):
            return self._runner.run(_awaited(result))
        return result


def main(name: str) -> None:
    # The function may print and read as it likes, so the conversation leaves the standard streams.
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def answer(work: Callable[[Any], Any], argument: Any) -> None:
        try:
            reply = json.dumps({"result": work(argument)}, default=_plain)
        except Exception as error:
            reply = json.dumps({"error": _describe(error)})
        replies.write(reply.encode() + b"\n")
        replies.flush()

    function = _Function(params=json.loads(requests.readline()))
    answer(function.load, name)
    for line in requests:
        answer(function.call, json.loads(line))


if __name__ == "__main__":
    main(sys.argv[1])
