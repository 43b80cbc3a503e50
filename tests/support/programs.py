"""Real servers that the integration tests start."""

import socket
import subprocess
import threading
from contextlib import contextmanager, suppress

from .rig import eventually


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True


@contextmanager
def running(command, port, log):
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent) as process,
    ):
        try:
            eventually(lambda: listens(port) or process.poll() is not None, 90)
            assert process.poll() is None, log.read_text(encoding="utf-8")[-3000:]
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(3)
            process.kill()


def breaking_after(size, port):
    """A `scripted` relay to a port. A connection breaks once `size` bytes have passed one way."""

    def pump(source, target):
        passed = 0
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and (passed := passed + len(data)) < size:
                target.sendall(data)
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def relay(client):
        with socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=pump, args=(server, client), daemon=True).start()
            pump(client, server)

    return relay
