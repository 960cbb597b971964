import pytest

from tests.admin.site import RULES, Site
from tests.support.instance import Instance


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream) as running:
        yield running


@pytest.fixture
def site(gate):
    with Site(gate) as client:
        yield client
