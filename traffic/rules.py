"""The schema that describes a service. A preset and an upstream in ragsnap.yaml both follow it."""

from contextlib import suppress
from fnmatch import translate
from functools import cache, lru_cache
from re import Pattern
from re import compile as compile_pattern
from typing import Annotated, Any, Literal, Self, TypeVar

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from . import jsonpath, patterns
from .messages import Request
from .protocols.jsonrpc import called_tool
from .protocols.stream_end import checked_marker

T = TypeVar("T")


def _listed(value: object) -> object:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def _rooted(path: str) -> str:
    if not path.startswith(("/", "*")):
        raise ValueError(f"a path starts with / or *: write /{path}")
    return path


Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A list, for which one value alone may stand."""

Name = Annotated[str, AfterValidator(str.lower)]
JsonPath = Annotated[str, AfterValidator(jsonpath.checked)]
Condition = Annotated[str, AfterValidator(jsonpath.checked_condition)]
Marker = Annotated[str, AfterValidator(checked_marker)]
UnorderedLines = (
    bool
    | Annotated[Several[Annotated[str, Field(min_length=1, max_length=64)]], Field(max_length=16)]
)
"""Whether lines may come in any order. A list says so too, and names further separators."""

Kind = Literal["frozen", "sequence", "probe"]


class Model(BaseModel):
    """A frozen model that refuses unknown keys: a misspelt rule must not pass as no rule."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        serialize_by_alias=True,
        defer_build=True,
    )


@lru_cache(maxsize=1024)
def globs(several: tuple[str, ...]) -> Pattern[str]:
    """Compile several patterns, in which `*` stands for anything, into one expression."""
    return compile_pattern("|".join(map(translate, several)) or "(?!)")


class ReplyFields(Model):
    """Places in an answer."""

    headers: Several[Name] = ()
    paths: Several[JsonPath] = Field(default=(), alias="json")

    def __or__(self, other: Self) -> Self:
        mine, theirs = self.model_dump(), other.model_dump()
        return self.model_validate({part: sorted({*mine[part], *theirs[part]}) for part in mine})


class Fields(ReplyFields):
    """Places in a request."""

    query: Several[str] = ()
    form: Several[str] = ()


def _segment_end(pattern: str) -> str:
    if not pattern.startswith("/") or not pattern.endswith("*"):
        raise ValueError("write the path up to the credential, and then *, as in /bot*")
    return pattern


class Credentials(Fields):
    """The places in a request that hold one."""

    path: Several[Annotated[str, AfterValidator(_segment_end)]] = ()  # * is the segment's rest


class Ignored(Fields):
    """What does not count for a request's key."""

    text: Several[Annotated[str, AfterValidator(patterns.checked)]] = ()  # spans of any text


class Refusals(Model):
    """How a service says that the caller, and not the request, is the trouble."""

    statuses: Several[int] = ()
    when: Several[Condition] = ()
    unless: Several[Condition] = ()  # the status is that of a page which the service fetched
    dead_page: Several[Condition] = ()  # the same, but only on a route that reads pages
    spent: Several[Condition] = ()  # refusals that waiting a little does not mend


class Paths(Model):
    """Some paths of a service, for all methods or a few."""

    path: Several[Annotated[str, AfterValidator(_rooted)]]
    methods: Several[Annotated[str, AfterValidator(str.upper)]] = ()

    def covers(self, method: str, path: str) -> bool:
        if self.methods and method not in self.methods:
            return False
        return globs(self.path).match(path) is not None


P = TypeVar("P", bound=Paths)
_KEPT_PATHS, _LONGEST_KEPT_PATH = 2048, 500
# Rules are slow to hash, so they count by their identity. Each entry keeps its own alive.
_covering: dict[tuple[int, str, str], tuple[object, tuple[Any, ...]]] = {}


def covering(several: tuple[P, ...], method: str, path: str) -> tuple[P, ...]:
    """Return the rules that cover a request. Each step on its way asks this again."""
    place = id(several), method, path
    if (known := _covering.get(place)) is None:
        known = several, tuple([each for each in several if each.covers(method, path)])
        if len(_covering) >= _KEPT_PATHS:
            _covering.clear()
        if len(path) <= _LONGEST_KEPT_PATH:
            _covering[place] = known
    return known[1]


