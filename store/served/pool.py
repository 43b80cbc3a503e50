"""Shares the snapshots that a proxy has open between its runs."""

import asyncio
from pathlib import Path

from ...traffic.errors import InputError
from ..writer import create
from .snapshot import ServedSnapshot
from .watch import Replaced


def _inode(path: Path) -> tuple[int, int]:
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    return stat.st_dev, stat.st_ino


class Pool:
    """Keeps a snapshot open while a run uses it, and locked while a run records into it."""

    def __init__(self) -> None:
        self._open: dict[tuple[int, int], ServedSnapshot] = {}
        # For each run that uses a snapshot, this holds whether the run records.
        self._users: dict[ServedSnapshot, list[bool]] = {}
        self._changing = asyncio.Lock()

    async def borrow(self, path: Path, *, record: bool) -> ServedSnapshot:
        async with self._changing:
            await self._drop_replaced(path)
            if record and not path.exists():
                try:
                    await asyncio.to_thread(create, path)
                except InputError:
                    if not path.exists():  # or else another process was quicker
                        raise
            # By inode, since one file may have several names.
            file = _inode(path)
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

    async def _drop_replaced(self, path: Path) -> None:
        """Stop sharing files that were replaced, and free their locks for what is there now."""
        inode = _inode(path) if path.exists() else None
        for file, snapshot in list(self._open.items()):
            if file != inode and snapshot.path.resolve() != path.resolve():
                continue
            try:
                await snapshot.check()
            except Replaced:
                del self._open[file]
                await snapshot.stop_recording()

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
