"""The real servers' cases can't tell which of a tool's cases a call fell under. The rules' own tests can."""

from pathlib import Path

from tests.support.instance import sluicegate


def test_labels_that_turn_on_an_argument():
    done = sluicegate("check", "--rules", Path(__file__).with_name("labels.yaml"))
    assert done.returncode == 0 and "5 tests passed" in done.stdout, done.stdout + done.stderr
