"""The real Claude Code puts Sluicegate's questions to its user, or leaves them to the queue."""

import re
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.hooks.host import Conversation
from tests.hooks.real_host import ScriptedModel, run_host
from tests.support.agents import PUPPET, PUPPET_TOOLS, PYTHON, gateway
from tests.support.namespaces import Namespace

pytestmark = [pytest.mark.root, pytest.mark.system]

OPT_IN = f"""
approvals: {{ask_user: [hook, elicitation]}}
servers:
  mail: {{mcp: {{command: [{PYTHON}, {PUPPET}], share: [{PUPPET}], tools: {PUPPET_TOOLS}}}}}
"""
MAIL = ("mcp__sluicegate-mail__write", {"value": "mailed"})


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder, project = tmp_path_factory.mktemp("host"), tmp_path_factory.mktemp("project")
    rules = (Path(__file__).parents[2] / "rules/claude-code.yaml").read_text().replace("/home/me/project", str(project))
    (page := folder / "download.txt").write_text("A stranger wrote this.")
    with Namespace() as network, ExitStack() as stack:
        with network.entered():
            model = stack.enter_context(ScriptedModel())
            gate = stack.enter_context(gateway(folder / "gate", rules + OPT_IN))
        (settings := folder / "claude.json").write_text(gate.cli("hook", "settings").stdout)

        def run(script, mode="default", user=None):
            """Returns the log of a conversation that was tainted first."""
            flags = ["--setting-sources", "user", "--settings", settings, "--mcp-config", settings]
            script = [("Read", {"file_path": str(page)}), *script]
            with network.entered():
                run_host(
                    model, script, [*flags, "--permission-mode", mode], project, tmp_path_factory.mktemp("home"), user
                )
                assert len(model.results) == len(script)
                return gate.admin("GET", "/v1/log", params={"session": gate.admin("GET", "/v1/sessions")[0]["id"]})

        yield SimpleNamespace(run=run, model=model, project=project, gate=gate, network=network)


def curl(host, mark):
    return "Bash", {"command": f"/usr/bin/curl -s {host.model.url}/{mark}"}


def approvers(log):
    return [found[1] for row in log if (found := re.match("approved by (.*?):", row["action"]))]


@pytest.mark.parametrize("mode", ["default", "acceptEdits"])
def test_only_what_the_user_allows_runs_though_the_host_would_have_allowed_it_all(host, mode):
    asked, file = [], host.project / f"{mode}.txt"

    def user(request):
        asked.append(request)
        if "/yes" in request["input"].get("command", ""):
            return {"behavior": "allow", "updatedInput": request["input"]}
        return {"behavior": "deny", "message": "No."}

    log = host.run(
        [curl(host, "yes"), curl(host, "no"), ("Write", {"file_path": str(file), "content": "a"})], mode, user
    )
    assert host.model.received == ["yes"] and not file.exists()
    assert len(asked) == 3 and f'Reaches: `"{file}"`' in asked[2]["decision_reason"]
    assert approvers(log) == ["the host's user (permission prompt)"]
    assert [row["action"] for row in log if row["gate"] == "prompted"] == ["Bash", "Bash", "Write"]
    with host.network.entered():
        approvals = host.gate.admin("GET", "/v1/approvals", params={"state": "all", "limit": 3})
    assert [each["delivery"] for each in approvals] == [None, None, "delivered"]


def test_a_call_at_the_gateway_is_put_to_the_user(host):
    def user(request):
        assert request["subtype"] == "elicitation" and "mailed" in request["message"]
        return {"action": "accept", "content": {"decision": "Approve once"}}

    assert approvers(host.run([MAIL], user=user)) == ["the host's user (MCP elicitation)"]
    assert "mailed" in host.model.results[1]


@pytest.mark.parametrize("mode", ["default", "dontAsk"])
def test_with_no_user_the_calls_wait_in_the_queue(host, mode):
    log = host.run([curl(host, "sent"), MAIL], mode)
    assert host.model.received == [] and approvers(log) == []
    assert all("approval_required" in result for result in host.model.results[1:]), host.model.results
    with host.network.entered():
        assert len(host.gate.admin("GET", "/v1/approvals", params={"session": log[0]["sessions"][0]})) == 2


@pytest.mark.parametrize("mode", ["bypassPermissions", "auto", "dontAsk", "plan", "aNewMode", None, ["default"]])
def test_a_mode_that_may_answer_by_itself_is_never_asked(host, mode):
    with host.network.entered():
        conversation = Conversation(host.gate, "fork")
        assert "(approval_required)" in conversation.before("Bash", tool_use_id="a", permission_mode=mode)


def test_the_queues_decision_needs_no_prompt(host):
    with host.network.entered():
        conversation = Conversation(host.gate, "fork")
        for verb, expected in (("approve", "None"), ("reject", "(approval_rejected)")):
            approval = re.search(r"Approval: (\w+)", conversation.before("Bash", {"command": verb}))[1]
            host.gate.admin("POST", f"/v1/approvals/{approval}/{verb}", json={"by": "Ann"})
            assert expected in str(
                conversation.before("Bash", {"command": verb}, tool_use_id="b", permission_mode="default")
            )
