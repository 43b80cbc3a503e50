import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ragsnap.store.lock import Locked, editing

COUNT = """
from pathlib import Path
from ragsnap.store.files import write_text
from ragsnap.store.lock import editing

for _ in range(30):
    with editing(Path("count.txt")):
        write_text(Path("count.txt"), str(int(Path("count.txt").read_text()) + 1))
"""


def test_no_edit_is_lost_between_processes_or_threads():
    Path("count.txt").write_text("0", encoding="utf-8")
    others = [subprocess.Popen([sys.executable, "-c", COUNT]) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: exec(COUNT, {}), range(2)))
    assert [each.wait() for each in others] == [0, 0]
    assert Path("count.txt").read_text(encoding="utf-8") == "120"
    assert not list(Path().glob(".count*"))


def test_an_edit_that_waits_in_vain_names_the_file():
    with editing(Path("a.csv")), pytest.raises(Locked, match=r"still changing a\.csv"):
        editing(Path("a.csv"), wait=0)
