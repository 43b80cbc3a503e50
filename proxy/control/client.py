"""Sends calls to the control API of a running proxy, from a command or from an event loop."""

import json
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

from ...traffic.errors import CheckFailed, InputError, RagsnapError
from .calls import ControlCall

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")

_TIMEOUT_SECONDS = 300  # A switch may have to open a large snapshot.


class ControlClient:
    """For example, `ControlClient(url, token).send(calls.receipt("default"))` gives a `Receipt`.

    A refusal with status 409 raises `CheckFailed`, and any other raises `InputError`.
    """

    def __init__(self, url: str, token: str | None) -> None:
        self.url = url
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._has_answered = False

    def send(self, call: ControlCall[T], seconds: float = _TIMEOUT_SECONDS) -> T:
        """Send a call with the standard library, which is much quicker to import than aiohttp."""
        body = None if call.body is None else json.dumps(call.body)
        try:
            parts = urlsplit(self.url)
            connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
            with closing(connect(parts.netloc, timeout=seconds)) as connection:
                connection.request(call.method, call.path, body, self._headers)
                reply = connection.getresponse()
                content = reply.read()
        except TimeoutError:
            message = f"The proxy at {self.url} did not answer in time. Is it suspended?"
            raise CheckFailed(message) from None
        except OSError:
            raise self._no_answer() from None
        except (HTTPException, ValueError):
            raise self._not_a_proxy() from None
        return self._read(call, reply.status, content)

    async def send_on(self, session: "aiohttp.ClientSession", call: ControlCall[T]) -> T:
        """Send a call on a session's kept connections. An evaluation makes two for each case."""
        import aiohttp

        try:
            async with session.request(
                call.method, self.url + call.path, json=call.body, headers=self._headers
            ) as reply:
                content = await reply.read()
        except (aiohttp.ClientResponseError, ValueError):
            raise self._not_a_proxy() from None
        except (aiohttp.ClientError, OSError):
            raise self._no_answer() from None
        return self._read(call, reply.status, content)

    def _read(self, call: ControlCall[T], status: int, content: bytes) -> T:
        try:
            data = json.loads(content)
            if status != HTTPStatus.OK:
                raise _refusal(status, data["error"])
            result = call.read(data)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise self._not_a_proxy() from None
        self._has_answered = True
        return result

    def _no_answer(self) -> RagsnapError:
        if self._has_answered:
            return CheckFailed(f"The proxy at {self.url} stopped answering. Is it still running?")
        return InputError(
            f"No proxy is running at {self.url}. "
            "Start one with `ragsnap serve`, or name it with --proxy."
        )

    def _not_a_proxy(self) -> RagsnapError:
        if self._has_answered:
            return self._no_answer()  # A gateway in front of it may be answering in its place.
        return InputError(f"{self.url} is not a ragsnap proxy. Name the proxy with --proxy.")


def _refusal(status: int, error: str) -> RagsnapError:
    message = error.removeprefix("ragsnap: ")
    # Only a message with that prefix starts in lower case. Another may start with a path.
    sentence = message if message == error else message[:1].upper() + message[1:]
    return CheckFailed(sentence) if status == HTTPStatus.CONFLICT else InputError(sentence)