class Success(Paths):
    """What a good answer on some paths looks like. Any other answer there is a failure."""

    when: Annotated[Several[Condition], Field(min_length=1)]
    model: bool = False  # it counts only where a model answers


class DeadPages(Model):
    """How a route that reads pages says that the page, and not the service, has failed."""

    statuses: Several[int] = ()
    when: Several[Condition] = ()


class Calls(Paths):
    """Requests that are known by their path, by their JSON body, or by both."""

    path: Several[Annotated[str, AfterValidator(_rooted)]] = ("*",)
    when: Several[Condition] = ()
    words: Several[str] = ()  # a body that holds none of these is not even parsed

    @model_validator(mode="after")
    def _words_need_a_condition(self) -> Self:
        if self.words and not self.when:
            raise ValueError("`words` only saves time for `when`: add a condition under `when`")
        return self


def _is_among(request: Request, several: tuple[Calls, ...], *, by_body: bool = True) -> bool:
    if not (fitting := covering(several, request.method, request.path)):
        return False
    if any(not each.when for each in fitting):
        return True
    words = tuple(word for each in fitting for word in each.words or ("",))
    if by_body and patterns.holds_any(request.body, words):
        conditions = tuple(condition for each in fitting for condition in each.when)
        with suppress(orjson.JSONDecodeError):
            return jsonpath.holds(conditions, [orjson.loads(request.body)])
    return False


class Shape(Model):
    """How ragsnap makes a route's requests itself. In answers, `a.b` is the member `b` of `a`."""

    send: Literal["json", "query"] = "json"
    fixed: dict[str, JsonValue] = Field(default_factory=dict)
    headers: dict[Name, str] = Field(default_factory=dict)
    url: Several[str] = ("url",)
    title: Several[str] = ("title",)
    text: Several[str] = ()


class SearchShape(Shape):
    query: str = "query"
    count: str | None = None
    default_count: int = 10
    include_domains: str | None = None
    exclude_domains: str | None = None
    results: str = "results"
    snippet: Several[str] = ("snippet",)
    may_omit_results: bool = False

    # The rest is for approximate answers. This is what one needs beside its results.
    envelope: dict[str, JsonValue] = Field(default_factory=dict)
    # These members of a result follow from its rank.
    scores: Several[str] = ("position", "relevance", "score")
    # These parameters may only have the given value.
    exact_unless: dict[str, JsonValue] = Field(default_factory=dict)


class ReadShape(Shape):
    page: str = "url"  # the parameter that names one page, or `{path}` if the URL is the target
    pages: Several[str] | None = None  # the parameter that names several, under any of its names
    length: Several[str] = ()
    results: Several[str] = ()  # where the answer's pages are, if it is not itself the page
    # These members are set in a page that is cut to a smaller length.
    when_cut: dict[str, JsonValue] = Field(default_factory=dict)


class BatchShape(Model):
    """Where a request's items and their results are. In answers, `a.b` is `b` within `a`."""

    items: Annotated[Several[str], Field(min_length=1)]  # the names that their list may have
    results: Annotated[Several[str], Field(min_length=1)]  # lists with an entry for an item
    # An entry belongs to the item that it repeats, or has the number of, or else the position of.
    echo: Several[str] = ()
    index: str | None = None
    totals: Several[str] = ()  # numbers that add up over the items, such as tokens
    whole_if: Several[Condition] = ()  # in such a request, an item depends on its neighbours


class TokenShape(Model):
    """Where a model's answer counts its tokens: at its top, or in the objects `within` it."""

    within: Several[str] = ()
    # The first choice that an answer has counts. A choice of several names is their sum.
    input: Several[Several[str]] = ()
    output: Several[Several[str]] = ()
    total: Several[Several[str]] = ()
    # What has a price of its own, such as cached tokens, by the names of genai-prices.
    details: dict[str, Several[Several[str]]] = Field(default_factory=dict)
    parts: Several[str] = ()  # lists whose entries have counts, which then stand for the answer's
    only_counted: Several[str] = ()  # paths that count a request's tokens, and take none


class BatchPaths(Paths):
    batch: BatchShape


