import shutil

import pytest

from support.data import FIXTURES


@pytest.fixture(autouse=True)
def old_project(here):
    """The working folder is a project that an earlier release left behind."""
    shutil.copytree(FIXTURES / "e83bbd1", here, dirs_exist_ok=True)
