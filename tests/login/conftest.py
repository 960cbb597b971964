import pytest

from tests.login.site import Site, oidc_provider
from tests.support.browser import chromium


@pytest.fixture(scope="module")
def provider():
    with oidc_provider() as client:
        yield client


@pytest.fixture
def site(upstream, provider):
    return Site(upstream, provider)


@pytest.fixture(scope="module")
def browser(shared_upstream):
    """No other name resolves, not even localhost. So a callback by that name is as if on another machine."""
    rules = f"MAP auth.test 127.0.0.1:{shared_upstream.port}, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with chromium(f"--host-resolver-rules={rules}") as running:
        yield running
