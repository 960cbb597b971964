"""What a server that the gateway starts can see and reach."""

import os

import pytest

from tests.support.agents import (
    PUPPET,
    PUPPET_TOOLS,
    PYTHON,
    gateway,
    message_in,
    post,
    told,
)
from tests.support.instance import sluicegate

pytestmark = pytest.mark.system

ABSENT = "failed: FileNotFoundError"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    """Holds the home, a project, and the instance's own folder with its rules, state and secret."""
    top = tmp_path_factory.mktemp("top")
    for name in ("home/.ssh/id", "home/docs/plan", "project/code", "gate/key", "gate/notes", "keys/real", "keys/other"):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"the content of {name}".replace(" ", "-"))
    (top / "project/key-link").symlink_to("../keys/real")
    (top / "project/planted").symlink_to("../home/.ssh")
    return top


@pytest.fixture(scope="module")
def gate(top, shared_upstream):
    run = f"command: [{PYTHON}, {PUPPET}], tools: {PUPPET_TOOLS}"
    rules = f"""
    version: 1
    servers:
      bare:
        may_reach: [docs]
        mcp: {{{run}, share: [{PUPPET}], env: {{PORT: 8080, DEBUG: true}}}}
      wide:
        mcp: {{{run}, share: [{PUPPET}], share_writable: [..]}}
      everything:
        mcp: {{{run}, share: [/, {PUPPET}, ~/docs]}}
      linked:
        mcp: {{{run}, share: [{PUPPET}, ../project/planted]}}
      unsafe:
        may_reach: [docs]
        mcp: {{unsafe_command: [{PYTHON}, {PUPPET}], tools: {PUPPET_TOOLS}}}
      neighbour: {{addresses: [127.0.0.1], may_reach: [wiki]}}
    destinations:
      docs: {{hosts: [docs.test], routes: [{{effect: read_only, output: untrusted}}]}}
      wiki: {{hosts: ["wiki.test:80"], routes: [{{effect: read_only, output: trusted, private: false}}]}}
    secrets:
      one: {{placeholder: one, value: {{file: {top}/gate/key}}}}
      two: {{placeholder: two, value: {{env: OWN_KEY}}, session_token: {{file: {top}/project/key-link}}, key_id: id}}
    """
    env = {"HOME": str(top / "home"), "OWN_KEY": "our-own-key-0123456789", "OWN_SETTING": "ours"}
    (top / "keys/console").write_text("the-consoles-secret")
    oidc = "{issuer: 'https://a.test', console: 'https://b.test', client_id: b, roles: {viewer: all}, "
    (top / "keys/oidc.yaml").write_text(oidc + "client_secret: {file: console}}")
    env["SLUICEGATE_OIDC"] = str(top / "keys/oidc.yaml")
    with gateway(top / "gate", rules, upstream=shared_upstream, env=env) as gate:
        yield gate


@pytest.fixture(scope="module")
def ask(gate):
    session = gate.session()
    return lambda server, do, value=None: told(gate, session, server, do, value if value is None else str(value))


def test_with_nothing_shared_it_sees_only_the_system(ask, top):
    for path in ("home/docs/plan", "project/code", "gate/state/admin.token", "gate/key", "/etc/shadow"):
        assert ask("bare", "read", top / path) == ABSENT
    assert ask("bare", "write", "/usr/bin/planted") == ask("bare", "write", "/planted") == "failed: OSError"
    assert ask("bare", "write", "/tmp/scratch") == len("changed")
    assert [name for name in ask("bare", "list", "/proc") if name.isdigit()] == ["1", "2"]


@pytest.mark.parametrize("server", ["wide", "everything"])
def test_promise_5_the_state_the_secrets_and_the_home_are_hidden_inside_a_shared_path(ask, top, server):
    assert ask(server, "read", top / "project/code") == "the-content-of-project/code"
    assert ask(server, "read", top / "keys/other") == "the-content-of-keys/other"
    hidden = (
        "home/.ssh/id",
        "project/planted/id",
        "gate/state/admin.token",
        "gate/key",
        "keys/real",
        "keys/console",
        "keys/oidc.yaml",
        "project/key-link",
    )
    assert [ask(server, "read", top / path) for path in hidden] == [ABSENT] * len(hidden)


