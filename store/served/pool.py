"""Shares the snapshots that a proxy has open between its runs."""

import asyncio
from pathlib import Path

from ...traffic.errors import InputError
from ..writer import create
from .snapshot import ServedSnapshot


class Pool:
    """Keeps a snapshot open while a run uses it, and locked while a run records into it."""

    def __init__(self) -> None:
        self._open: dict[tuple[int, int], ServedSnapshot] = {}
        # For each run that uses a snapshot, this holds whether the run records.
        self._users: dict[ServedSnapshot, list[bool]] = {}
        self._changing = asyncio.Lock()

    async def borrow(self, path: Path, *, record: bool) -> ServedSnapshot:
        async with self._changing:
            if record and not path.exists():
                try:
                    await asyncio.to_thread(create, path)
                except InputError:
                    if not path.exists():  # or else another process was quicker
                        raise
            try:
                stat = path.stat()
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from None
            # By inode: after a `git pull`, the same name is another file.
            file = stat.st_dev, stat.st_ino
            if file not in self._open:
                self._open[file] = await ServedSnapshot.open(path)
            snapshot = self._open[file]
            users = self._users.setdefault(snapshot, [])
            try:
                if record:
                    await snapshot.start_recording()
                users.append(record)
            finally:
                await self._tidy(snapshot)
            return snapshot

    async def give_back(self, snapshot: ServedSnapshot, *, record: bool) -> None:
        async with self._changing:
            self._users[snapshot].remove(record)
            await self._tidy(snapshot)

    async def _tidy(self, snapshot: ServedSnapshot) -> None:
        if not any(self._users[snapshot]):
            await snapshot.stop_recording()
        if not self._users[snapshot]:
            del self._users[snapshot]
            self._open = {
                file: other for file, other in self._open.items() if other is not snapshot
            }
            await snapshot.close()
