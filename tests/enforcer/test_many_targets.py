"""An action with many targets is judged on a thread, while the world goes on."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.instance import Instance, wait_for

RULES = """
version: 1
servers: {mailer: {addresses: [127.0.0.1], may_reach: [mail, web]}}
destinations:
  mail: {preset: postmark, recipients: {allow: [corp.example]}}
  web: {hosts: [web.test], routes: [{effect: read_only, output: untrusted}]}
"""
# The first verdict on a thread waits for the test.
HELD_UP = """
import os, pathlib, threading, time
from sluicegate.enforcer import steps

folder, judge = pathlib.Path(os.environ["FOLDER"]), steps.judge

def held_up(*arguments):
    decision = judge(*arguments)
    if threading.current_thread() is not threading.main_thread():
        (folder / "judged").touch()
        while not (folder / "go on").exists():
            time.sleep(0.01)
    return decision

steps.judge = held_up
"""
BATCH = [{"To": ",".join(f"u{mail}.{each}@corp.example" for each in range(50))} for mail in range(25)]


def test_a_label_that_rises_while_it_is_judged_counts(tmp_path, upstream):
    options = {"upstream": upstream, "env": {"FOLDER": str(tmp_path)}, "patch": HELD_UP}
    with Instance(tmp_path, RULES, **options) as gate, ThreadPoolExecutor() as threads:

        def send(session):
            return gate.client(session).post("https://api.postmarkapp.com/email/batch", json=BATCH, timeout=60)

        sending = threads.submit(send, session := gate.session())
        try:
            wait_for((tmp_path / "judged").exists)
            assert gate.client(session).get("https://web.test/", timeout=60).ok
        finally:
            (tmp_path / "go on").touch()
        assert sending.result().headers["X-Sluicegate-Reason"] == "session_tainted"
        assert [each.host for each in upstream.received] == ["web.test"]
        assert send(gate.session()).ok
