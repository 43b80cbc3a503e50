"""The variables that point a pipeline's process at its run."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .intercept.roots import TRUST_VARIABLES
from .startup import HOOK_VARIABLE, loading_variables

if TYPE_CHECKING:
    from .intercept.guard import Guard
    from .runs import Run

DUMMY_KEY = "ragsnap-dummy-key"

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def url_variable(upstream: str) -> str:
    return f"RAGSNAP_{upstream.upper().replace('-', '_')}_URL"


@dataclass(frozen=True, slots=True)
class ChildVariables:
    """What a child needs in its environment. It holds no upstream's key, only their names."""

    settings: Mapping[str, str] = field(default_factory=dict)
    keys: Mapping[str, bool] = field(default_factory=dict)  # for each, whether a dummy will do

    def with_keys(self, secrets: Mapping[str, str]) -> dict[str, str]:
        """Return what to lay over the child's environment. A real key beats a dummy."""
        keys = {}
        for name, dummy_will_do in self.keys.items():
            if os.environ.get(name):
                keys[name] = os.environ[name]
            elif name in secrets:
                keys[name] = secrets[name]
            elif dummy_will_do:
                keys[name] = DUMMY_KEY
        # The proxy may be another installation's, so the hooks' paths are added here.
        hooks = {}
        if HOOK_VARIABLE in self.settings:
            hooks = loading_variables({**os.environ, **self.settings})
        return {**keys, **self.settings, **hooks}

    def to_json(self) -> dict[str, Any]:
        return {"set": dict(self.settings), "keys": dict(self.keys)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["set"], data["keys"])


@dataclass(frozen=True, slots=True)
class Addresses:
    """Where one proxy can be reached."""

    url: str
    own_urls: Mapping[str, str]  # of the upstreams that have a port of their own
    access_key: str | None = None
    forward_port: int | None = None
    trust_file: Path | None = None
    guard: "Guard | None" = None

    def base_url(self, run: "Run", upstream: str) -> str:
        prefix = f"/@{run.name}"
        if self.access_key:
            prefix = f"/~{self.access_key}{prefix}"
        # A client that drops a base URL's path gets a free port, which stands for the upstream.
        if run.services[upstream].upstream.port == 0 and upstream in self.own_urls:
            return self.own_urls[upstream] + prefix
        return f"{self.url}{prefix}/{upstream}"

    def _forward_url(self, run_name: str, password: str | None = None) -> str:
        """The user name is how the forward proxy learns the run."""
        password = password or self.access_key or "run"
        return f"http://{run_name}:{password}@127.0.0.1:{self.forward_port}"

    def interception(self, run_name: str, password: str | None = None) -> dict[str, str]:
        """Return the variables that send hard-coded addresses through the forward proxy."""
        if self.forward_port is None:
            return {}
        url = self._forward_url(run_name, password)
        if self.guard is None:
            settings = dict.fromkeys(_PROXY_VARIABLES, url) | {"NO_PROXY": ""}
        else:
            settings = self.guard.variables(url)
        settings |= {name.lower(): value for name, value in settings.items()}
        settings["NODE_USE_ENV_PROXY"] = "1"
        if self.trust_file:
            settings |= dict.fromkeys([*TRUST_VARIABLES, "GIT_SSL_CAINFO"], str(self.trust_file))
        return settings

    def _browser_variables(self) -> dict[str, str]:
        """Have Playwright's Chromium use the forward proxy, if that takes every host."""
        if self.forward_port is None or self.guard is not None:
            return {}
        script = Path(__file__).with_name("intercept") / "browser.cjs"
        options = f"--require {json.dumps(script.as_posix(), ensure_ascii=False)}"
        return {"NODE_OPTIONS": f"{options} {os.environ.get('NODE_OPTIONS', '')}".strip()}

    def variables(self, run: "Run") -> ChildVariables:
        urls: dict[str, str] = {}
        keys: dict[str, bool] = {}
        for name, service in run.services.items():
            upstream = service.upstream
            if upstream.protocol == "site":  # Pages keep their own addresses.
                continue
            for variable in (url_variable(name), *upstream.base_url_env):
                urls.setdefault(variable, self.base_url(run, name))
            # Upstreams may share a key, and then a dummy will do only if all of them replay.
            replays = run.plan.mode_of(service.name) == "replay"
            for variable in upstream.key_variables:
                keys[variable] = replays and keys.get(variable, True)
        if self.forward_port is not None:
            urls[HOOK_VARIABLE] = self._forward_url(run.name)
        return ChildVariables(urls | self.interception(run.name) | self._browser_variables(), keys)
