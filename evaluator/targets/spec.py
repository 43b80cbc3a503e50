"""A target as data: in a target file, in an experiment's version, and in a report."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from ...traffic.credentials import PLACEHOLDER, without_credentials
from ...traffic.rules import JsonPath, Model, globs
from ...traffic.upstream import checked_url, unaddressed
from .template import VARIABLE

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


def public_url(url: str) -> str:
    """Without a proxy's access key, and without credentials in the query."""
    url, _ = without_credentials(url, unaddressed(None).credentials.query)
    return re.sub(r"^(https?://[^/]+)/~[^/]*", r"\1", url)


class LightRagSpec(Model):
    url: Annotated[str, AfterValidator(checked_url)] | None = None
    query_mode: Annotated[QueryMode, BeforeValidator(lambda mode: str(mode).strip().lower())] = (
        "hybrid"
    )
    top_k: _Count = 10
    chunk_top_k: _Count | None = None
    documents: Literal["all", "chunks"] = "all"
    api_key_env: str = "RAGCHECKER_LIGHTRAG_API_KEY"


class HttpSpec(Model):
    url: Annotated[str, AfterValidator(_url_template)]
    method: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    body: JsonValue = None
    documents: JsonPath


class TargetSpec(Model):
    lightrag: Annotated[
        LightRagSpec | None, BeforeValidator(lambda v: {"url": v} if isinstance(v, str) else v)
    ] = None
    http: HttpSpec | None = None
    command: Argv | None = None
    function: Annotated[str, AfterValidator(_function_name)] | None = None
    params: dict[str, JsonValue] = Field(default_factory=dict)
    # A long-running service that gets its own sources through the proxy's default run.
    watch_proxy: bool = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_KINDS)}")
        for name in self.params.keys() - LightRagSpec.model_fields.keys() if self.lightrag else ():
            # LightRAG ignores a field that it does not know, so a slip would make two versions equal.
            if nearest := get_close_matches(
                name.lower(), LightRagSpec.model_fields, n=1, cutoff=0.85
            ):
                raise ValueError(
                    f"LightRAG has no parameter '{name}'. Did you mean '{nearest[0]}'?"
                )
        self.lightrag_settings()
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
        """Whether the target's own answers pass through the proxy, as opposed to those of its sources."""
        return self.url is not None and not self.watch_proxy

    def lightrag_settings(self) -> LightRagSpec | None:
        """With the parameters that are named like a setting in its place."""
        if self.lightrag is None:
            return None
        own = {
            "query_mode" if name == "mode" else name: value for name, value in self.params.items()
        }
        settings = {
            name: own[name] for name in own.keys() & LightRagSpec.model_fields.keys() - {"url"}
        }
        return LightRagSpec.model_validate(self.lightrag.model_dump() | settings)

    def public(self) -> dict[str, Any]:
        """For a report, which people pass on: without the credentials that can be recognised."""
        data = self.model_dump(mode="json", exclude_none=True, include=set(TargetSpec.model_fields))
        credentials = unaddressed(None).credentials
        if self.url is not None:
            data[self.kind]["url"] = public_url(self.url)
        for name, value in self.http.headers.items() if self.http else ():
            if globs(credentials.headers).match(name.lower()) and not VARIABLE.search(value):
                data["http"]["headers"][name] = PLACEHOLDER
        return data

    def __str__(self) -> str:
        if self.url is not None:
            return f"{'LightRAG at ' * (self.kind == 'lightrag')}{self.public()[self.kind]['url']}"
        return self.function or shlex.join(self.command or ())


@dataclass(frozen=True, slots=True)
class Version:
    """A target as it takes part in an evaluation."""

    label: str | None
    target: TargetSpec
    folder: Path = Path()
    notes: Mapping[str, str] = field(
        default_factory=dict
    )  # shown among its parameters, and not passed to it
    proxy_path: str | None = None  # where on the evaluation's own proxy it is reached
    aliases: Mapping[str, str] = field(
        default_factory=dict
    )  # upstreams of which it has a state of its own

    @property
    def own_upstreams(self) -> list[str]:
        return [*self.aliases.values(), *re.findall(r"^/([\w-]+)", self.proxy_path or "")]

    def tests(self, upstream: str) -> bool:
        """Whether this upstream's answers are what is evaluated, and not a source."""
        return upstream in self.aliases.values() or (
            self.target.kind == "lightrag" and self.target.is_recorded
        )
