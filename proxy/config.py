"""ragsnap.yaml, the RAGSNAP_* variables and the flags, merged and checked."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from ..store.folder import Folder
from ..store.reference import Reference
from ..store.userfiles.environment import secret_values, variables
from ..store.userfiles.yamlfile import YamlDocument, load_one, problem_of
from ..traffic.errors import InputError, suggestion
from ..traffic.messages import UPSTREAM_NAME
from ..traffic.protocols.pages import PRESET, SITES, page_rules, site_of
from ..traffic.rules import Ignored, Model, Several
from ..traffic.upstream import (
    PresetFile,
    Seconds,
    StoredUpstream,
    Upstream,
    completed,
    is_preset_file,
    rules_for,
)
from ..traffic.urls import DEFAULT_LISTEN, split_address
from .intercept.hosts import SitePatterns, fits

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


def _site_pattern(pattern: str) -> str:
    if not re.fullmatch(r"[\w*?.:-]+", pattern):
        raise ValueError(f"'{pattern}' is not a host such as example.org, *.example.org or *")
    if pattern.isascii():
        return pattern.lower()
    import idna

    host, colon, port = pattern.partition(":")
    labels = [
        label.lower() if label.isascii() else idna.encode(label, uts46=True).decode()
        for label in host.split(".")
    ]
    return ".".join(labels) + colon + port


def _block_pattern(pattern: str) -> str:
    host, slash, path = pattern.partition("/")
    if "://" in pattern or "?" in path:
        raise ValueError(f"'{pattern}' is not a place such as *.example.org or example.org/beacon*")
    return _site_pattern(host) + slash + path


def _proxy_url(url: str) -> str:
    if not re.fullmatch(r"http://([^/]*@)?[^/@]+/?", url):
        raise ValueError("expected a URL such as http://proxy.example:3128")
    return url


def _access_key(key: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]+", key):
        raise ValueError("it goes into URLs, so use only A-Z, digits, '.', '-' and '_'")
    return key


def _described(upstream: object) -> object:
    """A URL alone, or nothing, may stand for an upstream's description."""
    return {"url": upstream} if isinstance(upstream, str) else upstream or {}


_Name = Annotated[str, AfterValidator(_upstream_name)]
_Upstream = Annotated[Upstream, BeforeValidator(_described)]
_Upstreams = Annotated[dict[_Name, _Upstream], BeforeValidator(lambda value: value or {})]


_Hosts = Several[Annotated[str, AfterValidator(_site_pattern)]]


class SiteRules(Model):
    """The long form of `sites`. The short one is its `hosts` alone."""

    hosts: _Hosts = ()
    ignore: Ignored = Ignored()
    block: Several[Annotated[str, AfterValidator(_block_pattern)]] = ()


def _hosts_of(sites: object) -> object:
    return sites.get("hosts", ()) if isinstance(sites, dict) else sites


def _rules_of(sites: object) -> object:
    return sites if isinstance(sites, dict) else {}


_Filled = Annotated[str, Field(min_length=1)]


class JudgeSettings(Model):
    """The model that grades, and that writes cases."""

    upstream: _Filled
    model: _Filled
    snapshot: _Filled = "judge"
    rubrics: dict[Literal["answer_judged", "grounded", "relevance"], Path] = Field(
        default_factory=dict
    )
    concurrency: Annotated[int, Field(ge=1, le=64)] = 4


