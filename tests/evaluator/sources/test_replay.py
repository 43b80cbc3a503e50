from pathlib import Path

import pytest

from ragsnap.evaluator import replay
from support.command import ragsnap
from support.web import FREEZE, B, C


@pytest.mark.parametrize(("base", "flags"), [("/v1", []), ("", ["--search-path", "/v1/search"])])
def test_the_older_spelling_is_frozen_and_replayed_from_python(service, web, base, flags):
    web.texts[C] = None
    ragsnap(
        "freeze",
        "queries.txt",
        "--upstream",
        f"search={service.url}{base}",
        "--snapshot",
        "s",
        *flags,
    )
    assert {seen.path for seen in service.seen} == {"/v1/search", "/v1/read_url"}
    Path("ragsnap.yaml").unlink()
    (first, _), (second, results) = replay("s", lambda query, results: (query, results))
    assert (first, second) == ("Größe", "отпуск")
    assert [(r.url, r.title, r["snippet"], r.content[:5]) for r in results] == [
        (B, "Titel", "Auszug", "Текст"),
        (C, "Titel", "Auszug", ""),
    ]


def test_pages_that_were_never_read_do_not_pass_as_dead(web):
    ragsnap(*FREEZE, "--top", 1, "--search-param", "num=2")
    with pytest.warns(UserWarning, match="never read"):
        assert replay("s", lambda _, results: [r.state for r in results]) == [
            ["read", "read"],
            ["read", "unread"],
        ]
