"""Any HTTP service: a request template, and a JSONPath to the documents."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import aiohttp

from ...traffic import jsonpath
from ...traffic.credentials.names import header_secrets
from ...traffic.credentials.values import Secrets
from ...traffic.errors import InputError
from ...traffic.messages import gist
from ..cases import Case
from .base import CaseError, Retrieved, Surroundings, Target, document_names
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
        raise HttpError(reply.status, gist(secrets.scrub(body), 400))
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise CaseError(f"the answer is not JSON: {gist(secrets.scrub(body))}") from None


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
        # An unset key stays empty, since replay needs none.
        self._headers = {
            name: VARIABLE.sub(lambda found: around.secrets.get(found[1], ""), value)
            for name, value in spec.headers.items()
        }

    async def retrieve(self, case: Case) -> Retrieved:
        if case.history and "history" not in self._places:
            raise CaseError('the case has a history, and the request has no "{history}"')
        spec = self._spec
        values = {**self._params, "prompt": case.prompt, "id": case.id, "history": case.turns}
        url = fill_text(self._around.url or spec.url, values, lambda text: quote(text, safe=""))
        method = spec.method or ("GET" if spec.body is None else "POST")
        answer = await ask(
            self._around, method, url, self._headers, json=fill_json(spec.body, values)
        )
        found = jsonpath.find(spec.documents, answer)
        if not found and not jsonpath.ends_in_empty_list(spec.documents, answer):
            # An error inside a 200, or a wrong path, must not pass as "nothing was retrieved".
            excerpt = gist(json.dumps(answer).encode(), 200)
            raise CaseError(f"{spec.documents} finds nothing in the answer {excerpt}")
        if len(found) == 1 and isinstance(found[0], list):
            # The path names the list itself, and not its items.
            return Retrieved(document_names(found[0]))
        return Retrieved(document_names(found))
