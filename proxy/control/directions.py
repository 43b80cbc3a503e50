"""How to point a client at a run. People read this, so it never holds the access key."""

import shlex

from ..child import Addresses
from ..runs import DEFAULT, Run
from .calls import Directions


def directions(addresses: Addresses, run: Run) -> Directions:
    placeholder = "ACCESS_KEY" if addresses.access_key else None
    prefix = f"/~{placeholder}" if placeholder else ""
    if run.name != DEFAULT:
        prefix += f"/@{run.name}"
    base_urls = {}
    for name, service in run.services.items():
        if service.upstream.protocol != "site":
            base_urls[name] = [f"{addresses.url}{prefix}/{name}"]
            if name in addresses.own_urls:
                base_urls[name].append(addresses.own_urls[name] + prefix)
    settings = addresses.interception(run.name, placeholder)
    pairs = " ".join(f"{name}={shlex.quote(value)}" for name, value in settings.items())
    return Directions(base_urls, pairs and f"export {pairs}")
