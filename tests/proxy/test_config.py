from pathlib import Path

import pytest

from ragsnap.proxy.config import load_config
from ragsnap.traffic.errors import InputError
from support.command import ragsnap

UPSTREAM = "upstreams:\n  search:\n    url: http://localhost:1\n"


def write(text, name="ragsnap.yaml", encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding)


def test_flags_beat_variables_which_beat_dotenv_and_the_file(monkeypatch):
    write("listen: localhost:1\nsnapshot: 007\n")
    assert (load_config().listen, load_config().snapshot) == ("localhost:1", "007")
    write("RAGSNAP_LISTEN=localhost:2  # a comment\r\n", ".env", "utf-16")
    assert load_config().listen == "localhost:2"
    monkeypatch.setenv("RAGSNAP_LISTEN", "localhost:3")
    assert (load_config().listen, load_config(listen="localhost:4").listen) == (
        "localhost:3",
        "localhost:4",
    )


def test_an_upstream_flag_changes_the_url_and_keeps_the_rules():
    write(UPSTREAM + "    preset: srezai\n    rate: 10/10s\n")
    upstreams = load_config(
        upstreams=["search=http://localhost:2/", "lightrag=http://localhost:3"]
    ).upstreams
    assert (upstreams["search"].url, upstreams["search"].rate) == ("http://localhost:2", (10, 10))
    assert (upstreams["search"].preset, upstreams["lightrag"].preset) == ("srezai", "lightrag")


def test_the_snapshots_folder_is_beside_the_config(here):
    (here / "sub").mkdir()
    write("snapshots: kept\n", "sub/other.yaml")
    assert load_config(Path("sub/other.yaml")).snapshots == Path("sub/kept")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lisen: x\n", "line 1: unknown key 'lisen'. Did you mean 'listen'"),
        (UPSTREAM + "    presett: x\n", "line 4: unknown key 'presett'. Did you mean 'preset'"),
        (UPSTREAM + "    preset: srezia\n", "line 4: .*Did you mean 'srezai'"),
        (UPSTREAM + "    ignore:\n      jsno: []\n", "line 5: .*Did you mean 'json'"),
        (UPSTREAM + "    ignore: {json: [trace_id]}\n", "line 4: .*not a JSONPath"),
        (
            UPSTREAM + "    routes:\n      - {path: /a, knd: probe}\n",
            "line 5: .*Did you mean 'kind'",
        ),
        (
            UPSTREAM + "    routes:\n      - {path: /a, kind: once}\n",
            "line 5: kind: expected 'frozen'",
        ),
        (UPSTREAM + "    failed: '@.a == 1e999'\n", "line 4: .*not a JSONPath"),
        (UPSTREAM + "    rate: fast\n", "line 4: .*such as 10/10s"),
        (UPSTREAM + "    url: http://b\n", "line 4: 'url' is given twice"),
        ("upstreams:\n  a:\n    url: localhost:9621\n", "line 3: .*not a URL such as"),
        ("upstreams:\n  a:\n    port: 1\n", "line 2: upstream 'a' needs a `url`"),
        ("upstreams:\n  _a: http://b\n", "line 2: .*starts with a letter"),
        ("upstreams:\n\ta: b\n", "line 2: .*tab"),
        ("- a\n", "line 1: expected lines of the form"),
        ("a: &a [*a]\n", "line 1: the aliases here expand without end"),
        ("a: " + "[" * 100 + "]" * 100, "line 1: this is nested deeper"),
    ],
    ids=lambda text: ascii(text[-24:]),
)
def test_a_mistake_names_the_file_the_line_and_the_mend(text, message):
    write(text)
    with pytest.raises(InputError, match=f"ragsnap.yaml, {message}"):
        load_config()


def test_init_writes_a_valid_config_and_overwrites_none():
    ragsnap("init")
    assert load_config().upstreams["lightrag"].port == 9622
    assert "already exists" in ragsnap("init", status=2).err
