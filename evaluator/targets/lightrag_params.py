"""Refuses parameters that would change nothing. LightRAG ignores a field that it does not know."""

import logging
from collections.abc import Iterable, Mapping

from ...traffic.errors import InputError, suggestion
from .spec import LightRagSpec, TargetSpec
from .template import as_text

# The fields of LightRAG 1.5's QueryRequest, but for `query`, which is the case's prompt.
QUERY_FIELDS = frozenset({
    "chunk_top_k", "conversation_history", "disable_user_prompt_prefix", "enable_rerank",
    "hl_keywords", "include_chunk_content", "include_progress", "include_references",
    "ll_keywords", "max_entity_tokens", "max_relation_tokens", "max_total_tokens", "mode",
    "only_need_context", "only_need_prompt", "response_type", "stream", "top_k", "user_prompt",
})  # fmt: skip
_TAKEN = QUERY_FIELDS | LightRagSpec.model_fields.keys() - {"url"}

_log = logging.getLogger("ragsnap")


def check_params(names: Iterable[str]) -> None:
    for name in names:
        if name == "url":
            raise InputError(
                "`url` is no parameter. Give each server a version, with `url` under `lightrag`."
            )
        if name not in _TAKEN:
            raise InputError(
                f"LightRAG's query takes no parameter '{name}', so it would change nothing. "
                "For a setting of the server or its index, give an experiment's version a `setup` "
                f"with {{{name}}} in its line. {suggestion(name, sorted(_TAKEN))}"
            )


def check_notes(notes: Mapping[str, str], target: TargetSpec) -> None:
    """`--param` is never sent, so a note on the query must not pass for a change to it."""
    settings = target.lightrag_settings()
    if settings is None:
        return
    sent = target.params | settings.model_dump(include={"query_mode", "top_k", "chunk_top_k"})
    for name, noted in notes.items():
        if name not in QUERY_FIELDS - {"mode"} | {"query_mode"}:
            continue
        flag = f"--{name.replace('_', '-')}"
        how = flag if name in LightRagSpec.model_fields else "`params` in a target file"
        words = f"--param {name}={noted} is only a note, and is not sent. To set it, use {how}."
        if sent.get(name) in (None, "server"):
            _log.warning(words)  # It may tell of the server's own setting.
        elif as_text(sent[name]).lower() != noted.lower():
            raise InputError(f"{words} The query would have {name}={as_text(sent[name])}.")
