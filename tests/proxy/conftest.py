import pytest

from tests.support.proxy import Raw, new_gate
from tests.support.upstream import Upstream


@pytest.fixture(scope="module")
def shared_plain(tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("plain"), tls=False) as server:
        yield server


@pytest.fixture
def plain(shared_plain):
    """The upstream on port 80."""
    shared_plain.reset()
    return shared_plain


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, shared_plain):
    flags = ["--connect-to", f":80:127.0.0.1:{shared_plain.port}", "--dns", "127.0.0.1:0"]
    with new_gate(tmp_path_factory.mktemp("gate"), upstream=shared_upstream, flags=flags) as running:
        yield running
    assert "Traceback" not in running.output


@pytest.fixture
def raw(gate):
    with Raw(gate) as connection:
        yield connection
