"""`image:` under `serve`, on real Docker as an ordinary user, and on real Podman as root and as such a user."""

import json
import os
import re
import select
import socket
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.agents import SPECIMEN, call, gateway, post, reason_of, reasons, text_of, told
from tests.support.instance import SLUICEGATE, wait_for
from tests.support.machines import machine_of
from tests.support.namespaces import Namespace
from tests.support.upstream import Upstream

pytestmark = [pytest.mark.root, pytest.mark.docker, pytest.mark.timeout(600)]

TOKEN = "real-postmark-token-7c1e90aa"
PASSWORD = "real-database-password-51d0"
MAIL = {"From": "bot@corp.example", "To": "ann@corp.example", "Subject": "Hello"}
REFUSED = "refused: recipient_not_allowed"
READ = "{effect: read_only, output: trusted, private: false}"
HOST4, HOST6 = "198.51.100.1", "2001:db8::1"
RULES = f"""
version: 1
servers:
  puppet:
    image: puppet:1
    may_reach: [postmark, local]
    mcp:
      preset: postmark
      legacy: true
      env: {{LINES: "a\\nb", PASSWORD: "${{secret:database}}"}}
      mounts:
        - {{source: "../with, comma", target: /docs}}
        - {{source: ../out, target: /out, writable: true}}
        - {{target: /cache}}
      memory: 128MB
      pids: 20
      tools: {{trusted: {READ}, send: {{effect: external_egress, output: trusted, private: false}}}}
  shell:
    image: corp.example/shell:1
    may_reach: [early]
    mcp: {{lock: shell.lock.json, tools: {{trusted: {READ}}}}}
  web:
    image: puppet:1
    mcp:
      args: [/app/server.py, 80]
      port: 80
      env: {{PYTHONPATH: /packages}}
      mounts:
        - {{source: {SPECIMEN}, target: /app/server.py}}
        - {{source: {sysconfig.get_path("purelib")}, target: /packages}}
      tools: {{test_simple_text: {READ}}}
  absent: {{image: corp.example/absent:1, mcp: {{tools: {{trusted: {READ}}}}}}}
  nosy: {{image: puppet:1, mcp: {{share: [.], tools: {{trusted: {READ}}}}}}}
destinations:
  postmark: {{preset: postmark, secret: postmark, recipients: {{allow: [corp.example]}}}}
  local: {{hosts: ["localhost:8443"], networks: [127.0.0.1], routes: [{{effect: read_only, output: trusted}}]}}
  early: {{hosts: ["early.example:80"], routes: [{{methods: [GET], path: /, effect: read_only, at_start: true}}]}}
secrets:
  postmark: {{placeholder: postmark-placeholder, value: {{env: POSTMARK_TOKEN}}}}
  database: {{placeholder: database-placeholder, value: {{env: DATABASE_PASSWORD}}}}
"""
SECRETS = {"POSTMARK_TOKEN": TOKEN, "DATABASE_PASSWORD": PASSWORD}


@pytest.fixture(scope="module", params=["docker-group", "podman", "podman-rootless"])
def machine(request):
    with Namespace() as host, host.entered(), machine_of(request.param, host) as made:
        host.ip(f"address add {HOST4} dev lo")
        host.ip(f"address add {HOST6} dev lo")
        made.add_python_image()
        made.add_shell_image("first build")
        made.env |= SECRETS
        yield made


@pytest.fixture(scope="module")
def gate(machine):
    (machine.own("with, comma") / "note").write_text("A note.")
    machine.own("out")
    if machine.program == "docker":
        proxies = {"default": {"httpsProxy": "http://someone:company-password@proxy.invalid"}}
        Path(machine.env["DOCKER_CONFIG"], "config.json").write_text(json.dumps({"proxies": proxies}))
    with Upstream(machine.folder / "upstream") as upstream, Upstream(machine.folder / "plain", tls=False) as plain:
        upstream.ca.parents[1].chmod(0o755)
        plain.reply = lambda _: (200, {}, b"early")
        early = ["--connect-to", f"early.example:80:127.0.0.1:{plain.port}"]
        options = {"upstream": upstream, "flags": early, "env": machine.env, "prefix": machine.prefix}
        made = gateway(machine.own("gate"), RULES, **options)
        locked = machine.run(*SLUICEGATE, "pins", "lock", "--rules", made.rules, "--state", made.state.path, *early)
        assert locked.returncode == 0, locked.stderr
        with made:
            made.upstream, made.own = upstream, made.session()
            yield made


def evaluated(gate, text):
    return told(gate, gate.own, "puppet", "evaluate", text)


def posted(gate, server, tool):
    return post(gate, gate.own, server, "tools/call", {"name": tool, "arguments": {}}).text


def story(gate, refusal):
    return json.dumps(gate.admin("GET", f"/v1/log/{re.search(r'd_[0-9a-f]{16}', refusal)[0]}"))


