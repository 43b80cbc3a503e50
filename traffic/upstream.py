"""An upstream's rules: as the config has them, as a snapshot stores them, and both together."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from . import exact_json
from .bill import Charge
from .credentials.values import Known
from .errors import suggestion
from .inexact.outline import Tolerance
from .key import KeyedRequest, Matcher, MatchRules
from .messages import Request
from .preset_rules import preset_names, with_preset
from .rules import (
    BatchPaths,
    BatchShape,
    Credentials,
    Ignored,
    Model,
    Paths,
    ReplyFields,
    Rules,
    Several,
    globs,
)

_DURATION = re.compile(r"(\d+(?:\.\d+)?)?\s*(ms|s|m|min|h|d)?")
_UNITS = {None: 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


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


def is_preset_file(preset: str) -> bool:
    return preset.lower().endswith((".yaml", ".yml")) or "/" in preset or "\\" in preset


def _built_in(name: str) -> str:
    if name not in preset_names():
        raise ValueError(f"there is no preset '{name}'. {suggestion(name, preset_names())}")
    return name


def _provider(name: str) -> str:
    from genai_prices.data import providers

    if name not in (known := [each.id for each in providers]):
        raise ValueError(f"genai-prices has no provider '{name}'. {suggestion(name, known)}")
    return name


def _preset(name: str) -> str:
    return name if name == "none" or is_preset_file(name) else _built_in(name)


Seconds = Annotated[float, BeforeValidator(seconds), Field(gt=0)]
BaseUrl = Annotated[str, AfterValidator(checked_url)]
KeyHeader = Annotated[str, Field(pattern=r"^[\w-]+: .*\{key\}")]
Price = Annotated[tuple[float, str], BeforeValidator(_price)]  # an amount and its currency


class TokenPrice(Model):
    """What a million tokens cost. Cached ones cost as much as others, unless stated."""

    input: Price
    output: Price | None = None
    cache_read: Price | None = None
    cache_write: Price | None = None

    def cost_of(self, units: Mapping[str, int]) -> float | None:
        taken, given = units.get("input_tokens", 0), units.get("output_tokens", 0)
        read, written = units.get("cache_read_tokens", 0), units.get("cache_write_tokens", 0)
        if not taken or read + written > taken or (given and not self.output):
            return None
        amounts = (
            (taken - read - written, self.input),
            (read, self.cache_read or self.input),
            (written, self.cache_write or self.input),
            (given, self.output),
        )
        return sum(tokens * price[0] for tokens, price in amounts if price) / 1e6


class _Described(Rules):
    """What a preset and an upstream can both say."""

    url: BaseUrl | None = None
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    api_key_env: str | None = None
    api_key_header: KeyHeader = "Authorization: Bearer {key}"
    price: Price | None = None  # of one call
    token_prices: dict[str, TokenPrice] = Field(default_factory=dict)  # by a model's name, with *
    priced_as: Annotated[str, AfterValidator(_provider)] | None = None  # if the URL does not tell
    rate: Annotated[tuple[int, float], BeforeValidator(_rate)] | None = None
    timeout: Seconds = 300.0
    base_url_env: Several[str] = ()
    intercept: Several[BaseUrl] = ()  # other addresses that clients use for it
    direct: bool = False  # never through the outgoing proxy

    @model_validator(mode="after")
    def _has_one_currency(self) -> Self:
        if len(found := self._currencies()) > 1:
            raise ValueError(f"its prices are in {' and '.join(found)}: give all in one currency")
        return self

    def _currencies(self) -> list[str]:
        of_tokens = (price for each in self.token_prices.values() for _, price in each)
        return sorted({price[1] for price in (self.price, *of_tokens) if price and price[1]})

    @property
    def currency(self) -> str:
        return next(iter(self._currencies()), "")

    def cost_of(self, charge: Charge) -> float | None:
        """Price tokens by `token_prices`. Of several patterns that fit, the longest counts."""
        for pattern in sorted(self.token_prices, key=len, reverse=True):
            if any(globs((pattern.lower(),)).match(name.lower()) for name in charge.models or [""]):
                return self.token_prices[pattern].cost_of(charge.units)
        return None


class PresetFile(_Described):
    """A preset of the user's own."""

    extends: Annotated[str, AfterValidator(_built_in)] | None = None


