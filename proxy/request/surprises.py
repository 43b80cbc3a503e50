"""Warns where a user may not expect `record` to answer from the snapshot."""

import logging

from ...store.snapshot import Stored
from ...traffic.rules import Route
from .call import Call

_log = logging.getLogger("ragsnap")
_MOST_WARNINGS = 20


class RecordingWarnings:
    def __init__(self) -> None:
        self._written_to: set[str] = set()
        self._retried: set[str] = set()

    def written_to(self, upstream: str) -> None:
        self._written_to.add(upstream)

    def served_while_recording(self, call: Call, route: Route, stored: Stored) -> None:
        name = call.service.name
        if name in self._written_to:
            self._written_to.remove(name)
            _warn(
                call,
                f"A write has passed through to '{name}', and {call.describe()} was still "
                "answered from the snapshot: `record` never refreshes. For fresh answers, record "
                "into a new snapshot.",
            )
        asks_a_model = route.sampled and call.service.upstream.model
        if asks_a_model and name not in self._retried and call.run.ledger.has_used(stored):
            self._retried.add(name)
            request = call.keyed.request
            _warn(
                call,
                f"The same request came again for the model '{name}', and got the same answer. "
                "If the pipeline retries to get another one, give that upstream "
                f"`routes: [{{path: '{request.path}', kind: sequence}}]`.",
            )


def _warn(call: Call, warning: str) -> None:
    warnings = call.run.ledger.warnings
    warnings.append(warning)
    del warnings[:-_MOST_WARNINGS]
    _log.warning("%s", warning)
