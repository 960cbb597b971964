import pytest

from tests.access.office import RULES, oidc_flags
from tests.support.instance import Instance, free_port


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    folder, admin = tmp_path_factory.mktemp("gate"), f"127.0.0.1:{free_port()}"
    flags = ["--admin", admin, *oidc_flags(folder, f"http://{admin}")]
    with Instance(folder, RULES, upstream=shared_upstream, flags=flags) as running:
        yield running
