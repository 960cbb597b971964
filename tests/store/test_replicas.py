"""Two real instances on one PostgreSQL."""

import json

import pytest

from tests.support.allowances import RULES
from tests.support.instance import Instance, assert_refused, sluicegate
from tests.support.postgres import PASSWORD
from tests.support.races import Replica, race, race_for_allowances, race_with_an_open_stream, replicas

pytestmark = pytest.mark.postgres


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
def pair(tmp_path_factory, url, shared_upstream):
    with replicas(tmp_path_factory.mktemp("replicas"), url, shared_upstream) as running:
        yield running


def test_taint_only_rises_across_replicas_and_an_approval_is_spent_once(pair, url, upstream):
    assert [race(*order, upstream) for order in (pair, pair[::-1]) * 15] == [(0, 1)] * 30
    result = json.loads(sluicegate("log", "verify", "--json", "--store", url).stdout)
    assert result["ok"] and result["rows"] >= 30 * 5


def test_replicas_share_uses_and_grants_and_stop_each_others_open_streams(pair, upstream):
    for order in (pair, pair[::-1]) * 3:
        assert race_for_allowances(*order, upstream) == (1, 2)
        assert race_with_an_open_stream(*order, upstream) == 0


def test_replicas_share_a_ca(pair):
    assert pair[0].gate.ca.read_bytes() == pair[1].gate.ca.read_bytes()


def test_an_outage_is_a_refusal_and_needs_no_restart(pair, postgres, upstream):
    session = pair[0].gate.session()
    assert all(replica.send(session).ok for replica in pair)
    upstream.reset()
    postgres.stop()
    try:
        refusals = [replica.send(session) for replica in pair]
    finally:
        postgres.start()
    for replica, refusal in zip(pair, refusals, strict=True):
        assert_refused(refusal, "store_unavailable", upstream)
        assert PASSWORD not in replica.gate.output + refusal.text
    assert all(replica.send(session).ok for replica in pair)


def test_a_moved_session_is_still_tainted(tmp_path, postgres, upstream):
    url = postgres.new_database()
    with Instance(tmp_path, RULES, upstream=upstream) as gate:
        session = gate.session()
        assert Replica(gate).read(session).ok
        assert "is running" in gate.cli("store", "move", "--store", url).stderr
    head = gate.cli("log", "head").stdout
    moved = gate.cli("store", "move", "--store", url)
    assert moved.returncode == 0 and PASSWORD not in moved.stdout
    upstream.reset()
    with Instance(tmp_path, RULES, upstream=upstream, flags=["--store", url]) as gate:
        assert_refused(Replica(gate).send(session), "approval_required", upstream)
    assert gate.cli("log", "verify", "--store", url, "--head", head).returncode == 0
