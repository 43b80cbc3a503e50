"""The variables that point a pipeline's process at its run."""

from .environment import url_variable
from .runs import Run


def child_variables(run: Run, proxy_url: str) -> dict[str, dict[str, str]]:
    """`set` overrides the environment, and `default` fills what is unset in it."""
    urls = {url_variable(name): f"{proxy_url}/@{run.name}/{name}" for name in run.services}
    dummies = {
        service.upstream.api_key_env: "ragsnap-dummy-key"
        for service in run.services.values()
        if service.upstream.api_key_env and run.plan.mode_of(service.name) == "replay"
    }
    return {"set": urls, "default": dummies}
