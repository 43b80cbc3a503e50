"""Runs a function target in a process of its own. It imports nothing of ragsnap, so that it starts quickly.

The first line of its input holds the parameters, and each further line a case. Each gets one line of JSON back.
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
    return [item async for item in result] if isinstance(result, AsyncIterable) else await result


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


def _describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        f
        for f in frames
        if Path(f.filename).is_relative_to(Path.cwd()) and "site-packages" not in f.filename
    ]
    own = [frame for frame in own if frame.filename != __file__]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def main(name: str) -> None:
    # The function may print and read as it likes, so the conversation moves off the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    params = json.loads(requests.readline())
    runner = asyncio.Runner()  # one loop for all cases, since async clients are bound to theirs
    loaded: list[Callable[..., Any]] = []

    def call(case: dict[str, Any]) -> Any:
        wants_history = case["history"] or "history" in inspect.signature(loaded[0]).parameters
        result = loaded[0](
            case["prompt"], **({"history": case["history"]} if wants_history else {}), **params
        )
        return (
            runner.run(_awaited(result))
            if inspect.isawaitable(result) or inspect.isasyncgen(result)
            else result
        )

    def answer(work: Callable[..., Any], *arguments: Any) -> None:
        try:
            reply = json.dumps({"result": work(*arguments)}, default=_plain)
        except Exception as error:
            reply = json.dumps({"error": _describe(error)})
        replies.write(reply.encode() + b"\n")
        replies.flush()

    answer(lambda: loaded.append(_load(name, params)))
    for line in requests:
        answer(call, json.loads(line))


if __name__ == "__main__":
    main(sys.argv[1])
