"""Unedited scripts under `ragsnap run`."""

import json
import sys

from .command import spawned
from .pipelines import write


def configure(upstreams, **settings):
    write(
        "ragsnap.yaml", json.dumps({"upstreams": upstreams, "ca_file": "private.pem", **settings})
    )


def run(mode, *command, status=0):
    return spawned("run", "--mode", mode, "--snapshot", "s", "--", *command, status=status)


def python(code):
    return sys.executable, "-c", code
