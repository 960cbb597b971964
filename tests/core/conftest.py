import pytest

from tests.core.rules import ENV, RULES
from tests.support.gate import Gate


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Gate(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream, env=ENV) as running:
        yield running
