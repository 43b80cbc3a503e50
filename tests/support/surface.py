"""Lists what users can depend on, one fact a line. It needs only what every release has."""

import dataclasses
import inspect
import json
import sys
from importlib import import_module
from pathlib import Path

import click
import httpx

from ragsnap.cli.main import main

from .command import ragsnap, serve, spawned

# The keys of these objects are names of upstreams or hosts, and so are data.
_KEYED_BY_DATA = {"hosts", "modes", "upstreams"}

_CLIENT = """
import os, urllib.request as r
request = r.Request(os.environ["RAGSNAP_LIGHTRAG_URL"] + "/graphs")
r.build_opener(r.ProxyHandler({})).open(request)
"""


def commands(command=main, path="ragsnap"):
    yield path
    context = click.Context(command)
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for place, argument in enumerate(arguments, 1):
        yield f"{path} argument {place}"
        yield from _abilities(f"{path} argument {place}", argument)
    for option in command.params:
        if isinstance(option, click.Option):
            for flag in option.opts + option.secondary_opts:
                yield f"{path} {flag} {'is a switch' if option.is_flag else 'takes a value'}"
                yield from _abilities(f"{path} {flag}", option)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def _abilities(name, parameter):
    if parameter.multiple or parameter.nargs == -1:
        yield f"{name} repeats"
    if isinstance(parameter, click.Argument) and not parameter.required:
        yield f"{name} is optional"
    for choice in getattr(parameter.type, "choices", ()):
        yield f"{name} accepts {choice}"


def python_names():
    for package in ("ragsnap.evaluator", "ragsnap.proxy"):
        module = import_module(package)
        for name in module.__all__:
            yield from _described(f"{package}.{name}", getattr(module, name))


def _described(name, thing):
    yield name
    if inspect.isfunction(thing):
        yield from _signature(name, thing)
    if not inspect.isclass(thing):
        return
    if issubclass(thing, Exception):
        for base in thing.__mro__:
            if base.__name__ in ("RagsnapError", "Exception"):
                yield f"{name} extends {base.__name__}"
        return
    yield from _signature(name, thing)
    members = {member for member in dir(thing) if not member.startswith("_")}
    members |= {"__enter__", "__aenter__", "__getitem__"} & set(dir(thing))
    if dataclasses.is_dataclass(thing):
        members |= {field.name for field in dataclasses.fields(thing)}
    for member in members:
        yield from _described(f"{name}.{member}", getattr(thing, member, None))


def _signature(name, function):
    """A new parameter with a default adds lines; one without changes the last line."""
    required = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
        if parameter.kind is not parameter.POSITIONAL_ONLY:
            yield f"{name}({parameter.name}) by name"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{name}({parameter.name}) in place {place}"
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            yield f"{name}({parameter.name}) defaults to {parameter.default!r}"
    yield f"{name} requires ({', '.join(required)})"


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            below = f"{path}.{'*' if path.rpartition('.')[2] in _KEYED_BY_DATA else key}"
            yield below
            yield from _keys(below, item)


def json_keys():
    """Works in a copy of the fixtures' folder, whose snapshot `working` it replays."""
    with (
        serve("--snapshot", "working") as proxy,
        httpx.Client(base_url=proxy.url, trust_env=False) as http,
    ):
        notice = Path(f".ragsnap-proxy-{proxy.port}.json").read_text(encoding="utf-8")
        token = {"Authorization": f"Bearer {json.loads(notice)['token']}"}

        def control(method, route, body=None):
            reply = http.request(method, f"/_ragsnap/{route}", json=body, headers=token)
            return _keys(f"{method} /_ragsnap/{route} {reply.status_code} $", reply.json())

        yield from control("PUT", "runs/default", {"itemised": True})
        http.get("/lightrag/graphs")
        http.post("/tavily/search", json={"query": "never asked"})
        yield from control("GET", "health")
        for route in ("", "?brief", "/problems", "/settled", "/variables"):
            yield from control("GET", f"runs/default{route}")
        yield from _keys("status $", ragsnap("status", "--json").json)
        yield from _keys("misses $", ragsnap("misses", "--json", status=1).json)
        yield from _keys("mode $", ragsnap("mode", "replay", "--json").json)
        yield from control("PUT", "runs/other", {"mode": "replay", "snapshot": "working"})
        yield from control("DELETE", "runs/other")
        yield from control("PUT", "runs/other", {"mode": "no such mode"})
    ran = spawned("run", "--snapshot", "working", "--json", "--", sys.executable, "-c", _CLIENT)
    yield from _keys("run $", ran.json)
