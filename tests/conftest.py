import os

import pytest
from hypothesis import settings

from tests.support.browser import chromium
from tests.support.http2 import Http2Upstream
from tests.support.instance import closed_address
from tests.support.smtp_service import MailService
from tests.support.upstream import Upstream

pytest_plugins = ["tests.support.fast"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module")
def version():
    return "HTTP/1.1"


@pytest.fixture(scope="module")
def shared_upstream(tmp_path_factory, version):
    """For a module's own `serve` fixture."""
    with (Http2Upstream if version == "HTTP/2" else Upstream)(tmp_path_factory.mktemp("upstream")) as server:
        yield server


@pytest.fixture
def upstream(shared_upstream):
    """The module's upstream, with nothing received yet."""
    shared_upstream.reset()
    return shared_upstream


@pytest.fixture(scope="module")
def shared_service(shared_upstream):
    """An SMTP service that the upstream's CA vouches for."""
    with MailService(shared_upstream.authority, shared_upstream.authority) as running:
        yield running


@pytest.fixture
def service(shared_service):
    shared_service.reset()
    return shared_service


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def closed():
    """HOST:PORT of a socket that refuses connections."""
    with closed_address() as address:
        yield address


def pytest_collection_modifyitems(items):
    def is_pointless(item):
        params = getattr(item, "callspec", None) and item.callspec.params
        return params and params.get("version") == "HTTP/2" and item.get_closest_marker("http1")

    items[:] = [item for item in items if not is_pointless(item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """A test that is skipped in CI proves nothing, so there it fails."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report
