"""A target as data: in a target file, in an experiment's version, and in a report."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PrivateAttr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ...traffic.credentials.names import Names
from ...traffic.credentials.public import public_text, public_value, public_words, secret_values
from ...traffic.rules import JsonPath, Model
from ...traffic.upstream import checked_url, unaddressed
from .callables import CallingThread
from .template import VARIABLE, is_only_places

QueryMode = Literal["local", "global", "hybrid", "naive", "mix"]
DEFAULT_URL = "http://localhost:9622"
_KINDS = ("lightrag", "http", "command", "function")
_Count = Annotated[int, Field(ge=1, le=1000)]


def _url_template(url: str) -> str:
    parts = urlsplit(url)
    checked_url(f"{parts.scheme}://{parts.netloc}" if parts.netloc else url)
    return url


def _function_name(name: str) -> str:
    if not re.fullmatch(r".+:[\w.]+", name):
        raise ValueError(f"'{name}' is not of the form module:function")
    return name


def _argv(value: object) -> object:
    if isinstance(value, str):
        # On Windows a backslash is part of a path, and no escape.
        return shlex.split(value.replace("\\", "\\\\") if os.name == "nt" else value)
    return value


Argv = Annotated[tuple[str, ...], BeforeValidator(_argv), Field(min_length=1)]


def _lower_case(value: object) -> str:
    return str(value).strip().lower()


def _route(value: object) -> str:
    return _lower_case(value).strip("/")


def _count_or_server(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Give one complaint, where each side of the union would give its own."""
    try:
        return validate(_lower_case(value) if isinstance(value, str) else value)
    except ValidationError:
        raise ValueError("expected a whole number from 1 to 1000, or 'server'") from None


def _server_as_unset(value: object) -> object:
    return None if _lower_case(value) == "server" else value


def _url_as_settings(value: object) -> object:
    return {"url": value} if isinstance(value, str) else value


def _refuse_misspelt_setting(name: str) -> None:
    """LightRAG ignores a field that it does not know, so a slip would make two versions equal."""
    if name in LightRagSpec.model_fields:
        return
    nearest = get_close_matches(name.lower(), LightRagSpec.model_fields, n=1, cutoff=0.85)
    if nearest:
        raise ValueError(f"LightRAG has no parameter '{name}'. Did you mean '{nearest[0]}'?")


def public_url(url: str) -> str:
    """Return the URL without a proxy's access key, and without credentials in the query."""
    url, _ = Names(unaddressed(None).credentials).without_credentials(url)
    return re.sub(r"^(https?://[^/]+)/~[^/]*", r"\1", url)


def _public_template(template: Any, known: Sequence[str], name: str = "") -> Any:
    """Hide the credentials in a JSON value, and keep the places that are filled later."""
    if isinstance(template, dict):
        return {key: _public_template(item, known, key) for key, item in template.items()}
    if isinstance(template, list):
        return [_public_template(item, known, name) for item in template]
    if not isinstance(template, str) or is_only_places(template):
        return template
    return public_text(public_value({name: template})[name], known)


class LightRagSpec(Model):
    url: Annotated[str, AfterValidator(checked_url)] | None = None
    query_mode: Annotated[QueryMode, BeforeValidator(_lower_case)] = "hybrid"
    # With `server`, the request leaves the limit to the server's own setting.
    top_k: Annotated[_Count | Literal["server"], WrapValidator(_count_or_server)] = 10
    chunk_top_k: Annotated[_Count | None, BeforeValidator(_server_as_unset)] = None
    documents: Literal["all", "chunks"] = "chunks"
    endpoint: Annotated[Literal["query/data", "query"], BeforeValidator(_route)] = "query/data"
    api_key_env: str = "RAGCHECKER_LIGHTRAG_API_KEY"


class HttpSpec(Model):
    url: Annotated[str, AfterValidator(_url_template)]
    method: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    body: JsonValue = None
    documents: JsonPath | None = None
    text: JsonPath | None = None
    answer: JsonPath | None = None

    @model_validator(mode="after")
    def _gives_something(self) -> Self:
        if self.documents is None and (self.answer is None or self.text is not None):
            raise ValueError("`documents` is missing. Give a JSONPath such as $.results[*].url")
        return self


