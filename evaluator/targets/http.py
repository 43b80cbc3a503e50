"""Any HTTP service: a request template, and JSONPaths to the documents, text and answer."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import aiohttp

from ...traffic import jsonpath
from ...traffic.causes import cause
from ...traffic.credentials.names import header_secrets
from ...traffic.credentials.values import Secrets
from ...traffic.errors import InputError
from ...traffic.messages import gist
from ..cases.load import Case
from .base import CaseError, Retrieved, Surroundings, Target
from .results import passages, read_result
from .spec import HttpSpec
from .template import VARIABLE, fill_json, fill_text, places


class HttpError(CaseError):
    """The service answered with a status that is not a success."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"HTTP {status}: {said}")
        self.status = status
        self.said = said


async def ask(
    around: Surroundings, method: str, url: str, headers: Mapping[str, str], **content: Any
) -> Any:
    """Send a request, and return the JSON of its answer if that is a success."""
    try:
        # A redirect is not followed: it could carry the key, or a replay, to another host.
        async with around.session.request(
            method, url, headers={**around.headers, **headers}, allow_redirects=False, **content
        ) as reply:
            body = await reply.read()
    except (aiohttp.ClientError, OSError, ValueError) as error:
        origin = "/".join(url.split("/")[:3])
        raise CaseError(
            f"no answer from {origin} ({type(error).__name__}). Is it running?"
        ) from None
    if "X-Ragsnap" in reply.headers:
        around.outcomes.append(reply.headers["X-Ragsnap"])
    secrets = Secrets(
        secret for name, value in headers.items() for secret in header_secrets(name.lower(), value)
    )
    if reply.status >= 300:
        raise HttpError(reply.status, cause(secrets.scrub(body), 400))
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise CaseError(f"the answer is not JSON: {cause(secrets.scrub(body))}") from None


def filled_headers(spec: HttpSpec, secrets: Mapping[str, str]) -> dict[str, str]:
    """An unset key stays empty, since replay needs none."""
    return {
        name: VARIABLE.sub(lambda found: secrets.get(found[1], ""), value)
        for name, value in spec.headers.items()
    }


class HttpTarget(Target):
    def __init__(self, spec: HttpSpec, params: Mapping[str, Any], around: Surroundings) -> None:
        self._spec = spec
        self._params = params
        self._around = around
        self._places = places([spec.url, spec.body])
        if "prompt" not in self._places:
            raise InputError(
                'The HTTP target never sends the prompt. Put "{prompt}" in its `url` or `body`.'
            )
        if unused := sorted(params.keys() - self._places):
            raise InputError(
                "The HTTP target does not use its parameter. "
                f'Put "{{{unused[0]}}}" in `url` or `body`.'
            )
        self._headers = filled_headers(spec, around.secrets)

    async def retrieve(self, case: Case) -> Retrieved:
        if case.history and "history" not in self._places:
            raise CaseError('the case has a history, and the request has no "{history}"')
        spec = self._spec
        values = {**self._params, "prompt": case.prompt, "id": case.id, "history": case.turns}
        url = fill_text(self._around.url or spec.url, values, lambda text: quote(text, safe=""))
        method = spec.method or ("GET" if spec.body is None else "POST")
        reply = await ask(
            self._around, method, url, self._headers, json=fill_json(spec.body, values)
        )
        return _read_reply(spec, reply)


def _read_reply(spec: HttpSpec, reply: Any) -> Retrieved:
    documents = None
    if spec.documents is not None:
        documents = _items(spec.documents, reply)
        if not documents and not _is_empty_list(spec.documents, reply):
            # An error inside a 200, or a wrong path, must not pass as "nothing was retrieved".
            raise _nothing_at(spec.documents, reply)
    answer = None
    if spec.answer is not None:
        found = jsonpath.find(spec.answer, reply)
        if len(found) > 1:
            raise CaseError(f"{spec.answer} finds {len(found)} answers. Make it name one")
        answer = found[0] if found else None
        if answer is None and documents is None:
            raise _nothing_at(spec.answer, reply)
    retrieved = read_result({"documents": documents, "answer": answer})
    if spec.text is None:
        return retrieved
    texts = jsonpath.find(spec.text, reply)
    if len(texts) != len(retrieved.documents):
        texts = _items(spec.text, reply)
    # Where the counts differ, the text still counts, but whose it is cannot be told.
    names = retrieved.documents if len(texts) == len(retrieved.documents) else [""] * len(texts)
    return replace(retrieved, passages=passages(names, texts))


def _items(path: str, reply: Any) -> list[Any]:
    """Return the items of a list, whether the path names them or the list itself."""
    found = jsonpath.find(path, reply)
    return found[0] if len(found) == 1 and isinstance(found[0], list) else found


def _is_empty_list(path: str, reply: Any) -> bool:
    return jsonpath.find(path, reply) == [[]] or jsonpath.ends_in_empty_list(path, reply)


def _nothing_at(path: str, reply: Any) -> CaseError:
    return CaseError(f"{path} finds nothing in the answer {gist(json.dumps(reply).encode(), 200)}")
