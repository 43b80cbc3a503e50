from pathlib import Path

import pytest

from support import surface


@pytest.mark.parametrize("lister", [surface.commands, surface.python_names, surface.json_keys])
def test_nothing_public_is_gone(lister):
    pinned = Path(f"{lister.__name__}.txt").read_text(encoding="utf-8").splitlines()
    gone = sorted(set(pinned) - set(lister()))
    assert pinned
    assert gone == []
