"""Only the folder that an instance runs with leads to it."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from sluicegate import instance_file
from sluicegate.cli.client import Client as CommandClient
from sluicegate.client import Client, SluicegateError
from sluicegate.errors import OperatorError
from tests.support.instance import SLUICEGATE, Instance, sluicegate

RULES = "{version: 1, host_tools: {Read: {effect: read_only, output: untrusted}}}"
EVENT = json.dumps({"hook_event_name": "PreToolUse", "session_id": "a", "tool_name": "Read"})


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    with Instance(tmp_path_factory.mktemp("gate"), RULES) as gate:
        yield gate


def assert_leads_nowhere(state, session, why):
    done = sluicegate("session", "end", session, "--state", state)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert why in done.stderr
    with pytest.raises(SluicegateError, match=why):
        Client.from_state(state)
    assert "can't answer" in sluicegate("hook", "--state", state, input=EVENT).stdout


@pytest.mark.parametrize("copy", [shutil.copy2, os.link, os.symlink])
def test_a_copy_does_not_lead_to_the_live_instance(gate, tmp_path, copy):
    session = gate.session()
    before = gate.admin("GET", "/v1/sessions")
    shutil.copytree(gate.state.path, tmp_path / "copy", copy_function=copy)
    assert_leads_nowhere(tmp_path / "copy", session["id"], "copied from another state folder")
    assert gate.admin("GET", "/v1/sessions") == before
    assert gate.show(session)["state"] == "live"


@pytest.mark.parametrize("command", [("hook", "settings"), ("stdio", "mail")])
def test_a_copy_does_not_lead_to_the_live_gateway(gate, tmp_path, command):
    shutil.copytree(gate.state.path, tmp_path / "copy")
    done = sluicegate(*command, "--state", tmp_path / "copy")
    assert (done.returncode, done.stdout) == (1, "")
    assert "copied from another state folder" in done.stderr


def test_another_path_to_the_same_folder_leads_to_it(gate, tmp_path):
    (tmp_path / "link").symlink_to(gate.state.path)
    assert gate.show({"id": Client.from_state(tmp_path / "link").new_session().id})["state"] == "live"


@pytest.mark.root
def test_so_does_a_mount_among_other_process_ids(gate, tmp_path):
    inside = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", 'mount --bind "$0" "$1" && shift && exec "$@"']
    status = [*SLUICEGATE, "status", "--state", tmp_path]
    done = subprocess.run([*inside, gate.state.path, tmp_path, *status], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_after_a_crash_nothing_goes_to_what_took_the_port_and_the_process_id(tmp_path):
    with Instance(tmp_path, RULES) as gate:
        program, command = Client.from_state(gate.state.path), CommandClient(gate.state.path)
        gate.kill()
    gate.state.instance.write_text(json.dumps(json.loads(gate.state.instance.read_text()) | {"pid": os.getpid()}))
    with socket.create_server(gate.address("admin")) as successor:
        with pytest.raises(SluicegateError, match="no longer answers"):
            program.new_session()
        with pytest.raises(OperatorError, match="no longer answers"):
            command.get("/v1/status")
        assert_leads_nowhere(gate.state.path.rename(tmp_path / "moved"), "any", "no longer answers")
        successor.setblocking(False)
        with pytest.raises(BlockingIOError):
            successor.accept()


@pytest.mark.parametrize("content", ["", "{", "[]", '{"pid": 1, "listeners": {}}'])
def test_a_damaged_file_leads_nowhere(tmp_path, content):
    (tmp_path / "instance.json").write_text(content)
    with pytest.raises(instance_file.NotRunning, match="sluicegate serve"):
        instance_file.find(tmp_path)


def test_a_second_instance_cannot_claim_the_folder(gate):
    with pytest.raises(OperatorError, match="Another Sluicegate"), instance_file.claimed(gate.state.path):
        pass
    assert instance_file.find(gate.state.path).listeners == gate.listeners
