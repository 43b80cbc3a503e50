"""The fuzzer is not installed for `make test`, so this keeps its targets in step with the code."""

import pytest
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_fuzz_target_holds_for_its_seeds(name):
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(seed.encode())