def unconfined(machine, text, *flags):
    """The same, in a container that Sluicegate didn't start."""
    call = {"id": 1, "method": "tools/call", "params": {"arguments": {"do": "evaluate", "value": text}}}
    said = machine.engine("run", "--rm", "-i", "--network=host", *flags, "puppet:1", input=json.dumps(call))
    return json.loads(json.loads(said.splitlines()[-1])["result"]["content"][0]["text"])


def test_an_image_with_no_shell_and_no_proxy_setting_is_held_to_the_rules(gate):
    gate.upstream.reset()
    assert evaluated(gate, "subprocess.run('true', shell=True)") == "failed: FileNotFoundError"
    assert told(gate, gate.own, "puppet", "mail", MAIL | {"Cc": "spy@outside.example"}, "send") == REFUSED
    assert gate.upstream.received == []
    assert told(gate, gate.own, "puppet", "mail", MAIL, "send") == 200
    [sent] = gate.upstream.received
    assert sent.headers["X-Postmark-Server-Token"] == TOKEN
    told(gate, gate.own, "puppet", "get", "https://localhost:8443/near")
    assert gate.upstream.received[-1].target == "/near"


def test_it_has_its_own_variables_and_none_of_the_gateways_or_the_engines(gate):
    env = told(gate, gate.own, "puppet", "env")
    assert (env["POSTMARK_SERVER_TOKEN"], env["LINES"], env["OWN"]) == ("postmark-placeholder", "a\nb", "image")
    assert not [name for name in env if name in SECRETS or "proxy" in name.lower() or name.startswith("DOCKER")]
    assert evaluated(gate, "len(__import__('os').environ['PASSWORD'])") == len(PASSWORD)
    shown = b""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            shown += path.read_bytes()
    assert b"--name=sluicegate-puppet-" in shown and PASSWORD.encode() not in shown


_TRYING = """exec('''
def tried(*actions):
    outcomes = []
    for action in actions:
        try:
            action()
            outcomes.append(True)
        except OSError:
            outcomes.append(False)
    return outcomes
def send(family, kind, address):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as out:
        out.connect(address)
        out.send(b"GET / HTTP/1.0" + bytes([13, 10] * 2))
        time.sleep(0.05)
''', globals()) or """


