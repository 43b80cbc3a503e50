"""The variables that point a pipeline's process at its run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .runs import Run
from .variables import url_variable

DUMMY_KEY = "ragsnap-dummy-key"

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# No two HTTP libraries agree on where to look for an authority.
_TRUST_VARIABLES = (
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "HTTPLIB2_CA_CERTS",
    "AWS_CA_BUNDLE", "GIT_SSL_CAINFO",
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Addresses:
    """Where one proxy can be reached."""

    url: str
    own_urls: Mapping[str, str]  # of the upstreams that have a port of their own
    access_key: str | None = None
    forward_port: int | None = None
    trust_file: Path | None = None

    def base_url(self, run: Run, upstream: str) -> str:
        prefix = (f"/~{self.access_key}" if self.access_key else "") + f"/@{run.name}"
        drops_prefixes = run.services[upstream].upstream.port == 0 and upstream in self.own_urls
        return (
            self.own_urls[upstream] + prefix if drops_prefixes else f"{self.url}{prefix}/{upstream}"
        )

    def interception(self, run_name: str, password: str | None = None) -> dict[str, str]:
        if self.forward_port is None:
            return {}
        # The user name is how the forward proxy learns the run.
        url = f"http://{run_name}:{password or self.access_key or 'run'}@127.0.0.1:{self.forward_port}"
        found = {**dict.fromkeys(_PROXY_VARIABLES, url), "NO_PROXY": ""}
        found |= {name.lower(): value for name, value in found.items()} | {
            "NODE_USE_ENV_PROXY": "1"
        }
        return found | (
            dict.fromkeys(_TRUST_VARIABLES, str(self.trust_file)) if self.trust_file else {}
        )

    def variables(self, run: Run) -> dict[str, Any]:
        """As the control API gives them: what to `set`, and for each of the `keys` whether a dummy will do."""
        urls: dict[str, str] = {}
        keys: dict[str, bool] = {}
        for name, service in run.services.items():
            upstream = service.upstream
            for variable in (url_variable(name), *upstream.base_url_env):
                urls.setdefault(variable, self.base_url(run, name))
            for variable in upstream.key_variables:
                keys[variable] = (
                    keys.get(variable, True) and run.plan.mode_of(service.name) == "replay"
                )
        return {"set": urls | self.interception(run.name), "keys": keys}


def child_settings(variables: Mapping[str, Any], secrets: Mapping[str, str]) -> dict[str, str]:
    """What to lay over a child's environment. A key from the environment or `.env` beats a dummy."""
    known = {**secrets, **{name: value for name, value in os.environ.items() if value}}
    keys = {
        name: known.get(name, DUMMY_KEY)
        for name, dummy in variables.get("keys", {}).items()
        if dummy or name in known
    }
    return {**keys, **variables.get("set", {})}
