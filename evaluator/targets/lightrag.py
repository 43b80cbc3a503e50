"""LightRAG, through POST /query/data or, for its answer too, POST /query."""

import re
from collections.abc import Mapping
from typing import Any

from ...traffic.content import lightrag
from ..cases.load import Case
from .base import CaseError, Passage, Retrieved, Surroundings, Target
from .http import HttpError, ask
from .spec import DEFAULT_URL, LightRagSpec

_JWT = re.compile(r"eyJ[\w-]*\.[\w-]+\.[\w-]*")


class LightRagClient:
    """Sends the key in both ways that LightRAG knows, and keeps to the one that works.

    LightRAG wants an API key in X-API-Key and a login token as Bearer. The wrong way gets a 401.
    """

    def __init__(self, around: Surroundings, key: str | None) -> None:
        self._around = around
        key = (key or "").strip().removeprefix("Bearer ")
        self._ways = [{"X-API-Key": key}, {"Authorization": f"Bearer {key}"}] if key else [{}]
        if _JWT.fullmatch(key):
            self._ways.reverse()

    async def ask(self, method: str, path: str, **content: Any) -> Any:
        url = f"{self._around.url or DEFAULT_URL}{path}"
        for way in self._ways:
            try:
                answer = await ask(self._around, method, url, way, **content)
            except HttpError as error:
                if error.status not in (401, 403):
                    raise
                refusal = error
            else:
                self._ways = [way]
                return answer
        raise CaseError(
            f"{refusal} Set RAGCHECKER_LIGHTRAG_API_KEY to LightRAG's API key or a login token."
        )


class LightRagTarget(Target):
    def __init__(self, spec: LightRagSpec, params: Mapping[str, Any], around: Surroundings) -> None:
        self._spec = spec
        self._client = LightRagClient(around, around.secrets.get(spec.api_key_env))
        self._request = {
            name: value for name, value in params.items() if name not in LightRagSpec.model_fields
        }
        self._request["mode"] = spec.query_mode
        if spec.top_k != "server":
            self._request["top_k"] = spec.top_k
        if spec.chunk_top_k is not None:
            self._request["chunk_top_k"] = spec.chunk_top_k
        if spec.endpoint == "query":
            self._request |= {"include_references": True, "include_chunk_content": True}

    async def retrieve(self, case: Case) -> Retrieved:
        request = {"query": case.prompt, **self._request}
        if case.history:
            request["conversation_history"] = case.turns
        reply = await self._client.ask("POST", f"/{self._spec.endpoint}", json=request)
        with_answer = self._spec.endpoint == "query"
        try:
            data = lightrag.answered(reply) if with_answer else lightrag.retrieval(reply)
        except ValueError as error:
            raise CaseError(str(error)) from None
        chunks_only = self._spec.documents == "chunks" and not with_answer
        return Retrieved(
            documents=data.files(chunks_only=chunks_only),
            passages=tuple(Passage(file, text) for file, text in data.passages),
            answer=data.answer,
            chunk_documents=None if chunks_only or with_answer else data.files(chunks_only=True),
            all_documents=data.files() if chunks_only else None,
            entity_count=len(data.entities),
            relationship_count=len(data.relationships),
            chunk_count=len(data.chunks),
            high_level_keywords=data.high_level,
            low_level_keywords=data.low_level,
        )
