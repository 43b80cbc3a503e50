"""There is no Docker engine here, so the containers' commands run outside one."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support.command import ROOT, ragsnap, serve
from support.pipelines import lightrag_answer

pytestmark = pytest.mark.integration


def test_the_compose_file_is_valid_and_its_commands_work(standin, here, monkeypatch):
    shutil.copy(ROOT / "docker-compose.yml", here)
    shutil.copy(ROOT / ".env.example", here / ".env")
    command = [
        ROOT / ".venv-programs/bin/docker-compose",
        "--profile",
        "*",
        "config",
        "--format",
        "json",
    ]
    services = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[
        "services"
    ]
    proxy, evaluator = services["proxy"], services["evaluator"]
    assert (
        services.keys() == {"proxy", "evaluator", "lightrag"}
        and evaluator["volumes"][0]["read_only"]
    )

    lightrag = standin(lambda _: lightrag_answer("probezeit.md"))
    for name, value in (proxy["environment"] | evaluator["environment"]).items():
        monkeypatch.setenv(name, value.replace("http://lightrag:9621", lightrag.url))
    shutil.copytree(ROOT / "testcases", here / "testcases")
    with serve(*proxy["command"][2:]) as served:
        check = json.loads(
            re.search(r'CMD (\["python".*)', (ROOT / "Dockerfile").read_text(encoding="utf-8"))[1]
        )
        subprocess.run(
            [sys.executable, "-c", check[2].replace("8790", str(served.port))], check=True
        )
        monkeypatch.setenv("RAGCHECKER_LIGHTRAG_URL", f"{served.url}/lightrag")
        for mode in ("record", "replay"):
            ragsnap("mode", mode)
            assert "12 of 12 scored" in ragsnap(*evaluator["entrypoint"][1:]).out
    fingerprint = ["/_ragsnap/health", "/documents/paginated"]
    assert [each.target for each in lightrag.seen] == fingerprint + ["/query/data"] * 12