def test_a_part_of_the_home_can_be_shared_by_name(ask, top):
    assert ask("everything", "list", top / "home") == ["docs"]
    assert ask("everything", "write", top / "home/docs/plan") == "failed: OSError"
    assert ask("everything", "list", "/run") == ["sluicegate"]


def test_promise_5_a_secret_stays_hidden_when_its_file_is_replaced(ask, top):
    identity = ask("wide", "identity")
    (top / "gate/key.new").write_text("the-next-key-0123456789")
    os.replace(top / "gate/key.new", top / "gate/key")
    assert (ask("wide", "read", top / "gate/key"), ask("wide", "identity")) == (ABSENT, identity)


def test_a_writable_share_does_not_open_the_rules(ask, top):
    for path in ("gate/rules.yaml", "gate/key", "gate/state"):
        assert ask("wide", "write", top / path) == "failed: OSError"
    assert ask("wide", "write", top / "gate/notes") == len("changed")
    assert (top / "gate/notes").read_text() == "changed"


def test_a_link_that_a_server_could_have_made_is_not_shared(gate):
    error = message_in(post(gate, gate.session(), "linked", "tools/list"))["error"]
    assert error["data"]["reason"] == "upstream_failed"
    assert "is a link that a server could have made" in gate.output


@pytest.mark.parametrize("server", ["bare", "unsafe"])
def test_promise_5_it_gets_none_of_our_environment(ask, server):
    env = ask(server, "env")
    assert not {"OWN_KEY", "OWN_SETTING", "PYTEST_VERSION"} & env.keys()
    proxies = {name for name in env if "proxy" in name.lower()}
    assert proxies == set() if server == "bare" else {"NODE_USE_ENV_PROXY", "HTTPS_PROXY", "http_proxy"} <= proxies
    assert env["SSL_CERT_FILE"] == env["REQUESTS_CA_BUNDLE"] == env["NODE_EXTRA_CA_CERTS"]
    assert server == "unsafe" or (env["PORT"], env["DEBUG"]) == ("8080", "true")


def test_promise_1_the_proxy_is_its_only_way_out(gate, upstream):
    session = gate.session()
    for port in (upstream.port, gate.address("admin")[1], gate.address("mcp")[1], gate.address()[1]):
        assert told(gate, session, "bare", "connect", port) == "failed: ConnectionRefusedError"
    assert upstream.connections == 0
    assert told(gate, session, "bare", "read", "/proc/net/route").splitlines()[1:] == []


@pytest.mark.parametrize("server", ["bare", "unsafe"])
def test_what_it_reads_on_the_wire_labels_its_session(gate, upstream, server):
    session, other = gate.session(), gate.session()
    told(gate, other, server, "echo", "running")
    assert "MessageID" in told(gate, session, server, "get", "https://docs.test/page")
    assert (gate.show(session)["tainted"], gate.show(other)["tainted"]) == (True, False)
    assert "Proxy-Authorization" not in upstream.received[0].headers


def test_promise_3_it_cannot_pass_for_a_server_on_loopback(gate, upstream):
    session, request = gate.session(), "GET http://wiki.test/ HTTP/1.1\r\nHost: wiki.test\r\n\r\n"
    assert "destination_not_allowed" in told(gate, session, "bare", "proxy", request)
    for _ in range(5):
        told(gate, session, "bare", "proxy and go", request)
    told(gate, session, "bare", "proxy", request)
    assert upstream.connections == 0
    assert gate.admin("GET", "/v1/log", params={"server": "neighbour"}) == []


def test_check_warns_of_an_unsafe_command(gate):
    done = sluicegate("check", "--rules", gate.rules)
    assert done.returncode == 0 and "unsafe runs unconfined" in done.stdout + done.stderr


def test_without_bubblewrap_the_start_stops_in_one_line(tmp_path):
    (tmp_path / "rules.yaml").write_text("version: 1\nservers: {mailer: {mcp: {command: [mailer]}}}")
    flags = [f"--{flag}=127.0.0.1:0" for flag in ("listen", "admin", "mcp")]
    done = sluicegate("serve", "--rules", "rules.yaml", *flags, env={"PATH": str(tmp_path)}, cwd=tmp_path)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "mailer needs a sandbox" in line and "apt install bubblewrap" in line
