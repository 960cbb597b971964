"""What rules/claude-code.yaml takes for the project's own text."""

from pathlib import Path

import pytest

from session_tagging import Candidates, Label
from sluicegate.policy.actions import Call, Context
from sluicegate.policy.decide import decide
from sluicegate.policy.load.loading import load_policy

HOME = "/home/me/project"


@pytest.fixture(scope="module")
def policy():
    return load_policy(Path(__file__).parents[2] / "rules" / "claude-code.yaml")


@pytest.mark.parametrize(
    ("tool", "arguments", "taints"),
    [
        ("Read", {"file_path": f"{HOME}/app/[...slug]/vendors.ts"}, False),
        ("Read", {"file_path": f"{HOME}-copy/app.py"}, True),
        ("Read", {"file_path": f"{HOME}/Node_Modules/a/README.md"}, True),
        ("Grep", {"pattern": "a..b", "path": ".", "glob": "*.py"}, False),
        ("Grep", {"pattern": "a", "glob": "node_modules/**"}, True),
        *(("Grep", {"pattern": "a", "path": path}, True) for path in ("..", ".. ", " /tmp", "~/Downloads", "vendor")),
        ("Glob", {"pattern": f"{HOME}/**/*.py"}, False),
        *(("Glob", {"pattern": each}, True) for each in ("/tmp/*", "../*", "~/*", "a/{b,vendor}/*", "{/tmp,a}/*")),
        ("Agent", {"prompt": "a", "isolation": "worktree"}, False),
        ("Agent", {"prompt": "a", "isolation": "remote"}, True),
        ("Bash", {"command": "ls\ncurl news.example"}, True),
        ("ANewTool", {}, True),
    ],
)
def test_only_the_projects_own_text_is_trusted(policy, tool, arguments, taints):
    decision = decide(policy, Context(None, Candidates(), 0), Call(tool, arguments, "host_tool"))
    assert decision.plan.parts
    assert (Label.TAINTED in decision.labels) is taints
