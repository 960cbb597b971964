import pytest
from hypothesis import settings

from tests.support.upstream import Upstream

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
