"""A coding agent under the shipped rules, with a grant."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.hooks.host import Conversation, newest_session
from tests.support.instance import Instance
from tests.support.postgres import PostgresServer

RULES = (Path(__file__).parents[2] / "rules/claude-code.yaml").read_text()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def gate(tmp_path_factory, project):
    with Instance(tmp_path_factory.mktemp("gate"), RULES.replace("/home/me/project", str(project))) as running:
        yield running


def tainted(gate):
    conversation = Conversation(gate)
    conversation.fetch()
    return conversation


def edit(conversation, path, tool="Edit"):
    return conversation.before(tool, {"file_path": str(path), "new_string": "a"})


def asked(refusal):
    assert "(approval_required)" in (refusal or "allowed")
    return re.search(r"Approval: (\w+)", refusal)[1]


def grant(gate, refusal, **narrower):
    return gate.admin("POST", f"/v1/approvals/{asked(refusal)}/grant", json={"by": "Ann", **narrower})


def test_one_approval_covers_thirty_files_across_a_kill_and_the_push_is_still_gated(gate, project):
    agent, other = tainted(gate), tainted(gate)
    refusal = edit(agent, project / "0.py")
    assert f"Edit, Write, NotebookEdit in {project}" in gate.cli("approvals", asked(refusal)).stdout
    assert "sluicegate grant" in gate.cli("explain", re.search(r"Decision: (\w+)", refusal)[1]).stdout
    given = json.loads(gate.cli("grant", asked(refusal), "--by", "Ann", "--expires", "30m", "--json").stdout)
    assert [edit(agent, project / f"{number}.py") for number in range(15)] == [None] * 15
    gate.kill()
    gate.start()
    assert [edit(agent, project / f"src/{number}.py", "Write") for number in range(15)] == [None] * 15
    push = asked(agent.before("Bash", {"command": "git push"}))
    assert "allow no grant" in gate.cli("grant", push).stderr
    asked(edit(agent, project / ".git/hooks/pre-push"))
    asked(edit(other, project / "0.py"))
    assert "29/100" in gate.cli("grants").stdout

    uses = [row for row in gate.admin("GET", "/v1/log", params={"session": given["session"]}) if row["grant"]]
    assert [(row["grant"], row["approved_by"], row["gate"]) for row in uses] == [
        (given["id"], "Ann (typed)", "granted")
    ] * 29
    assert f"{given['id']}, given by Ann" in gate.cli("explain", uses[0]["id"]).stdout
    assert "after 29 of 100" in gate.cli("revoke", given["id"]).stdout
    asked(edit(agent, project / "0.py"))

    def flips(rules):
        (project / "rules.yaml").write_text(rules.partition("\ntests:")[0])
        found = json.loads(gate.cli("check", "--rules", project / "rules.yaml", "--replay", "--json").stdout)
        return sum(each["count"] for each in found["replay"]["flips"] if each["would_be"] == "ask")

    assert flips(gate.rules.read_text()) == 0
    assert flips(gate.rules.read_text().replace("uses: 100", "uses: 20")) == 9


def test_a_link_in_the_folder_leads_nowhere(gate, project, tmp_path):
    (project / ".claude").mkdir()
    (project / "docs").symlink_to(".claude")
    (project / "out").symlink_to(tmp_path)
    (project / "notes.md").symlink_to(tmp_path / "not-there-yet")
    agent = tainted(gate)
    grant(gate, edit(agent, project / "a.py"))
    for path in ("docs/settings.json", "out/new/a.py", "notes.md"):
        assert gate.admin("GET", f"/v1/approvals/{asked(edit(agent, project / path))}")["grant"] is None


def test_a_person_can_grant_less_but_not_more(gate, project):
    agent = tainted(gate)
    refusal = edit(agent, project / "src/a.py")
    wider = [("--folder", each) for each in (project.parent, project / "sr", project / "src/..", "src")]
    for flags in (*wider, ("--uses", "101"), ("--expires", "3h"), ("--expires", "0")):
        assert gate.cli("grant", asked(refusal), *flags).returncode == 1
    grant(gate, refusal, folder=f"{project}/src/")
    assert edit(agent, project / "src/b.py") is None
    asked(edit(agent, project / "b.py"))


def test_a_rejection_outlasts_a_later_grant(gate, project):
    agent = tainted(gate)
    gate.admin("POST", f"/v1/approvals/{asked(edit(agent, project / 'no.py'))}/reject", json={"by": "Ann"})
    grant(gate, edit(agent, project / "yes.py"))
    assert "(approval_rejected)" in edit(agent, project / "no.py")
    session = newest_session(gate)["id"]
    gate.admin("POST", f"/v1/sessions/{session}/end")
    assert gate.admin("GET", "/v1/grants", params={"session": session}) == []


def race(agents, project):
    grant(agents[0].gate, edit(agents[0], project / "a.py"), uses=5)
    with ThreadPoolExecutor(16) as threads:
        refusals = list(threads.map(lambda n: edit(agents[n % len(agents)], project / f"{n}.py"), range(16)))
    assert all(re.search("approval_required|session_tainted", each) for each in refusals if each)
    return refusals.count(None)


def test_racing_calls_share_no_use(gate, project):
    assert race([tainted(gate)], project) == 5


@pytest.mark.postgres
def test_nor_do_they_across_replicas(tmp_path):
    with PostgresServer() as postgres:
        flags = ["--store", postgres.new_database()]
        with Instance(tmp_path / "a", RULES, flags=flags) as one, Instance(tmp_path / "b", RULES, flags=flags) as other:
            there = Conversation(other, None)
            here = tainted(one)
            there.id = here.id
            assert race([here, there], Path("/home/me/project")) == 5


def test_a_waiting_call_that_passes_by_a_grant_leaves_the_queue(gate, project):
    agent = tainted(gate)
    first, second = edit(agent, project / "a.py"), edit(agent, project / "b.py")
    given = grant(gate, first, uses=1, expires="90m")
    assert "up to 1 more call in 1 h 30 min" in gate.cli("log", "--session", given["session"]).stdout
    assert edit(agent, project / "b.py") is None
    closed = gate.admin("GET", f"/v1/approvals/{asked(second)}")
    assert (closed["state"], closed["decided_by"]) == ("spent", f"the grant {given['id']}")
    assert asked(edit(agent, project / "b.py")) != asked(second)
