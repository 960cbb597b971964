"""A short run of bench/kills.py."""

import pytest

from tests.support import kills
from tests.support.instance import Instance

pytestmark = pytest.mark.slow


def test_promise_2_kills_lose_no_label_row_or_spent_approval(tmp_path, upstream, monkeypatch):
    monkeypatch.setattr(Instance, "forks", True)
    outcome = kills.run(tmp_path, upstream, 4, seed=1)
    assert outcome.is_sound, outcome
    assert outcome.cut_off and outcome.tainted >= 4 and outcome.approved_sends >= 4 and outcome.grants >= 4
