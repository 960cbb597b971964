"""The fuzz targets without atheris: over their seeds, and over every input that once broke one."""

import pytest

from fuzz.target import FINDS
from fuzz.targets import TARGETS

KEPT = sorted(FINDS.glob("*/*"))


@pytest.mark.parametrize("name", TARGETS)
def test_every_seed_is_accepted_and_so_reaches_the_checks(name):
    assert TARGETS[name].seeds
    for seed in TARGETS[name].seeds:
        TARGETS[name].check(seed)


@pytest.mark.parametrize("path", KEPT, ids=[f"{path.parent.name}/{path.name}" for path in KEPT])
def test_a_find_stays_fixed(path):
    TARGETS[path.parent.name].run(path.read_bytes())
