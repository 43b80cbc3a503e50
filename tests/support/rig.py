"""A real proxy on a real port, driven as a user's client and CLI drive it."""

import socket
import sqlite3
import time
from contextlib import closing
from dataclasses import asdict

import httpx

from ragsnap.proxy.config import Config
from ragsnap.proxy.control import calls
from ragsnap.proxy.control.client import ControlClient
from ragsnap.traffic.upstream import Upstream, completed
from support.second_reader import SecondReader


def config_of(folder, upstreams, **settings):
    complete = {
        name: completed(
            name, Upstream.model_validate({"url": rules} if isinstance(rules, str) else rules)
        )
        for name, rules in upstreams.items()
    }
    return Config(
        **{"listen": "127.0.0.1:0", "snapshots": folder, "upstreams": complete, **settings}
    )


class JsonControl(ControlClient):
    """The control client, with its results as the JSON that users see."""

    def switch(self, run, mode, snapshot=None, only=()):
        return self.send(calls.switch(run, mode, snapshot, only)).to_json()

    def status(self, run):
        return self.send(calls.receipt(run)).to_json()

    def problems(self, run):
        return [asdict(problem) for problem in self.send(calls.problems(run))]


class Rig:
    def __init__(self, proxy):
        self.proxy, self.url = proxy, proxy.url
        self.http = httpx.Client(base_url=proxy.url, timeout=30, verify=False, trust_env=False)
        self.get, self.post, self.request = self.http.get, self.http.post, self.http.request
        self.control = JsonControl(proxy.url, proxy.token)

    @property
    def file(self):
        return self.proxy.run.plan.snapshot

    def switch(self, mode, snapshot=None, only=(), run="default"):
        return self.control.switch(run, mode, snapshot, only)

    def status(self, run="default"):
        return self.control.status(run)

    def counts(self, run="default"):
        return {outcome: number for outcome, number in self.status(run)["counts"].items() if number}

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.proxy.port), timeout=10)

    def raw(self, *requests):
        """Send these on one connection, and return every byte that comes back."""
        with self.connect() as connection:
            for number, request in enumerate(requests, 1):
                close = "Connection: close\r\n" if number == len(requests) else ""
                line, _, more = request.partition("\n")
                more = more and more.replace("\n", "\r\n") + "\r\n"
                connection.sendall(
                    f"{line} HTTP/1.1\r\nHost: localhost\r\n{more}{close}\r\n".encode()
                )
            return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def outcome(reply):
    return reply.headers["x-ragsnap"]


def eventually(condition, seconds=20, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


def everything_in(path):
    """The file's bytes and every body in it, decompressed: where a secret could hide."""
    reader = SecondReader(path)
    return b"\n".join([path.read_bytes(), *map(reader.body, reader.bodies)])


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()
