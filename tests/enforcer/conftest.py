import pytest

from tests.support.instance import Instance
from tests.support.mail_rules import ENV, RULES


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with Instance(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream, env=ENV) as running:
        yield running
