"""Finds what the judge has said before. This takes no proxy, no key and no model."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...proxy.config import Config, JudgeSettings
from ...store.reference import Reference
from ...store.rows import Stored
from ...store.snapshot import Snapshot
from ...store.verify import screen
from ...traffic.credentials.values import Known
from ...traffic.errors import InputError
from ...traffic.upstream import Service
from .chat import Question, Try, Unanswered, chat_request, failure, read_reply


@dataclass(frozen=True)
class Lacking:
    """A question with no good answer yet."""

    next_try: Try
    last: Unanswered | None = None


class _File:
    def __init__(self, file: Snapshot, config: Config, settings: JudgeSettings) -> None:
        name = settings.upstream
        self._file, self._settings = file, settings
        stored, secrets = file.upstreams().get(name), Known(config.secret_values())
        self._service = Service(name, config.upstream(name), stored, secrets)
        if self._service.rules_differ and stored and stored.preset:
            raise InputError(
                f"{file.path} holds a pipeline's calls to '{name}', and the judge needs a "
                "snapshot of its own. Name another in the config, under `judge.snapshot`."
            )

    def _stored(self, question: Question[Any], attempt: Try) -> Iterator[Stored]:
        upstream, model = self._settings.upstream, self._settings.model
        for greedy in (True, False):
            request = chat_request(upstream, model, question, attempt, greedy=greedy)
            yield from filter(None, map(self._file.find, self._service.identify(request, 0).keys))

    def find(self, question: Question[Any]) -> BaseModel | Lacking:
        """Go through the tries in their order. The first good answer counts, for ever."""
        lacking = Lacking(Try())
        while answers := list(self._stored(question, lacking.next_try)):
            for stored in answers:
                answer = stored.answer
                reply = (
                    failure(answer) if stored.provisional else read_reply(answer, question.reply)
                )
                if isinstance(reply, BaseModel):
                    return reply
            was_reply = any(not stored.provisional for stored in answers)
            attempt = lacking.next_try
            lacking = Lacking(Try(attempt.number + 1, attempt.bad_replies + was_reply), reply)
        return lacking


class Recorded:
    def __init__(self, files: list[_File], *, has_own: bool) -> None:
        self._files = files
        self._has_own = has_own  # whether the last file is the one that is recorded into

    def find(self, question: Question[Any]) -> BaseModel | Lacking:
        """Return the first good answer, or else what the judge's own snapshot lacks."""
        found: BaseModel | Lacking = Lacking(Try())
        for file in self._files:
            if isinstance(found := file.find(question), BaseModel):
                return found
        return found if self._has_own else Lacking(Try())


class JudgeSnapshots:
    """The judge's snapshot, and the exports of it that teammates have shared."""

    def __init__(self, config: Config, settings: JudgeSettings) -> None:
        self._config, self._settings = config, settings
        folder, reference = config.folder, Reference.parse(settings.snapshot)
        is_fixed = reference.is_url or bool(reference.pin)
        self.path = folder.find(settings.snapshot, may_be_new=not is_fixed)
        self._exports = [] if is_fixed or reference.is_path else folder.exports(settings.snapshot)
        self.is_read_only = is_fixed
        if self.path.exists():
            with Snapshot(self.path) as file:
                self.is_read_only |= file.sealed
        self._screened: set[Path] = set()

    @property
    def how_to_share(self) -> str:
        """Say how to do without the model, unless an export is here already."""
        if self._exports or Reference.parse(self._settings.snapshot).is_path:
            return ""
        return (
            " If a teammate has the judge's answers, no model or key is needed: put the file of "
            f"their `ragsnap snapshot export {self._settings.snapshot}` into this folder."
        )

    @contextmanager
    def opened(self) -> Iterator[Recorded]:
        """Exports come first, so that all who have them get the same grades."""
        with ExitStack() as stack:
            files = []
            for path in filter(Path.exists, [*self._exports, self.path]):
                file = stack.enter_context(Snapshot(path))
                if path not in self._screened:
                    screen(file)
                    self._screened.add(path)
                files.append(_File(file, self._config, self._settings))
            yield Recorded(files, has_own=self.path.exists())
