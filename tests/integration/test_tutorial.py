import os
import signal
from contextlib import suppress

import pytest

from support.command import ROOT
from support.lightrag import DIMENSIONS, VENV, VOCABULARY, model
from support.manual import DOCS
from support.standin import free_port
from support.tutorial import follow

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def no_server_left(here):
    """One that a set-up has started outlives the shell, if the tutorial stops halfway."""
    yield
    with suppress(FileNotFoundError, ProcessLookupError):
        os.kill(int((here / "lightrag.pid").read_bytes()), signal.SIGTERM)


def test_the_lightrag_tutorial_does_what_it_shows(standin, here):
    text = (DOCS / "tutorials/lightrag.md").read_text(encoding="utf-8")
    for shown, used in {
        "9621": str(free_port()),
        "https://api.openai.com": standin(model).url,
        "EMBEDDING_DIM=1536": f"EMBEDDING_DIM={DIMENSIONS}",
        "~/ragsnap": f"'{ROOT}'",
    }.items():
        assert shown in text
        text = text.replace(shown, used)
    follow(
        text,
        here / "transcript",
        PATH=f"{VENV / 'bin'}{os.pathsep}{os.defpath}",
        TIKTOKEN_CACHE_DIR=str(VOCABULARY),
        COSINE_THRESHOLD="0.05",  # The stand-in's vectors are sparse.
    )