class Upstream(_Described):
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None  # in place of `url`
    preset: Annotated[str, AfterValidator(_preset)] | None = None

    def matching(self) -> MatchRules:
        """Return the match rules sorted, so that their written order does not reach the id."""
        sampled = {
            (path, tuple(sorted(r.methods))) for r in self.routes if r.sampled for path in r.path
        }
        own_batches = [each for each in self.batches if each not in _bare(self.preset).batches]
        return MatchRules(
            headers=tuple(sorted(set(self.match_headers))),
            ignore=self.ignore | Ignored(),
            credentials=self.credentials | Credentials(),
            reply_credentials=self.reply_credentials | ReplyFields(),
            clock=self.clock,
            unordered_lines=self.unordered_lines or None,
            batches=tuple(own_batches) or None,
            sampled=tuple(
                Paths(path=(path,), methods=methods) for path, methods in sorted(sampled)
            ),
        )

    @property
    def batches(self) -> list[BatchPaths]:
        return [
            BatchPaths(path=route.path, methods=route.methods, batch=route.batch)
            for route in self.routes
            if route.batch
        ]

    @property
    def key_variables(self) -> set[str]:
        """The variables that may hold the key: the configured one, and the vendor SDK's."""
        return set(filter(None, (self.api_key_env, _bare(self.preset).api_key_env)))

    @property
    def drops_prefixes(self) -> bool:
        """Whether the vendor's SDK needs a port of its own."""
        return _bare(self.preset).port == 0

    @property
    def vendor_url(self) -> str | None:
        return _bare(self.preset).url


@cache
def _bare(preset: str | None) -> Upstream:
    return Upstream.model_validate(with_preset(preset, {}) | {"preset": preset})


def _namesake(name: str) -> str | None:
    return name if name in preset_names() else None


def completed(name: str, own: Upstream, file: PresetFile | None = None) -> Upstream:
    """Lay an upstream's rules over its preset's. One that is named like a preset gets it.

    With a `file`, the result names only the preset that this extends, so no snapshot holds a path.
    """
    preset, shared = own.preset or _namesake(name), None
    if file is not None:
        preset = file.extends
        shared = file.model_dump(mode="json", exclude_unset=True, exclude={"extends"})
    preset = None if preset == "none" else preset
    written = own.model_dump(mode="json", exclude_unset=True)
    return _validated(json.dumps(with_preset(preset, written, shared) | {"preset": preset}))


@lru_cache(maxsize=256)
def _validated(rules: str) -> Upstream:
    """Each test of a suite reads the config again, and checking a preset takes milliseconds."""
    return Upstream.model_validate(json.loads(rules))


@cache
def unaddressed(preset: str | None) -> Upstream:
    """Return a preset's rules with no URL: a snapshot never chooses where a request goes."""
    return _bare(preset if preset in preset_names() else None).model_copy(update={"url": None})


@dataclass(frozen=True)
class StoredUpstream:
    """What a snapshot knows of an upstream: how to match its requests, and never where it is."""

    name: str
    preset: str | None
    rules: MatchRules = field(hash=False)  # They are slow to hash, and seldom tell two apart.

    @cached_property
    def rules_text(self) -> str:
        return exact_json.dumps(self.rules.model_dump(mode="json"))

    @cached_property
    def matcher(self) -> Matcher:
        """It knows the file's rules, and nothing of this machine."""
        return Matcher(self.rules)

    @cached_property
    def rules_digest(self) -> bytes:
        return sha256(self.rules_text.encode()).digest()

    @property
    def updated_rules(self) -> MatchRules:
        """Its rules, with what its preset has gained since it was recorded, for comparing.

        The preset itself may be new, if the upstream is named like it.
        """
        of_preset = unaddressed(self.preset or _namesake(self.name)).matching()
        # A route of the config may repeat what the preset says, which is no difference.
        said = globs(tuple(path for place in of_preset.sampled for path in place.path))
        own = tuple(place for place in self.rules.sampled if not all(map(said.match, place.path)))
        ignore = self.rules.ignore | of_preset.ignore
        return self.rules.model_copy(update={"sampled": own, "ignore": ignore}).extended(of_preset)

    @cached_property
    def _own_samples(self) -> list[Paths]:
        of_preset = unaddressed(self.preset).matching().sampled
        return [place for place in self.rules.sampled if place not in of_preset]

    def is_plain_read(self, request: Request) -> bool:
        """Say whether its preset excepts a request from a sampled pattern, as in `*/invoke`."""
        method, path = request.method, request.path
        route = unaddressed(self.preset).route(method, path)
        is_sampled = route.sampled or any(each.covers(method, path) for each in self._own_samples)
        return route.read_only and not is_sampled

    @cached_property
    def batches(self) -> list[BatchPaths]:
        return [*(self.rules.batches or ()), *unaddressed(self.preset).batches]

    def batch(self, request: Request) -> BatchShape | None:
        fitting = (each for each in self.batches if each.covers(request.method, request.path))
        return next((each.batch for each in fitting), None)


