"""Targets that run as a child process: a command, and a Python function.

A function gets a process too. That gives it variables of its own, so that each case's traffic lands
in that case's run, and it can be stopped when its time is up.
"""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ...proxy.programs import kill_tree, resolved
from ...traffic import limits
from ...traffic.errors import InputError
from ...traffic.text import shorten
from ..cases.load import Case
from .base import CaseError, Retrieved, Surroundings, Target
from .results import NAME_FIELDS, TEXT_FIELDS, read_result
from .template import fill_text, param_variables

_PIPE = asyncio.subprocess.PIPE


class _Child:
    def __init__(self, process: asyncio.subprocess.Process, around: Surroundings) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process = process
        self.stdin = process.stdin
        self.stdout = process.stdout
        self._errors = b""
        self._watched = ExitStack()
        self._watched.enter_context(around.watched(process.pid))
        self._listening = asyncio.create_task(self._listen(process.stderr))

    @classmethod
    async def start(
        cls, argv: Sequence[str], around: Surroundings, environment: Mapping[str, str]
    ) -> "_Child":
        try:
            process = await asyncio.create_subprocess_exec(
                *resolved(argv, environment, around.folder),
                stdin=_PIPE,
                stdout=_PIPE,
                stderr=_PIPE,
                cwd=around.folder,
                env=environment,
                limit=limits.BODY_BYTES,
                start_new_session=os.name == "posix",
            )
        except (FileNotFoundError, PermissionError) as error:
            raise InputError(
                f"Cannot run '{argv[0]}': {error.strerror}. The command runs without a shell."
            ) from None
        except (OSError, ValueError) as error:
            raise CaseError(f"cannot run '{argv[0]}': {error}") from None
        return cls(process, around)

    async def _listen(self, stderr: asyncio.StreamReader) -> None:
        while piece := await stderr.read(1 << 16):
            self._errors = (self._errors + piece)[-2000:]

    async def send(self, data: bytes) -> None:
        with suppress(ConnectionError, RuntimeError):  # it need not read its input
            self.stdin.write(data)
            await self.stdin.drain()

    async def failure(self) -> str:
        """Wait for the process to end, and say why it did."""
        status = await self.process.wait()
        await asyncio.wait([self._listening], timeout=1)
        ending = f"it ended with status {status}"
        lines = self._errors.decode("utf-8", "replace").strip().splitlines()
        return f"{ending}: {shorten(lines[-1], 400)}" if lines else ending

    async def stop(self) -> None:
        """Kill the process, and whatever it has started."""
        self._watched.close()
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                if self.process.returncode is None:  # or its id may be another's by now
                    kill_tree(self.process.pid)
            else:
                os.killpg(self.process.pid, signal.SIGKILL)
        self.stdin.close()
        await asyncio.wait([self._listening, asyncio.ensure_future(self.process.wait())], timeout=5)


class CommandTarget(Target):
    def __init__(
        self, argv: Sequence[str], params: Mapping[str, Any], around: Surroundings
    ) -> None:
        self._argv = [fill_text(argument, params) for argument in argv]
        self._around = around
        self._environment = around.environment() | param_variables(params)

    async def retrieve(self, case: Case) -> Retrieved:
        about = {"RAGSNAP_CASE_ID": case.id, "RAGSNAP_HISTORY": json.dumps(case.turns)}
        child = await _Child.start(self._argv, self._around, self._environment | about)
        try:
            _, printed = await asyncio.gather(self._feed(child, case.prompt), self._read(child))
            if await child.process.wait() != 0:
                raise CaseError(f"the command failed: {await child.failure()}")
        finally:
            await child.stop()
        return read_result(_parse_output(printed))

    @staticmethod
    async def _feed(child: _Child, prompt: str) -> None:
        await child.send(prompt.encode())
        child.stdin.close()

    @staticmethod
    async def _read(child: _Child) -> bytes:
        try:
            await child.stdout.readexactly(limits.BODY_BYTES)
        except asyncio.IncompleteReadError as whole:
            return whole.partial
        raise CaseError(f"the command printed more than {limits.body_limit()}")


def _parse_output(printed: bytes) -> object:
    try:
        text = printed.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise CaseError("the command's output is not UTF-8") from None
    if text.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    lines = [line.strip() for line in text.split("\n")]
    for line in lines:
        # Read as a name, such a line would give scores that look right and are not.
        if line.startswith(('["', "['", "[{", '{"', "{'")) or line in ("[", "[]", "{"):
            raise CaseError(
                "print one document a line, or one JSON value and nothing else; "
                f"got {shorten(line, 80)}"
            )
    return lines


class FunctionTarget(Target):
    def __init__(self, name: str, params: Mapping[str, Any], around: Surroundings) -> None:
        self._name = name
        self._params = params
        self._around = around
        self._worker: _Child | None = None

    async def prepare(self) -> None:
        if self._worker is None:
            # -P, or this folder's http.py would hide the standard library's.
            argv = [sys.executable, "-P", str(Path(__file__).with_name("worker.py")), self._name]
            argv += [*NAME_FIELDS, *TEXT_FIELDS]
            self._worker = await _Child.start(argv, self._around, self._around.environment())
            try:
                await self._exchange(self._params)
            except CaseError as error:
                raise InputError(f"Cannot use the function {self._name}: {error}") from None

    async def retrieve(self, case: Case) -> Retrieved:
        result = await self._exchange({"prompt": case.prompt, "history": case.turns})
        return read_result(result)

    async def _exchange(self, message: object) -> object:
        worker = self._worker
        assert worker is not None
        try:
            await worker.send(json.dumps(message).encode() + b"\n")
            if not (line := await worker.stdout.readline()):
                raise CaseError(f"the function's process died: {await worker.failure()}")
        except BaseException:
            await self.close()
            raise
        reply = json.loads(line)
        if "error" in reply:
            raise CaseError(shorten(reply["error"], 600))
        return reply["result"]

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker is not None:
            await worker.stop()
