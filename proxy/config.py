"""ragsnap.yaml, the RAGSNAP_* variables and the flags, merged and checked."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from ..store.codec import StoredUpstream
from ..store.folder import Folder
from ..traffic.errors import InputError, suggestion
from ..traffic.messages import UPSTREAM_NAME
from ..traffic.rules import Model, Rules, Several, preset_names, with_preset
from .variables import DEFAULT_LISTEN, split_address, variables
from .yamlfile import YamlDocument, complaint, load_one

Mode = Literal["replay", "record", "live"]
CONFIG_FILE = Path("ragsnap.yaml")

_DURATION = re.compile(r"(\d+(?:\.\d+)?)?\s*(ms|s|m|min|h|d)?")
_UNITS = {None: 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_FROM_VARIABLES = ("listen", "snapshots", "snapshot", "mode", "access_key", "ca_file", "outgoing_proxy")


def seconds(value: object) -> float:
    match = _DURATION.fullmatch(str(value).strip())
    if not match or not any(match.groups()):
        raise ValueError(f"'{value}' is not a duration such as 30s, 5m, 2h or 1d")
    return float(match[1] or 1) * _UNITS[match[2]]


def _rate(value: object) -> object:
    if isinstance(value, list | tuple):
        return value
    calls, slash, period = str(value).partition("/")
    if not slash or not calls.strip().isdecimal() or int(calls) == 0:
        raise ValueError(f"'{value}' is not a rate such as 10/10s or 60/m")
    return int(calls), seconds(period)


def _price(value: object) -> object:
    if isinstance(value, list | tuple):
        return value
    match = re.fullmatch(r"([^\d-]*?)\s*(\d+(?:[.,]\d+)?(?:e-\d+)?)\s*(\D*)", str(value))
    if not match:
        raise ValueError(f"'{value}' is not a price such as 0.10 RUB")
    return float(match[2].replace(",", ".")), match[1] or match[3]


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("a base URL holds no credentials and no query: clients send their own")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
        raise ValueError(f"'{url}' is not a URL such as http://localhost:9621")
    return url.rstrip("/")


def _upstream_name(name: str) -> str:
    if not UPSTREAM_NAME.fullmatch(name):
        raise ValueError("an upstream's name starts with a letter and holds only A-Z, digits, '-' and '_'")
    return name


def _preset(name: str) -> str:
    if name not in (*preset_names(), "none"):
        raise ValueError(f"there is no preset '{name}'. {suggestion(name, preset_names())}")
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


Seconds = Annotated[float, BeforeValidator(seconds), Field(gt=0)]


class Upstream(Rules):
    url: Annotated[str, AfterValidator(checked_url)] | None = None
    preset: Annotated[str, AfterValidator(_preset)] | None = None
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    api_key_env: str | None = None
    api_key_header: Annotated[str, Field(pattern=r"^[\w-]+: .*\{key\}")] = "Authorization: Bearer {key}"
    price: Annotated[tuple[float, str], BeforeValidator(_price)] | None = None  # of one call, and its currency
    rate: Annotated[tuple[int, float], BeforeValidator(_rate)] | None = None
    timeout: Seconds = 300.0
    base_url_env: Several[str] = ()
    intercept: Several[Annotated[str, AfterValidator(checked_url)]] = ()  # other addresses that clients use for it
    direct: bool = False  # never through the outgoing proxy

    @property
    def key_variables(self) -> set[str]:
        """Ours, and the one that the vendor's SDK reads."""
        return set(filter(None, (self.api_key_env, _bare(self.preset).api_key_env)))

    @property
    def vendor_url(self) -> str | None:
        return _bare(self.preset).url


@cache
def _bare(preset: str | None) -> Upstream:
    return Upstream.model_validate(with_preset(preset, {}) | {"preset": preset})


def completed(name: str, own: Upstream) -> Upstream:
    """With its preset's rules beneath its own. An upstream that is named like a preset gets it."""
    preset = own.preset or (name if name in preset_names() else None)
    preset = None if preset == "none" else preset
    written = own.model_dump(mode="json", exclude_unset=True)
    return Upstream.model_validate(with_preset(preset, written) | {"preset": preset})


@cache
def unaddressed(preset: str | None) -> Upstream:
    """For an upstream that only a snapshot knows. A file never chooses where a request goes."""
    return _bare(preset if preset in preset_names() else None).model_copy(update={"url": None})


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
            Annotated[Upstream, BeforeValidator(lambda v: {"url": v} if isinstance(v, str) else v or {})],
        ],
        BeforeValidator(lambda value: value or {}),
    ] = Field(default_factory=dict)

    @property
    def folder(self) -> Folder:
        return Folder(self.snapshots)

    def private(self) -> Self:
        """On free loopback ports, for a proxy that one command starts for itself."""
        upstreams = {n: u.model_copy(update={"port": None}) if u.port else u for n, u in self.upstreams.items()}
        for name, upstream in upstreams.items():
            if _bare(upstream.preset).port == 0:
                upstreams[name] = upstream.model_copy(update={"port": 0})
        return self.model_copy(update={"listen": "127.0.0.1:0", "access_key": None, "upstreams": upstreams})

    def rules_for(self, stored: StoredUpstream) -> Upstream:
        """For reading a snapshot: the local description of its upstream, or else its preset's."""
        local = self.upstreams.get(stored.name)
        return local if local is not None and (local.preset or local.routes) else unaddressed(stored.preset)

    def upstream(self, name: str) -> Upstream:
        if name not in self.upstreams:
            hint = suggestion(name, self.upstreams) or f"Add it to {CONFIG_FILE}; `ragsnap init` writes one."
            raise InputError(f"There is no upstream '{name}'. {hint}")
        return self.upstreams[name]


def load_config(path: Path | None = None, *, upstreams: Iterable[str] = (), **flags: str | None) -> Config:
    """Flags beat variables, which beat the file. `upstreams` are `NAME=URL`."""
    found = variables()
    if path is None and "RAGSNAP_CONFIG" in found:
        path = Path(found["RAGSNAP_CONFIG"])
    if path is None:
        path = next((file for file in (CONFIG_FILE, CONFIG_FILE.with_suffix(".yml")) if file.exists()), None)
    document = load_one(path) if path else YamlDocument(CONFIG_FILE, None, None)
    config = document.validated(Config)
    paths = {key: getattr(config, key) for key in ("snapshots", "ca_file")}
    config = config.model_copy(update={k: document.path.parent / v.expanduser() for k, v in paths.items() if v})

    for key in _FROM_VARIABLES:
        variable = f"RAGSNAP_{key.upper()}"
        source, value = (f"--{key}", flags[key]) if flags.get(key) else (variable, found.get(variable))
        if value is not None:
            config = config.model_copy(update={key: getattr(_checked({key: value}, source), key)})

    own = dict(config.upstreams)
    given = [("RAGSNAP_UPSTREAMS", pair) for pair in found.get("RAGSNAP_UPSTREAMS", "").replace(",", " ").split()]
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