def rules_for(stored: StoredUpstream, local: Mapping[str, Upstream]) -> Upstream:
    """Return the rules to read a snapshot's upstream with: the local ones, or else its preset's."""
    upstream = local.get(stored.name)
    if upstream is not None and (upstream.preset or upstream.routes or not stored.preset):
        return upstream
    return unaddressed(stored.preset)


def _without_preset_variables(name: str, upstream: Upstream) -> dict[str, Any]:
    """An SDK that is pointed at a URL which has its version already would add that again."""
    if upstream.preset != name or not (upstream.url or "").startswith(f"{upstream.vendor_url}/"):
        return {}
    of_preset = _bare(name).base_url_env
    return {"base_url_env": tuple(each for each in upstream.base_url_env if each not in of_preset)}


@dataclass(frozen=True, slots=True)
class LookupKeys:
    identity: KeyedRequest
    keys: tuple[bytes, ...]  # under which its answer may be stored


class Service:
    """An upstream as one run sees it: the local rules joined with those in the snapshot."""

    def __init__(
        self,
        name: str,
        local: Upstream | None,
        stored: StoredUpstream | None,
        suspects: Known | None = None,
    ) -> None:
        self.name = name
        self.suspects = suspects or Known()
        self.known = local is not None or stored is not None
        of_file = unaddressed(stored.preset if stored else None)
        upstream = local or of_file
        own_rules = upstream.matching()
        self.stored = stored or StoredUpstream(name, upstream.preset, own_rules)
        ours = StoredUpstream(name, upstream.preset, own_rules)
        self.rules_differ = (
            local is not None
            and ours != self.stored
            and ours.updated_rules.for_keys() != self.stored.updated_rules.for_keys()
        )

        # The file's rules decide the key. Redaction applies both.
        rules = self.stored.rules
        secret = {
            "credentials": rules.credentials | own_rules.credentials,
            "reply_credentials": rules.reply_credentials | own_rules.reply_credentials,
        }
        from_file: dict[str, Any] = {}
        if of_file.preset and not upstream.preset:
            from_file = of_file.model_dump(include={"error_body", "model"})
            from_file |= {"protocol": of_file.protocol, "tools": upstream.tools + of_file.tools}
            if upstream.tokens == _bare(None).tokens:
                from_file["tokens"] = of_file.tokens
            sources = tuple(route for route in of_file.routes if route.model is False)
            from_file["routes"] = upstream.routes + sources
        if stored and not stored.preset:  # It was recorded without them.
            from_file |= _without_preset_variables(name, upstream)
        self.upstream = upstream.model_copy(update=from_file | secret)
        self.matcher = Matcher(rules.model_copy(update=secret), self.suspects)
        self.file_matcher = Matcher(rules, self.suspects)
        has_batches = self.stored.batches or upstream.batches
        self.protocol: str | None = self.upstream.protocol or ("batch" if has_batches else None)
        # A newer preset, or the config, may know credentials that the file's rules do not.
        self.knows_more = secret["credentials"] != rules.credentials
        self._knows_more_headers = secret["credentials"].headers != rules.credentials.headers

    def tolerance(self, request: Request) -> Tolerance:
        """Say in what this request may differ from a recorded one. The config beats the file."""
        local, stored = self.upstream, self.stored.rules
        clock = stored.clock if local.clock is None else local.clock
        if clock is None:
            # A text with another date has another vector, rank, sound and picture.
            clock = local.is_text_generation(request) and self.batch(request) is None
        lines = stored.unordered_lines if local.unordered_lines is None else local.unordered_lines
        if not lines:
            return Tolerance(clock)
        return Tolerance(clock, ("\n",) if lines is True else ("\n", *lines))

    def batch(self, request: Request) -> BatchShape | None:
        """Say how to take this request apart, if it is a batch. The config beats the file."""
        route = self.upstream.route(request.method, request.path)
        return route.batch if "batch" in route.model_fields_set else self.stored.batch(request)

    def identify(self, request: Request, repeat: int) -> LookupKeys:
        if repeat and self.stored.is_plain_read(request):
            repeat = 0
        identity = self.matcher.identify(request, repeat)
        # What was recorded before a credential was recognised has that credential in its key.
        older = identity
        changed = (identity.request.target, identity.request.body) != (request.target, request.body)
        if self._knows_more_headers or (self.knows_more and changed):
            older = self.file_matcher.identify(request, repeat)
        keys = identity.key, older.key, identity.other_key, older.other_key
        return LookupKeys(identity, tuple(dict.fromkeys(filter(None, keys))))