class Route(Paths):
    search: SearchShape | None = None
    read: ReadShape | None = None
    batch: BatchShape | None = None
    lists_files: bool = False  # its answer has LightRAG's lists of files
    kind: Kind | None = None
    read_only: bool = False  # sending it again changes nothing upstream
    sampled: bool = False  # equal requests get different answers, so each repeat is recorded
    record: bool = True
    reads_pages: bool = False  # it fetches other sites, so a failure may be a dead page
    model: bool | None = None  # overrides the upstream's `model`
    needs_stream_end: bool = False  # a stream without its end marker has broken off

    def kind_for(self, method: str) -> Kind:
        return self.kind or ("sequence" if method in ("PUT", "PATCH", "DELETE") else "frozen")

    def writes(self, method: str) -> bool:
        return (
            self.kind_for(method) == "sequence"
            and method not in ("GET", "HEAD")
            and not self.read_only
        )


class Tool(Model):
    """Some tools of an MCP server. They share one path, so no route can tell them apart."""

    name: Several[str]
    kind: Kind | None = None
    read_only: bool = False
    reads_pages: bool = False

    def as_route(self) -> Route:
        return Route(
            path=("*",), kind=self.kind, read_only=self.read_only, reads_pages=self.reads_pages
        )


class Rules(Model):
    match_headers: Several[Name] = ()
    ignore: Ignored = Ignored()
    credentials: Credentials = Credentials()
    reply_credentials: ReplyFields = ReplyFields()
    volatile: ReplyFields = ReplyFields()
    refused: Refusals = Refusals()
    success: Several[Success] = ()
    outage: Several[Condition] = ()  # they spoil an answer, however good the rest of it is
    failed: Several[Condition] = ()  # the same, but on a route that reads pages it is a dead page
    dead_page: DeadPages = DeadPages()
    expected: Several[Condition] = ()  # errors that are true answers, such as "nothing found"
    stream_end: Several[Marker] = ()
    model: bool = False  # an LLM or an embedder: part of the pipeline, and no source
    hosted_search: Several[Calls] = ()  # the model searches or fetches, so it is a source after all
    generates_text: Several[Calls] = ()
    lists_files: Several[Paths] = ()  # as on a route, but for paths that need none
    tokens: TokenShape = TokenShape()
    citations: Several[JsonPath] = ()  # where a hosted search names its pages and files
    clock: bool | None = None  # "now" may differ from the recording's; by default, in a prompt
    unordered_lines: UnorderedLines | None = None
    protocol: Literal["mcp", "site"] | None = None  # if its requests are more than plain HTTP
    error_body: JsonValue = None
    routes: Several[Route] = ()
    other_routes: Kind | None = None  # the kind of a request that fits no route
    tools: Several[Tool] = ()

    def route(self, method: str, path: str) -> Route:
        fitting = covering(self.routes, method, path)
        return fitting[0] if fitting else _any_route(self.other_routes)

    def has_file_lists(self, request: Request) -> bool:
        """Say whether the answer has LightRAG's lists of files."""
        method, path = request.method, request.path
        by_path = any(each.covers(method, path) for each in self.lists_files)
        return by_path or self.route(method, path).lists_files

    def tool(self, request: Request) -> Tool | None:
        """Return the rules of the MCP tool that a request calls, if there are any."""
        name = called_tool(request.body) if self.tools else None
        if name is None:
            return None
        return next((tool for tool in self.tools if globs(tool.name).match(name)), None)

    def is_read_only(self, request: Request) -> bool:
        """Say whether a request may be sent again. A tool that is polled may not."""
        if tool := self.tool(request):
            return tool.read_only and tool.kind in (None, "frozen")
        return self.route(request.method, request.path).read_only

    def asks_model(self, request: Request) -> bool:
        """Say whether a model answers this request, with or without sources of its own."""
        stated = self.route(request.method, request.path).model
        return self.model if stated is None else stated

    def is_hosted_search(self, request: Request) -> bool:
        """Say whether a model answers from what it searches for or fetches by itself."""
        return self.asks_model(request) and _is_among(request, self.hosted_search)

    def is_model_call(self, request: Request) -> bool:
        """Say whether a model answers from the request alone. If not, the answer is a source."""
        return self.asks_model(request) and not _is_among(request, self.hosted_search)

    def is_text_generation(self, request: Request) -> bool:
        route = self.route(request.method, request.path)
        by_body = route.sampled or not route.read_only  # A token count has the body of a chat.
        return self.asks_model(request) and _is_among(request, self.generates_text, by_body=by_body)


@cache
def _any_route(kind: Kind | None) -> Route:
    return Route(path=("*",), kind=kind)
