import pytest

from tests.approvals.desk import ENV, RULES
from tests.support.instance import Instance, closed_address


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream):
    with closed_address() as closed:
        # Anything that heeded these would fail.
        ambient = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "https_proxy"), f"http://{closed}")
        env = ENV | ambient | {"NO_PROXY": "", "no_proxy": ""}
        with Instance(tmp_path_factory.mktemp("gate"), RULES, upstream=shared_upstream, env=env) as running:
            yield running


@pytest.fixture
def rules(gate):
    """Changes the rules for one test."""
    yield gate.write_rules
    gate.write_rules(RULES)


@pytest.fixture
def session(gate):
    return gate.session(tainted=True)
