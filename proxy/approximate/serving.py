"""Approximate answers for the proxy: in a thread, with the index built on first use."""

from weakref import WeakKeyDictionary

from ...store.served.snapshot import ServedSnapshot
from ...store.snapshot import Snapshot
from ...traffic.messages import Answer
from ..config import Config
from ..request.call import Call
from .answers import Approximation, Approximator


class Approximations:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._open: WeakKeyDictionary[ServedSnapshot, tuple[int, Approximator]] = WeakKeyDictionary()

    async def answer(self, call: Call) -> Answer | None:
        snapshot, request = call.run.snapshot, call.identity.request
        if snapshot is None:
            return None
        version = await snapshot.version()

        def work(file: Snapshot) -> Approximation | None:
            if snapshot not in self._open or self._open[snapshot][0] != version:
                self._open[snapshot] = version, Approximator(file, self._config)
            return self._open[snapshot][1].answer(request)

        found = await snapshot.scan(work)
        if found is None:
            return None
        if (source := await snapshot.find(found.source)) is not None:  # so that the receipt has its date
            call.run.receipt.used(call.service.name, found.source, source)
        return found.answer
