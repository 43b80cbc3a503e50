import errno
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from random import Random

import pytest

from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.judgements.sample import Sample, SampleRow
from ragsnap.evaluator.workflows.experiment_report import ExperimentReport
from support.checked import answers, pages
from support.command import RAGSNAP, ragsnap
from support.pipelines import write
from support.reports import saved, scoring
from support.sampled import PAGE, ROWS, grades, sheet
from support.viewer import client, viewer


@pytest.fixture
def http():
    sheet()
    with viewer() as link, client(link) as opened:
        yield opened


def give(http, row, grade, seen=""):
    return http.post(f"/sample/item?id={row.id}", data={"grade": grade, "seen": seen})


def test_grading_leads_to_the_next_blank_item_and_then_to_those_skipped(http):
    assert "Item 1 of 3" in http.get("/sample").text
    assert "Item 3 of 3" in give(http, ROWS[1], 1).text
    first = give(http, ROWS[2], 3).text
    assert "Item 1 of 3" in first
    assert "2 of 3 items graded, 1 of 2 cases complete" in first
    assert "Every item is graded" in give(http, ROWS[0], 0).text
    assert grades() == [0, 1, 3]


def test_a_grade_is_shown_corrected_and_taken_back(http):
    assert "Previous (0 no)" in give(http, ROWS[0], 0).text
    assert 'aria-pressed="true"><kbd>0' in http.get(f"/sample/item?id={ROWS[0].id}").text
    give(http, ROWS[0], 1, seen=0)
    assert "1 yes" in http.get("/sample/all").text
    assert "Item 1 of 3" in give(http, ROWS[0], "", seen=1).text
    assert grades() == [None] * 3


@pytest.mark.parametrize("second", [0, ""])
def test_a_grade_given_elsewhere_is_replaced_only_once_it_was_seen(http, second):
    give(http, ROWS[0], 1)
    assert give(http, ROWS[0], 1).is_success
    refused = give(http, ROWS[0], second)
    assert (refused.status_code, grades()[0]) == (422, 1)
    assert "Not saved: This item was graded 1 elsewhere" in refused.text
    assert 'name="seen" value="1"' in refused.text
    assert give(http, ROWS[0], second, seen=1).is_success
    assert grades()[0] != 1


@pytest.mark.parametrize("grade", [2, -1, "ja"])
def test_what_is_no_grade_for_the_item_changes_nothing(http, grade):
    before = Path("sample.csv").read_bytes()
    assert give(http, ROWS[0], grade).is_client_error
    assert Path("sample.csv").read_bytes() == before


def test_a_grade_follows_its_item_when_the_sheet_is_changed(http):
    http.get("/sample")
    sheet(ROWS[:0:-1])
    assert "no such item" in give(http, ROWS[0], 1).text
    give(http, ROWS[2], 2)
    assert grades() == [2, None]


