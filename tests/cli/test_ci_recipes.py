"""The recipes of docs/how-to/ci.md, as they stand there. `pip` and `gh` only note their calls."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qs

import pytest
import yaml
from markdown_it import MarkdownIt

from support.command import ROOT
from support.manual import DOCS
from support.pipelines import SEARCHING, write, write_cases

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the recipes are for Linux")

WORKFLOW = ".github/workflows/retrieval.yml"


def block(words):
    blocks = MarkdownIt().parse((DOCS / "how-to/ci.md").read_text(encoding="utf-8"))
    (found,) = (each.content for each in blocks if each.type == "fence" and words in each.content)
    return found


def shell(script, **variables):
    path = [str(Path("bin").resolve()), str(Path(sys.executable).parent), os.environ["PATH"]]
    environment = os.environ | {"PATH": os.pathsep.join(path)} | variables
    return subprocess.run(["bash", "-ec", script], env=environment, check=False).returncode


def read(name):
    return Path(name).read_text(encoding="utf-8")


@pytest.mark.integration
def test_actionlint_accepts_the_workflow(here):
    programs = ROOT / ".venv-programs/bin"
    lint = [programs / "actionlint", "-shellcheck", programs / "shellcheck"]
    subprocess.run([*lint, write(WORKFLOW, block(WORKFLOW))], check=True)


@pytest.mark.slow
def test_the_recipes_pass_and_fail_with_the_gate(here, standin):
    search = standin(lambda _: {"results": [{"url": "https://example.org/a.pdf"}]})
    write("ragsnap.yaml", f"upstreams: {{search: {{url: '{search.url}', preset: srezai}}}}")
    write("searching.py", SEARCHING)
    write("pipelines.py", "from searching import retrieve as keywords")
    write_cases({"eins": ["a.pdf"]})
    for name in "pip", "gh":
        Path(write(f"bin/{name}", f'#!/bin/sh\necho "$@" >> {name}.log')).chmod(0o755)
    assert shell(block("--save-baseline baseline.json")) == 0

    notes = []
    gitlab = standin(lambda seen: notes.append(seen) or {})
    steps = yaml.safe_load(block(WORKFLOW))["jobs"]["gate"]["steps"]
    job = yaml.safe_load(block(".gitlab-ci.yml"))["retrieval"]
    variables = {"GITHUB_STEP_SUMMARY": "shown.md", "NUMBER": "7", "COMMENT_TOKEN": "t"}
    variables |= {"CI_API_V4_URL": gitlab.url, "CI_MERGE_REQUEST_IID": "7", "no_proxy": "*"}
    variables |= {"CI_MERGE_REQUEST_PROJECT_ID": "3"}
    for status, outcome in enumerate(["Gate passed", "Gate failed"]):
        runs = [step for step in steps if "run" in step]
        assert [shell(step["run"], **variables) for step in runs] == [0, status, 0, 0]
        assert all("!cancelled()" in step["if"] for step in runs[2:])
        assert outcome in read("shown.md")
        assert "pr comment 7 --body-file summary.md" in read("gh.log")
        Path("summary.md").unlink()

        assert shell("\n".join(job["script"]), **variables) == status
        assert shell("\n".join(job["after_script"]), **variables) == 0
        assert notes[-1].path == "/projects/3/merge_requests/7/notes"
        assert outcome in parse_qs(notes[-1].body.decode())["body"][0]
        artifacts = job["artifacts"]
        assert all(Path(p).exists() for p in [*artifacts["paths"], artifacts["reports"]["junit"]])
        write(
            "pipelines.py", "from searching import retrieve\nkeywords = lambda p: retrieve(p)[1:]"
        )
