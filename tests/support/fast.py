"""The pytest plugin behind `./run test --fast`: only unmarked tests, on a machine that seems to have nothing installed.

So a test that lacks its marker fails for its author too, and not only for someone with a bare machine.
"""

import gc
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.instance import Instance

MARKERS = {"root", "docker", "browser", "node", "postgres", "system", "slow"}
BASIC_PROGRAMS = {"sh", "bash", "cat", "echo", "env", "false", "head", "printf", "sleep", "true", "uname", "wc", "yes"}
_FULL_PATH = os.environ["PATH"]


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="only the tests that have no marker")
    parser.addoption("--not-fast", action="store_true", help="only the tests that --fast leaves out")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import lives to the end, so looking for garbage in it only costs time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(config, items):
    if config.option.fast or config.option.not_fast:
        fast, marked = [], []
        for item in items:
            (marked if MARKERS & {mark.name for mark in item.iter_markers()} else fast).append(item)
        items[:], left_out = (fast, marked) if config.option.fast else (marked, fast)
        config.hook.pytest_deselected(items=left_out)


@pytest.fixture(scope="session", autouse=True)
def bare_machine(pytestconfig):
    if not pytestconfig.option.fast:
        yield
        return
    sys.addaudithook(_refuse_other_programs)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        for name in BASIC_PROGRAMS:
            Path(folder, name).symlink_to(shutil.which(name))
        patch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), folder]))
        patch.setattr(Instance, "forks", True)
        yield


def _refuse_other_programs(event, arguments):
    if event == "subprocess.Popen" and (found := shutil.which(arguments[0], path=_FULL_PATH)):
        program = Path(os.fsdecode(found))
        installed = program.is_relative_to("/usr") or program.is_relative_to("/bin") or ".tools" in program.parts
        if installed and program.name not in BASIC_PROGRAMS and not program.samefile(sys.executable):
            pytest.fail(f"This test runs {program}, so it needs one of the markers in pyproject.toml.")