def test_a_grade_that_cannot_be_written_leaves_the_item_and_the_file(http, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    give(http, ROWS[0], 1)
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        failed = give(http, ROWS[1], 0)
    assert "Not saved: Cannot write sample.csv: No space left" in failed.text
    assert "Item 2 of 3" in failed.text
    assert 'aria-pressed="true"' not in failed.text
    assert grades() == [1, None, None]
    assert "Item 3 of 3" in give(http, ROWS[1], 0).text


def test_copies_of_a_row_that_disagree_are_one_item_to_grade(http):
    give(http, ROWS[0], 1)
    text = Path("sample.csv").read_text(encoding="utf-8")
    copy = text.splitlines()[1].replace('"1"', '"0"')
    Path("sample.csv").write_text(f"{text}{copy}\n", encoding="utf-8")
    assert "Item 1 of 3" in http.get("/sample").text
    give(http, ROWS[0], 0)
    assert grades() == [0, None, None, 0]


def test_a_page_is_shown_as_text(http):
    shown = http.get(f"/sample/item?id={ROWS[2].id}").text
    assert PAGE not in shown
    assert PAGE in unescape(shown)


def test_a_missing_or_damaged_sheet_is_explained(http):
    assert 'href="/sample"' in http.get("/reports").text
    Path("sample.csv").write_text("case,document,grade\nc,d,1\n", encoding="utf-8")
    assert "Name a sheet that" in http.get("/sample").text
    Path("sample.csv").unlink()
    assert "ragsnap sample OLD.json" in http.get("/sample").text
    assert 'href="/sample"' not in http.get("/reports").text
    assert give(http, ROWS[0], 1).is_client_error
    assert not Path("sample.csv").exists()


def words(response):
    return " ".join(unescape(re.sub("<[^>]*>", "", response.text)).split())


@pytest.mark.parametrize(("make", "metric"), [(answers, "answer_judged"), (pages, "recall")])
def test_a_blind_sample_leads_to_the_terminals_corrected_verdict(make, metric):
    world = make(Random(1), 40)
    files = saved(world.versions, "my reports")
    saved(make(Random(2), 3).versions[:1] if make is answers else [], "my reports/other")
    ragsnap("sample", *files, "-n", 12, "-o", "it's.csv")
    comparison = f"/reports/compare?a=00.json&b=01.json&metric={metric}"
    with viewer("my reports", "it's.csv") as link, client(link) as http:
        assert "the judge is unchecked" in words(http.get(comparison))
        shown = http.get("/sample")
        for row in Sample.read(Path("it's.csv")).rows:
            for blind in (shown, http.get("/sample/all")):
                assert not re.search(r"GEHEIM|richter|\bneu\b|\.json", blind.text)
            assert row.id in str(shown.url)
            shown = give(http, row, world.grade_of(row))
        (command,) = map(unescape, re.findall("<pre><code>(.*)</code>", shown.text))
        found = ragsnap(*shlex.split(command)[1:], "--json", status=None).json
        assert (found["first"], found["second"], found["metric"]) == ("alt", "neu", metric)
        assert found["judge"]["gradedCases"] == 12
        assert "kappa" in found["claim"]
        page = words(http.get(comparison))
        assert found["claim"].replace("`", "") in page
        assert command in page
        assert "Each case's scores are model-labelled (richter-1), and not corrected" in page


@pytest.mark.parametrize(("graded", "state"), [(0, "unchecked"), (12, "corrected")])
def test_the_list_says_whose_grades_an_experiment_rests_on(graded, state):
    world = answers(Random(1), 20)
    found = compare(world.versions, "answer_judged", sample=world.sample(graded))
    experiment = ExperimentReport(
        **dict(found), snapshot="s", snapshot_id="0" * 64, attributions=[], problems=[], spending={}
    )
    write("reports/experiment_1.json", experiment.as_json())
    with viewer() as link, client(link) as http:
        assert f"model-labelled (richter-1), {state}" in http.get("/reports").text


def test_another_file_of_the_samples_name_does_not_stop_a_comparison():
    saved(answers(Random(1), 10).versions, "reports/judged")
    saved([scoring("a", [0, 1]), scoring("b", [1, 1])], "reports/plain")
    Path("sample.csv").write_text("x,y\n1,2\n", encoding="utf-8")
    with viewer() as link, client(link) as http:
        judged, plain = (
            words(
                http.get(f"/reports/compare?a={name}/00.json&b={name}/01.json").raise_for_status()
            )
            for name in ("judged", "plain")
        )
    assert "The sample is not used. sample.csv: the column" in judged
    assert "the judge is unchecked" in judged
    assert "sample.csv" not in plain


@contextmanager
def viewer_process():
    command = [*RAGSNAP, "view", "--no-browser", "--sample", "check.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            assert "/sample?token=" in link
            with client(link.replace("/sample?", "/?")) as opened:
                yield opened
        finally:
            process.terminate()


@pytest.mark.slow
def test_two_viewers_on_one_file_lose_no_grade():
    rows = [SampleRow(f"c{n}", "relevance", "Wer?", document="d") for n in range(60)]
    sheet(rows, "check.csv")
    with viewer_process() as one, viewer_process() as other, ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda n: give((one, other)[n % 2], rows[n], n % 4), range(60))
        assert all(reply.is_success for reply in replies)
    assert grades("check.csv") == [n % 4 for n in range(60)]