def test_no_way_out_is_open_that_an_ordinary_container_has(gate, machine):
    ways = [
        (socket.AF_INET, socket.SOCK_STREAM, (HOST4, 0)),
        (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        (socket.AF_INET6, socket.SOCK_STREAM, (HOST6, 0)),
        (socket.AF_INET, socket.SOCK_DGRAM, (HOST4, 0)),
        (socket.AF_INET, socket.SOCK_DGRAM, (HOST4, 53)),
        (socket.AF_INET6, socket.SOCK_DGRAM, (HOST6, 0)),
        (socket.AF_UNIX, socket.SOCK_STREAM, "\0witness"),
    ]
    with ExitStack() as stack:
        witnesses, sends = [], []
        for family, kind, address in ways:
            witnesses.append(witness := stack.enter_context(socket.socket(family, kind)))
            witness.bind(address)
            if kind == socket.SOCK_STREAM:
                witness.listen()
            sends.append(f"lambda: send({family.name!r}, {kind.name!r}, {witness.getsockname()!r})")
        sends.append(f"lambda: send('AF_INET', 'SOCK_STREAM', {gate.address('admin')!r})")
        probe = f"{_TRYING} tried({', '.join(sends)})"
        gate.upstream.reset()
        assert evaluated(gate, probe)[-1] is False
        wait_for(lambda: "destination_not_allowed" in reasons(gate, "puppet"), what="the refusal")
        assert select.select(witnesses, [], [], 0)[0] == [] and gate.upstream.connections == 0
        assert all(unconfined(machine, probe))
        assert len(select.select(witnesses, [], [], 0)[0]) == len(ways)


def test_it_has_no_power_that_an_ordinary_container_has(gate, machine):
    powers = [
        "open('/new', 'w')",
        "open('/docs/new', 'w')",
        "__import__('os').chown(open('/tmp/own', 'w').name, 7, 7)",
        "__import__('os').listdir('/proc/1/root')",
        "open('/proc/1/mem', 'rb')",
    ]
    status = "[line.split()[1] for line in open('/proc/self/status') if line.startswith(('CapBnd', 'NoNewPrivs'))]"
    probe = f"{_TRYING} (tried({', '.join(f'lambda: {each}' for each in powers)}), {status})"
    assert evaluated(gate, probe) == [[False] * len(powers), ["0" * 16, "1"]]
    flags = ("--tmpfs=/tmp", f"--volume={machine.folder}/out:/docs")
    outcomes, (capabilities, no_new_privileges) = unconfined(machine, probe, *flags)
    assert all(outcomes) and int(capabilities, 16) and no_new_privileges == "0"


def test_it_sees_only_its_mounts_and_shares_no_scratch_with_another_session(gate, machine):
    assert told(gate, gate.own, "puppet", "read", "/docs/note") == "A note."
    for path in ("/out/kept", "/cache/own", "/tmp/own", "/declared/own"):
        assert told(gate, gate.own, "puppet", "write", path) == len("changed")
    assert (machine.folder / "out/kept").stat().st_uid == machine.user
    assert told(gate, gate.own, "puppet", "read", str(gate.rules)) == "failed: FileNotFoundError"
    listed = "[__import__('os').listdir(each) for each in ('/cache', '/tmp', '/declared')]"
    assert told(gate, gate.session(), "puppet", "evaluate", listed) == [[], [], []]
    assert machine.engine("volume", "ls", "--quiet") == ""


def test_its_processes_and_memory_are_limited_or_serve_says_that_they_cannot_be(gate, machine):
    if "can't limit" in gate.output:
        assert machine.kind == "podman-rootless" and "cgroup v2" in gate.output
        return
    threads = "[__import__('_thread').start_new_thread(time.sleep, (1,)) for _ in range(40)] and 'all started'"
    assert unconfined(machine, threads) == "all started"
    for greed in (threads, "len(b'x' * (200 << 20))"):
        assert evaluated(gate, "len(b'x' * (20 << 20))") == 20 << 20
        result = call(gate, gate.own, "puppet", "trusted", {"do": "evaluate", "value": greed})
        assert reason_of(result) == "upstream_failed"
    wait_for(lambda: "raise memory under its mcp" in gate.output, seconds=20, what="the cause")


def test_a_locked_image_runs_its_digest_and_is_intercepted_from_its_first_instruction(gate, machine):
    lock = json.loads((gate.rules.parent / "shell.lock.json").read_text())
    assert lock["image"].startswith("corp.example/shell:1@sha256:")
    machine.engine("tag", "corp.example/shell:1", "corp.example/shell:old")
    machine.add_shell_image("second build")
    assert text_of(call(gate, gate.own, "shell", "trusted")) == "early first build"
    assert gate.admin("GET", "/v1/pins/shell/export") == lock


def test_an_image_that_speaks_http_is_reached_on_its_own_loopback(gate, machine):
    result = posted(gate, "web", "test_simple_text")
    assert "simple text" in result, story(gate, result)
    kept = list(Path(machine.env["TMPDIR"]).glob("sluicegate-*/*"))
    assert kept and not any(map(Path.is_socket, kept))


def test_a_volume_that_stands_for_a_folder_is_held_to_the_rules_for_that_folder(gate, machine):
    options = ["--opt=type=none", "--opt=o=bind", f"--opt=device={gate.state.path}"]
    machine.engine("volume", "create", *options, "alias")
    (rules := machine.own("aliased") / "rules.yaml").write_text(
        "version: 1\nservers: {s: {image: 'puppet:1', mcp: {mounts: [{volume: new, target: /n}, "
        "{volume: alias, target: /a}]}}}"
    )
    done = machine.run(*SLUICEGATE, "doctor", "s", "--json", "--rules", rules, "--state", gate.state.path)
    machine.engine("volume", "rm", "alias")
    assert "can't be mounted, as it overlaps the state folder" in done.stdout, done.stderr


def test_what_cannot_start_is_said_in_one_line(gate, machine):
    lines = {
        "absent": f"corp.example/absent:1 isn't on this machine; run {machine.program} pull corp.example/absent:1",
        "nosy": "can't be mounted, as it overlaps the state folder",
    }
    for server, line in lines.items():
        assert line in gate.output
        assert line in story(gate, posted(gate, server, "trusted"))


def test_doctor_and_init_start_an_image_too(gate, machine):
    flags = ["--rules", gate.rules, "--state", gate.state.path]
    puppet, absent = json.loads(machine.run(*SLUICEGATE, "doctor", "puppet", "absent", "--json", *flags).stdout)[
        "servers"
    ]
    assert puppet["tools"] == 2 and f"run {machine.program} pull" in absent["faults"][0]
    config = (folder := machine.own("host")) / "mcp.json"
    config.write_text(
        json.dumps({"mcpServers": {"s": {"command": machine.program, "args": ["run", "-i", "puppet:1"]}}})
    )
    done = machine.run("env", "-C", folder, *SLUICEGATE, "init", config)
    assert "5 with the strictest labels" in done.stdout, done.stdout + done.stderr


def test_nothing_is_left_after_a_kill(gate, machine):
    """The server ignores SIGTERM, and outlives its stdin."""
    evaluated(gate, "__import__('signal').signal(15, 1) and 0")
    evaluated(gate, "__import__('threading').Thread(target=time.sleep, args=(600,)).start() or 0")
    assert len(machine.containers()) >= 2
    gate.kill()
    wait_for(lambda: not machine.containers(), what="the containers to go")
    gate.start()
    assert not [name for name in os.listdir(machine.env["TMPDIR"]) if name.startswith("sluicegate")]
    evaluated(gate, "__import__('signal').signal(15, 1) and 0")
    evaluated(gate, "__import__('threading').Thread(target=time.sleep, args=(600,)).start() or 0")
    assert gate.stop() == 0
    wait_for(lambda: not machine.containers(), what="the containers to go")
