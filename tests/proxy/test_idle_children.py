"""An experiment has a process for each version, so watching one that is idle must cost little."""

import socket
import subprocess
import sys

import psutil
import pytest

from ragsnap.proxy.bypass import ConnectionWatch
from ragsnap.proxy.receipt import Bypasses

CHILD = """
import socket
print(flush=True)
held = socket.create_connection(("127.0.0.1", int(input())))
print(flush=True)
input()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reads the whole machine's table")
async def test_the_table_of_connections_is_read_only_once_a_child_has_one(monkeypatch):
    reads, real = [], psutil.Process.net_connections

    def counted(process, kind):
        reads.append(process.pid)
        return real(process, kind)

    monkeypatch.setattr(psutil.Process, "net_connections", counted)
    watch, found = ConnectionWatch(()), Bypasses()
    ours, theirs = socket.socketpair()
    with (
        theirs,
        socket.create_server(("127.0.0.1", 0)) as server,
        subprocess.Popen([sys.executable, "-uSc", CHILD], stdin=theirs, stdout=theirs) as child,
        ours,
        watch.following(child.pid, found),
    ):
        ours.recv(1)
        await watch.look(afresh=True)
        assert reads == []

        ours.sendall(b"%d\n" % server.getsockname()[1])
        ours.recv(1)
        await watch.look()
        assert [each.port for each in found.strays] == [server.getsockname()[1]]
        ours.sendall(b"\n")
