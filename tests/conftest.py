import os

import pytest
from hypothesis import settings

from tests.support.instance import closed_address
from tests.support.upstream import Upstream

pytest_plugins = ["tests.support.fast"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def shared_upstream(tmp_path_factory):
    """For a module's own `serve` fixture."""
    with Upstream(tmp_path_factory.mktemp("upstream")) as server:
        yield server


@pytest.fixture
def upstream(shared_upstream):
    """The module's upstream, with nothing received yet."""
    shared_upstream.reset()
    return shared_upstream


@pytest.fixture(scope="session")
def closed():
    """HOST:PORT of a socket that refuses connections."""
    with closed_address() as address:
        yield address


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A test that is skipped in CI proves nothing, so there it fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report