class TargetSpec(Model):
    lightrag: Annotated[LightRagSpec | None, BeforeValidator(_url_as_settings)] = None
    http: HttpSpec | None = None
    command: Argv | None = None
    function: Annotated[str, AfterValidator(_function_name)] | None = None
    params: dict[str, JsonValue] = Field(default_factory=dict)
    # A long-running service that gets its own sources through the proxy's default run.
    watch_proxy: bool = False
    _index: str | None = PrivateAttr(None)  # found at run time, so no file may state it
    _callable: tuple[Callable[..., Any], CallingThread] | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        if self.lightrag is not None:
            for name in self.params:
                _refuse_misspelt_setting(name)
            self.lightrag_settings()  # raises if a parameter gives a setting a wrong value
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind) is not None)

    @property
    def url(self) -> str | None:
        if self.lightrag is not None:
            return self.lightrag.url or DEFAULT_URL
        return self.http.url if self.http else None

    @property
    def is_recorded(self) -> bool:
        """Tell whether the proxy sees the target's own answers, and not those of its sources."""
        return self.url is not None and not self.watch_proxy

    @property
    def index_place(self) -> tuple[str, ...] | None:
        """Tell one LightRAG index from another, or return None if the target is no LightRAG."""
        if self.http is None:
            return (self.url,) if self.url else None
        if not self.http.url.endswith("/query/data"):
            return None
        return self.http.url, json.dumps(self.http.headers)  # A header may name a workspace.

    @property
    def index(self) -> str | None:
        """The fingerprint of the index that it is being asked on, if that is known."""
        return self._index

    def on_index(self, fingerprint: str | None) -> Self:
        copy = self.model_copy()
        copy._index = fingerprint
        return copy

    @property
    def in_process(self) -> tuple[Callable[..., Any], CallingThread] | None:
        """The object that `function` names, if Python handed it over, and where it is called."""
        return self._callable

    def calling(self, function: Callable[..., Any], thread: CallingThread) -> Self:
        copy = self.model_copy()
        copy._callable = function, thread
        return copy

    def lightrag_settings(self) -> LightRagSpec | None:
        """Return LightRAG's settings, each overridden by the parameter of the same name."""
        if self.lightrag is None:
            return None
        settings = self.lightrag.model_dump()
        for name, value in self.params.items():
            setting = "query_mode" if name == "mode" else name
            if setting in LightRagSpec.model_fields and setting != "url":
                settings[setting] = value
        return LightRagSpec.model_validate(settings)

    def counting(self, documents: str) -> Self:
        """Choose which of LightRAG's files count, unless the target says so itself."""
        if self.lightrag is None or "documents" in self.lightrag.model_fields_set:
            return self
        lightrag = self.lightrag.model_copy(update={"documents": documents})
        return self.model_copy(update={"lightrag": lightrag})

    def key_variables(self) -> list[str]:
        """Name the variables that the spec takes keys from."""
        if self.http is not None:
            return VARIABLE.findall(" ".join(self.http.headers.values()))
        lightrag = self.lightrag_settings()
        return [lightrag.api_key_env] if lightrag else []

    def secrets(self, variables: Mapping[str, str]) -> list[str]:
        """Return the credentials that the spec holds, or takes from these variables."""
        flags = [{flag.lstrip("-"): value} for flag, value in pairwise(self.command or ())]
        held: list[object] = [self.params, flags]
        named = []
        if self.http is not None:
            held += [self.http.headers, self.http.body]
            for header, value in self.http.headers.items():
                held += [{header: variables.get(name)} for name in VARIABLE.findall(value)]
        if lightrag := self.lightrag_settings():
            named.append(variables.get(lightrag.api_key_env, ""))
        return [*named, *(each for each in secret_values(held) if not is_only_places(each))]

    def public(self, known: Sequence[str] = ()) -> dict[str, Any]:
        """Return the spec without recognised credentials, since people pass reports on."""
        known = [*known, *self.secrets({})]
        data = self.model_dump(mode="json", exclude_none=True, include=set(TargetSpec.model_fields))
        data["params"] = _public_template(data["params"], known)
        if self.url is not None:
            data[self.kind]["url"] = public_text(public_url(self.url), known)
        if self.command is not None:
            data["command"] = public_words(self.command, known)
        if self.http is not None:
            for part in data["http"].keys() & {"headers", "body"}:
                data["http"][part] = _public_template(data["http"][part], known)
        return data

    def __str__(self) -> str:
        if self.url is None:
            return self.function or shlex.join(self.command or ())
        url = public_url(self.url)
        return f"LightRAG at {url}" if self.kind == "lightrag" else url


@dataclass(frozen=True, slots=True)
class Version:
    """A target as it takes part in an evaluation."""

    label: str | None
    target: TargetSpec
    folder: Path = Path()
    # These are shown among its parameters, and are not passed to it.
    notes: Mapping[str, str] = field(default_factory=dict)
    # This is where it is reached on the evaluation's own proxy.
    proxy_path: str | None = None
    # It has a state of its own of each of these upstreams.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # This is a hash of the set-up that makes the state which it runs on.
    setup: str | None = None

    @property
    def id(self) -> str:
        """Tells this version from the others in a snapshot: by its label, or else by what runs."""
        target = self.target
        name = self.label or [target.kind, target.function, target.command, target.params]
        return sha256(json.dumps(name, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def own_upstreams(self) -> list[str]:
        names = list(self.aliases.values())
        if first_segment := re.match(r"/([\w-]+)", self.proxy_path or ""):
            names.append(first_segment[1])
        return names

    def secrets(self, variables: Mapping[str, str]) -> list[str]:
        """Return every credential that it was given, and so could repeat in a message."""
        given = secret_values([variables, dict(self.notes)])
        return [*given, *self.target.secrets(variables)]

    def tests(self, upstream: str) -> bool:
        """Tell whether this upstream's answers are what is evaluated, and not a source."""
        if upstream in self.aliases.values():
            return True
        return self.target.kind == "lightrag" and self.target.is_recorded
