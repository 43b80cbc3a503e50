"""pytest's entry point: the fixture, which is the proxy's, and pruning, which needs the evaluator.

pytest loads this in every project that has ragsnap installed, so it imports little.
"""

import pytest

pytest_plugins = ["ragsnap.proxy.pytest_plugin"]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ragsnap")
    group.addoption(
        "--ragsnap-prune",
        action="store_true",
        help="after recording, list the exchanges that no test used, and offer to remove them",
    )
    group.addoption("--ragsnap-yes", action="store_true", help="prune without asking")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("ragsnap_prune"):
        if config.getoption("ragsnap_mode") != "record":
            raise pytest.UsageError("--ragsnap-prune changes snapshots. Add --ragsnap-mode=record.")
        from . import pytest_prune

        config.pluginmanager.register(pytest_prune)