class Config(Model):
    listen: Annotated[str, AfterValidator(_listen)] = DEFAULT_LISTEN
    snapshots: Path = Path("snapshots")
    snapshot: str | None = None
    mode: Mode = "replay"
    access_key: Annotated[str, AfterValidator(_access_key)] | None = None
    allow_hosts: Several[Annotated[str, AfterValidator(_host_pattern)]] = ()
    # Both are read from the key `sites`. Flags add to the first.
    sites: Annotated[_Hosts, BeforeValidator(_hosts_of)] = ()
    site_rules: Annotated[
        SiteRules, BeforeValidator(_rules_of), Field(alias="sites", exclude=True)
    ] = SiteRules()
    site_timeout: Seconds = 60.0
    ca_file: Path | None = None
    outgoing_proxy: Annotated[str, AfterValidator(_proxy_url)] | None = None
    upstreams: _Upstreams = Field(default_factory=dict)
    judge: JudgeSettings | None = None

    @property
    def folder(self) -> Folder:
        return Folder(self.snapshots)

    def secret_values(self) -> list[str]:
        """Return the values in the environment and `.env` that no snapshot may hold."""
        found = variables()
        named = [name for each in self.upstreams.values() for name in each.key_variables]
        return [*secret_values(), *filter(None, map(found.get, named))]

    def private(self) -> Self:
        """Return a copy on free loopback ports, for a proxy that a command starts for itself."""
        upstreams = dict(self.upstreams)
        for name, upstream in self.upstreams.items():
            if upstream.drops_prefixes:
                upstreams[name] = upstream.model_copy(update={"port": 0})
            elif upstream.port:
                upstreams[name] = upstream.model_copy(update={"port": None})
        return self.model_copy(
            update={"listen": "127.0.0.1:0", "access_key": None, "upstreams": upstreams}
        )

    def records_site(self, url: str) -> bool:
        """Say whether `sites` covers a page, by the patterns alone. `allow_hosts` wins."""
        try:
            _, host, port = site_of(url)
        except InputError:
            return False
        if fits(self.allow_hosts, host, port):
            return False
        return SitePatterns(self.sites).covers(host, port)

    @property
    def page_rules(self) -> Upstream:
        """These are the rules of the upstream that holds every page."""
        usual = page_rules()
        ignore = usual.ignore | self.site_rules.ignore
        return usual.model_copy(update={"timeout": self.site_timeout, "ignore": ignore})

    @property
    def match_rules(self) -> dict[str, Upstream]:
        """These are the rules that a rekey applies, by upstream."""
        return {SITES: self.page_rules} | self.upstreams

    def rules_for(self, stored: StoredUpstream) -> Upstream:
        if (stored.name, stored.preset) == (SITES, PRESET):
            return self.page_rules
        return rules_for(stored, self.upstreams)

    def upstream(self, name: str) -> Upstream:
        if name == SITES and self.sites:
            return self.page_rules
        if name not in self.upstreams:
            hint = (
                suggestion(name, self.upstreams)
                or f"Add it to {CONFIG_FILE}; `ragsnap init` writes one."
            )
            raise InputError(f"There is no upstream '{name}'. {hint}")
        return self.upstreams[name]


def load_config(
    path: Path | None = None,
    *,
    upstreams: Iterable[str] = (),
    listen: str | None = None,
    mode: str | None = None,
    snapshot: str | None = None,
    sites: Iterable[str] = (),
) -> Config:
    """Load the config. Flags beat variables, which beat the file.

    `upstreams` are `NAME=URL`, and `sites` add to the file's.
    """
    found = variables()
    path = path or _default_path(found)
    document = load_one(path) if path else YamlDocument(CONFIG_FILE, None, None)
    config = document.validated(Config)

    changes: dict[str, Any] = {"snapshots": document.path.parent / config.snapshots.expanduser()}
    if config.ca_file:
        changes["ca_file"] = document.path.parent / config.ca_file.expanduser()
    changes |= _overrides({"listen": listen, "mode": mode, "snapshot": snapshot}, found)
    added = _checked({"sites": tuple(sites)}, "--sites").sites
    changes["sites"] = tuple(dict.fromkeys(config.sites + added))

    own = config.upstreams
    for pair in found.get("RAGSNAP_UPSTREAMS", "").replace(",", " ").split():
        own = _with_upstream(own, pair, "RAGSNAP_UPSTREAMS")
    for pair in upstreams:
        own = _with_upstream(own, pair, "--upstream")

    if PRESET in own and own[PRESET].preset is None:  # This name alone does not bring its preset.
        own = own | {PRESET: own[PRESET].model_copy(update={"preset": "none"})}
    complete = {
        name: completed(name, upstream, _preset_file(document, name, upstream))
        for name, upstream in own.items()
    }
    for name, upstream in complete.items():
        if upstream.protocol == "site":
            message = f"upstream '{name}' cannot hold pages. List their hosts under `sites`."
            raise document.error(("upstreams", name), message)
        if name == SITES and changes["sites"]:
            message = f"`sites` needs the name '{SITES}' for its pages. Rename this upstream."
            raise document.error(("upstreams", name), message)
        if upstream.command and upstream.protocol != "mcp":
            message = f"upstream '{name}' has a `command`, so it needs `preset: mcp`."
            raise document.error(("upstreams", name, "command"), message)
        if upstream.url is None and not upstream.command:
            raise document.error(("upstreams", name), f"upstream '{name}' needs a `url`.")
    if config.judge:
        changes["judge"] = _placed(document, config.judge, complete)
    return config.model_copy(update=changes | {"upstreams": complete})


