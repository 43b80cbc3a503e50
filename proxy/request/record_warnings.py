"""Warns where a user may not expect the open-ended run of `serve` to answer from the snapshot."""

import logging

from ...store.rows import Stored
from .call import Call
from .keeping import Slot

_log = logging.getLogger("ragsnap")
_MOST_WARNINGS = 20


class RecordWarnings:
    def __init__(self) -> None:
        self._written_to: set[str] = set()
        self._retried: set[str] = set()

    def written_to(self, call: Call) -> None:
        if call.run.plan.is_open_ended:
            self._written_to.add(call.service.name)

    def served(self, slot: Slot, stored: Stored) -> None:
        call, name = slot.call, slot.call.service.name
        if slot.counts or not call.run.plan.is_open_ended:
            return
        if name in self._written_to:
            self._written_to.remove(name)
            self.warn(
                call,
                f"A write has passed through to '{name}', and {call.describe()} was still "
                "answered from the snapshot: `serve` never refreshes. For fresh answers, use "
                "`ragsnap run`, give the route `kind: sequence`, or record into a new snapshot.",
            )
        asks_a_model = slot.role == "sample" and call.service.upstream.model
        if asks_a_model and name not in self._retried and call.run.ledger.has_used(stored):
            self._retried.add(name)
            self.warn(
                call,
                f"The same request came again for the model '{name}', and got the same answer. "
                "If the pipeline wants another one, use `ragsnap run`, or give that upstream "
                f"`routes: [{{path: '{call.keyed.request.path}', kind: sequence}}]`.",
            )

    def warn(self, call: Call, warning: str) -> None:
        warnings = call.run.ledger.warnings
        warnings.append(warning)
        del warnings[:-_MOST_WARNINGS]
        _log.warning("%s", warning)
