from queue import Queue

import pytest

from ragsnap.cli import output
from support.command import ragsnap, serve
from support.pipelines import write, write_cases


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--timeout", "0"),
        ("--timeout", "0.0ms"),
        ("--timeout", "-1"),
        pytest.param("--timeout", "9" * 400, id="endless"),
        ("--max-drop", "nan"),
        ("--repeats", "0"),
    ],
)
def test_a_value_that_makes_no_sense_is_refused(flag, value):
    write_cases({"eins": ["a.pdf"]})
    write("pipeline.py", "def retrieve(prompt): return ['a.pdf']")
    refused = ragsnap(
        "eval", "cases.yaml", "--function", "pipeline:retrieve", flag, value, status=2
    )
    assert flag in refused.err


def test_redirected_progress_is_a_plain_line_even_while_nothing_advances(monkeypatch):
    lines = Queue()
    monkeypatch.setattr(output, "note", lines.put)
    monkeypatch.setattr(output, "_FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(output, "_LATER_WAIT_SECONDS", 0.01)
    with output.progress() as advance:
        assert lines.get(timeout=60).startswith("Working (")
        advance("Scoring", 3, 1200)
        while (line := lines.get(timeout=60)).startswith("Working"):
            pass
    assert line.startswith("Scoring: 3 of 1,200 (")


def test_quick_work_prints_no_progress(capsys):
    with output.progress() as advance:
        advance("Scoring", 1, 1)
    assert capsys.readouterr().err == ""


def test_serve_says_that_lightrags_web_ui_needs_a_port(upstream):
    with serve("--mode", "live", "--upstream", f"lightrag={upstream.url}") as proxy:
        assert proxy.stop() == 0
        banner = proxy.process.stdout.read()
    assert "login page under /lightrag" in banner and "`port`" in banner