def _placed(
    config: YamlDocument, judge: JudgeSettings, upstreams: Mapping[str, Upstream]
) -> JudgeSettings:
    """Check the judge's upstream, and let its paths start at the config's folder."""
    if judge.upstream not in upstreams:
        hint = suggestion(judge.upstream, upstreams) or "Describe it under `upstreams`."
        raise config.error(
            ("judge", "upstream"), f"there is no upstream '{judge.upstream}'. {hint}"
        )
    if upstreams[judge.upstream].protocol:
        message = f"the judge needs a chat model, and '{judge.upstream}' is an MCP server."
        raise config.error(("judge", "upstream"), message)
    folder, snapshot = config.path.parent, judge.snapshot
    if Path(snapshot).name != snapshot and not Reference.parse(snapshot).is_url:
        snapshot = str((folder / Path(snapshot).expanduser()).absolute())
    rubrics = {name: folder / path.expanduser() for name, path in judge.rubrics.items()}
    return judge.model_copy(update={"snapshot": snapshot, "rubrics": rubrics})


def _preset_file(config: YamlDocument, name: str, upstream: Upstream) -> PresetFile | None:
    if not upstream.preset or not is_preset_file(upstream.preset):
        return None
    path = config.path.parent / Path(upstream.preset).expanduser()
    if not path.is_file():
        message = (
            f"the preset file {path} is not there. Its path starts at this config's folder. "
            f"To replay without it, remove upstream '{name}': the snapshot holds its match rules."
        )
        raise config.error(("upstreams", name, "preset"), message)
    return load_one(path).validated(PresetFile)


def _default_path(found: Mapping[str, str]) -> Path | None:
    if "RAGSNAP_CONFIG" in found:
        return Path(found["RAGSNAP_CONFIG"])
    for file in (CONFIG_FILE, CONFIG_FILE.with_suffix(".yml")):
        if file.exists():
            return file
    return None


def _overrides(flags: Mapping[str, str | None], found: Mapping[str, str]) -> dict[str, Any]:
    """Return the checked value of each setting that a flag or a variable gives."""
    values = {}
    for key in _FROM_VARIABLES:
        variable = f"RAGSNAP_{key.upper()}"
        if flags.get(key):
            values[key] = getattr(_checked({key: flags[key]}, f"--{key}"), key)
        elif variable in found:
            values[key] = getattr(_checked({key: found[variable]}, variable), key)
    return values


def _with_upstream(own: dict[str, Upstream], pair: str, source: str) -> dict[str, Upstream]:
    """Add `NAME=URL`. An upstream that is already described only changes its URL."""
    name, equals, url = pair.partition("=")
    if not equals:
        raise InputError(f"{source} takes NAME=URL, as in lightrag=http://localhost:9621.")
    upstream = _checked({"upstreams": {name: url}}, source).upstreams[name]
    if name in own:
        upstream = own[name].model_copy(update={"url": upstream.url})
    return own | {name: upstream}


def _checked(values: dict[str, Any], source: str) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{source}: {problem_of(error.errors()[0])}") from None
