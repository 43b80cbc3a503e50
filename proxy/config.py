"""ragsnap.yaml, the RAGSNAP_* variables and the flags, merged and checked."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from ..store.folder import Folder
from ..traffic.errors import InputError, suggestion
from ..traffic.messages import UPSTREAM_NAME
from ..traffic.rules import Model, Several
from ..traffic.upstream import StoredUpstream, Upstream, completed, rules_for
from ..traffic.urls import DEFAULT_LISTEN, split_address
from .variables import variables
from .yamlfile import YamlDocument, complaint, load_one

Mode = Literal["replay", "record", "live"]
CONFIG_FILE = Path("ragsnap.yaml")

_FROM_VARIABLES = (
    "listen",
    "snapshots",
    "snapshot",
    "mode",
    "access_key",
    "ca_file",
    "outgoing_proxy",
)


def _upstream_name(name: str) -> str:
    if not UPSTREAM_NAME.fullmatch(name):
        raise ValueError(
            "an upstream's name starts with a letter and holds only A-Z, digits, '-' and '_'"
        )
    return name


def _listen(listen: str) -> str:
    try:
        split_address(listen)
    except InputError as error:
        raise ValueError(error) from None
    return listen


def _host_pattern(host: str) -> str:
    if "/" in host:
        raise ValueError(f"'{host}' is not a host such as localhost:6333 or *.example.org")
    return host.lower()


def _proxy_url(url: str) -> str:
    if not re.fullmatch(r"http://([^/]*@)?[^/@]+/?", url):
        raise ValueError("expected a URL such as http://proxy.example:3128")
    return url


def _access_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]+", key):
        raise ValueError("it goes into URLs, so use only A-Z, digits, '.', '-' and '_'")
    return key


class Config(Model):
    listen: Annotated[str, AfterValidator(_listen)] = DEFAULT_LISTEN
    snapshots: Path = Path("snapshots")
    snapshot: str | None = None
    mode: Mode = "replay"
    access_key: Annotated[str, AfterValidator(_access_key)] | None = None
    allow_hosts: Several[Annotated[str, AfterValidator(_host_pattern)]] = ()
    ca_file: Path | None = None
    outgoing_proxy: Annotated[str, AfterValidator(_proxy_url)] | None = None
    upstreams: Annotated[
        dict[
            Annotated[str, AfterValidator(_upstream_name)],
            Annotated[
                Upstream, BeforeValidator(lambda v: {"url": v} if isinstance(v, str) else v or {})
            ],
        ],
        BeforeValidator(lambda value: value or {}),
    ] = Field(default_factory=dict)

    @property
    def folder(self) -> Folder:
        return Folder(self.snapshots)

    def private(self) -> Self:
        """On free loopback ports, for a proxy that one command starts for itself."""
        upstreams = {
            n: u.model_copy(update={"port": None}) if u.port else u
            for n, u in self.upstreams.items()
        }
        for name, upstream in upstreams.items():
            if upstream.drops_prefixes:
                upstreams[name] = upstream.model_copy(update={"port": 0})
        return self.model_copy(
            update={"listen": "127.0.0.1:0", "access_key": None, "upstreams": upstreams}
        )

    def rules_for(self, stored: StoredUpstream) -> Upstream:
        return rules_for(stored, self.upstreams)

    def upstream(self, name: str) -> Upstream:
        if name not in self.upstreams:
            hint = (
                suggestion(name, self.upstreams)
                or f"Add it to {CONFIG_FILE}; `ragsnap init` writes one."
            )
            raise InputError(f"There is no upstream '{name}'. {hint}")
        return self.upstreams[name]


def load_config(
    path: Path | None = None, *, upstreams: Iterable[str] = (), **flags: str | None
) -> Config:
    """Flags beat variables, which beat the file. `upstreams` are `NAME=URL`."""
    found = variables()
    if path is None and "RAGSNAP_CONFIG" in found:
        path = Path(found["RAGSNAP_CONFIG"])
    if path is None:
        path = next(
            (file for file in (CONFIG_FILE, CONFIG_FILE.with_suffix(".yml")) if file.exists()), None
        )
    document = load_one(path) if path else YamlDocument(CONFIG_FILE, None, None)
    config = document.validated(Config)
    paths = {key: getattr(config, key) for key in ("snapshots", "ca_file")}
    config = config.model_copy(
        update={k: document.path.parent / v.expanduser() for k, v in paths.items() if v}
    )

    for key in _FROM_VARIABLES:
        variable = f"RAGSNAP_{key.upper()}"
        source, value = (
            (f"--{key}", flags[key]) if flags.get(key) else (variable, found.get(variable))
        )
        if value is not None:
            config = config.model_copy(update={key: getattr(_checked({key: value}, source), key)})

    own = dict(config.upstreams)
    given = [
        ("RAGSNAP_UPSTREAMS", pair)
        for pair in found.get("RAGSNAP_UPSTREAMS", "").replace(",", " ").split()
    ]
    for source, pair in [*given, *(("--upstream", pair) for pair in upstreams)]:
        name, equals, url = pair.partition("=")
        if not equals:
            raise InputError(f"{source} takes NAME=URL, as in lightrag=http://localhost:9621.")
        added = _checked({"upstreams": {name: url}}, source).upstreams[name]
        own[name] = own[name].model_copy(update={"url": added.url}) if name in own else added

    complete = {name: completed(name, upstream) for name, upstream in own.items()}
    for name, upstream in complete.items():
        if upstream.url is None:
            raise document.error(("upstreams", name), f"upstream '{name}' needs a `url`.")
    return config.model_copy(update={"upstreams": complete})


def _checked(values: dict[str, Any], source: str) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{source}: {complaint(error, Config)[1].split(': ', 1)[-1]}") from None
