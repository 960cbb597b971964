"""Real clients that know of no proxy, from inside a sandbox."""

import json
import socket
import threading
import time
from contextlib import ExitStack

import pytest

from sluicegate.errors import OperatorError
from tests.support.agents import NODE, PUPPET, PYTHON, ROOT, call, gateway, story_of, text_of, told
from tests.support.instance import wait_for
from tests.support.postgres import PASSWORD, PostgresServer, psql
from tests.support.proxy import TcpServer, echo
from tests.support.rules import policy_of
from tests.support.smtp_service import MailService
from tests.support.upstream import Upstream

pytestmark = [pytest.mark.system, pytest.mark.node, pytest.mark.postgres]

CLIENTS = (ROOT / ".tools/sandbox").resolve()
MAILER = (ROOT / ".tools/smtp").resolve()
NODE_20, NODE_22 = str(CLIENTS / "node20/bin/node"), str(NODE.resolve() / "bin/node")
NOT_ROOT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
"""The instance has no capability, and can still read the tests' files."""
URL = "https://api.test/item"
READ = {"effect": "read_only", "output": "trusted", "private": False}
WRITE = READ | {"effect": "internal_write"}
FETCH = "fetch(process.argv[1]).then(r => r.text()).then(console.log)"
AXIOS = f"require('{CLIENTS}/node_modules/axios').get(process.argv[1]).then(r => console.log(r.data))"
AIOHTTP = f"""
import asyncio, sys
sys.path.append("{CLIENTS}/python")
import aiohttp
async def get():
    async with aiohttp.ClientSession() as client, client.get(sys.argv[1]) as response:
        print(await response.text())
asyncio.run(get())
"""
JAVA = """
import java.net.http.*;
class Get { public static void main(String[] words) throws Exception {
    var request = HttpRequest.newBuilder(java.net.URI.create(words[0])).build();
    System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
} }
"""
SMTPLIB = """
import smtplib, ssl, sys
host, port, to = sys.argv[1:]
tls = ssl.create_default_context()
with smtplib.SMTP_SSL(host, 465, context=tls) if port == "465" else smtplib.SMTP(host, int(port)) as client:
    port == "465" or client.starttls(context=tls)
    client.login("bot", host)
    print(client.sendmail("bot@corp.example", [to], f"From: bot@corp.example\\r\\nTo: {to}\\r\\n\\r\\nHi"))
"""


def rules_for(folder, **more):
    def tcp(host, labels=READ, port=7):
        return {"tcp": {"host": host, "port": port, **labels}}

    def smtp(host, port):
        return {"smtp": {"host": host, "port": port}, "secret": host, "recipients": {"allow": ["corp.example"]}}

    destinations = {
        "api": {
            "hosts": ["api.test", "api.test:8443", "plain.test:80", "192.0.2.7:80", "[2001:db8::7]:80", "[::1]:80"],
            "routes": [READ | {"methods": ["GET"]}],
        },
        "one": tcp("one.test"),
        "two": tcp("two.test"),
        "feed": tcp("feed.test", READ | {"output": "untrusted"}),
        "store": tcp("store.test", WRITE),
        "pinned": tcp("pinned.test", port=443),
        "db": tcp("db.test", READ | {"output": "untrusted", "private": True}, 5432),
        "starttls": smtp("starttls.test", 587),
        "implicit": smtp("implicit.test", 465),
        **more,
    }
    tools = {
        "trusted": READ,
        "echo": READ | {"output": "untrusted"},
        "write": WRITE,
        "send": READ | {"effect": "external_egress"},
    }
    shares = list(map(str, (PUPPET, CLIENTS, MAILER, NODE.resolve(), folder / "app", ROOT / "tests/smtp/send.cjs")))
    puppet = {"command": [PYTHON, str(PUPPET)], "share": shares, "tools": tools, "deadline": 200}
    puppet["env"] = {"NODE_PATH": str(MAILER / "node_modules")}
    program = CLIENTS / "node_modules/@modelcontextprotocol/server-postgres/dist/index.js"
    postgres = [NODE_20, str(program), f"postgresql://gate:{PASSWORD}@db.test/postgres"]
    servers = {
        "puppet": {"may_reach": list(destinations), "mcp": puppet},
        "watched": {"mode": "observe", "mcp": puppet},
        "small": {"may_reach": ["api"], "mcp": puppet | {"memory": "256MB"}},
        "postgres": {
            "may_reach": ["db"],
            "mcp": {"command": postgres, "share": [str(CLIENTS)], "tools": {"query": READ}},
        },
    }
    login = {"key_id": "bot", "value": {"env": "MAIL_PASSWORD"}}
    secrets = {host: {"placeholder": host, **login} for host in ("starttls.test", "implicit.test")}
    return json.dumps({"version": 1, "servers": servers, "destinations": destinations, "secrets": secrets})


class Site:
    """Everything that the sandboxes can reach."""

    def __init__(self, stack, folder, upstream):
        self.plain = stack.enter_context(Upstream(folder / "plain", tls=False))
        self.mail = stack.enter_context(MailService(upstream.authority, upstream.authority))
        self.two = stack.enter_context(TcpServer(lambda connection: connection.sendall(b"two\n")))
        self.tcp = stack.enter_context(TcpServer(echo))
        self.database = stack.enter_context(PostgresServer())
        ports = {":80": self.plain.port, "two.test:7": self.two.port, ":7": self.tcp.port, ":5432": self.database.port}
        ports |= {f"{kind}.test:": self.mail.ports[kind] for kind in ("starttls", "implicit")}
        self.flags = [f"--connect-to={name}:127.0.0.1:{port}" for name, port in ports.items()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interception")
    (folder / "app").mkdir()
    (folder / "app/Get.java").write_text(JAVA)
    return folder


@pytest.fixture(scope="module")
def site(folder, shared_upstream):
    with ExitStack() as stack:
        yield Site(stack, folder, shared_upstream)


@pytest.fixture(scope="module")
def gate(folder, site, shared_upstream):
    env = {"MAIL_PASSWORD": "the-real-mail-password"}
    with gateway(
        folder / "gate", rules_for(folder), upstream=shared_upstream, flags=site.flags, env=env, prefix=NOT_ROOT
    ) as gate:
        yield gate


@pytest.fixture
def session(gate):
    return gate.session()


@pytest.fixture
def run(gate, session):
    return lambda *words, tool="trusted", server="puppet": told(
        gate, session, server, "run", list(map(str, words)), tool
    )


@pytest.fixture
def evaluate(gate, session):
    return lambda code, tool="trusted": told(gate, session, "puppet", "evaluate", code, tool)


def rows(gate, session, **filters):
    return gate.admin("GET", "/v1/log", params={"session": session["id"], **filters})


def refusals(gate, session):
    return [(row["action"], row["reason"]) for row in rows(gate, session, verdict="deny")]


def dial(host, port=7):
    """Leaves the connection in `kept`, and gives its greeting."""
    return f"(kept := socket.create_connection(({host!r}, {port}), 60)).recv(99).decode()"


ASK = "kept.sendall(b'ping') or kept.recv(99).decode()"


@pytest.mark.parametrize(
    "client",
    [
        pytest.param([NODE_20, "-e", FETCH], id="node 20"),
        pytest.param([NODE_22, "-e", FETCH], id="node 22"),
        pytest.param([NODE_20, "-e", AXIOS], id="axios 0.21"),
        pytest.param([PYTHON, "-c", AIOHTTP], id="aiohttp"),
        pytest.param(["java", "../app/Get.java"], id="java"),
        pytest.param(["env", "-i", "curl", "-sS"], id="curl with no variables"),
        pytest.param(["curl", "-sS", "--proxy", "http://127.0.0.1:3128"], id="the proxy's address"),
    ],
)
def test_a_client_reaches_an_allowed_host_in_little_memory(gate, session, run, upstream, folder, client):
    upstream.reply = lambda _: (200, {}, b"the item")
    client = [word.replace("..", str(folder)) for word in client]
    assert run(*client, URL, server="small") == "the item"
    assert [(each.host, each.target) for each in upstream.received] == [("api.test", "/item")]
    assert [row["server"] for row in rows(gate, session) if row["action"] == f"GET {URL}"] == ["small"]


@pytest.mark.browser
@pytest.mark.parametrize("browser", ["chromium", "chromium-headless-shell"])
def test_chromium_trusts_the_ca(run, upstream, browser):
    upstream.reply = lambda _: (200, {"Content-Type": "text/html"}, b"<body><script>document.write(6 * 7)</script>")
    assert "42</body>" in run(browser, "--headless", "--no-sandbox", "--dump-dom", URL)


@pytest.mark.parametrize(
    "url",
    ["https://api.test:8443/", "http://plain.test/", "http://192.0.2.7/", "http://[2001:db8::7]/", "http://[::1]/"],
)
def test_http_works_on_any_port_and_address_that_the_rules_name(run, upstream, url):
    assert "MessageID" in run("curl", "-sS", url)


@pytest.mark.parametrize("where", ["other.test:443", "api.test:444", "192.0.2.8:443"])
def test_promise_1_another_host_or_port_is_refused_and_logged(gate, session, run, upstream, where):
    assert "destination_not_allowed" in run("curl", "-sS", f"https://{where}/")
    actions = (f"CONNECT {where}", f"GET https://{where.removesuffix(':443')}/")
    assert refusals(gate, session) == [(action, "destination_not_allowed") for action in actions]
    assert upstream.connections == 0


def test_promise_1_a_client_that_waits_for_a_greeting_is_closed_and_logged(gate, session, evaluate, upstream):
    assert evaluate(dial("starttls.test", 25)) == ""
    assert refusals(gate, session) == [("CONNECT starttls.test:25", "destination_not_allowed")]
    assert upstream.connections == 0


def test_promise_1_a_request_has_to_name_the_host_that_was_dialled(run, upstream):
    assert "host_mismatch" in run("curl", "-sS", "-H", "Host: other.test", URL)
    assert upstream.received == []


def test_promise_1_it_has_no_capability_and_cannot_change_its_network(run):
    assert run("sh", "-c", "grep ^Cap /proc/self/status /proc/1/status | cut -f2 | sort -u") == "0" * 16
    for change in ("/usr/sbin/nft flush ruleset", "ip route flush table local", "ip link add way type dummy"):
        assert "not permitted" in run(*change.split())
    held = run("sh", "-c", "readlink /proc/$PPID/fd/* | cut -d: -f1").split()
    assert set(held) - {"/dev/null"} == {"pipe"}  # The parent has that open while it starts a child.


def test_the_refusal_of_a_large_upload_arrives(run, upstream):
    upload = "fetch(process.argv[1], {method: 'PUT', body: Buffer.alloc(20 << 20)}).then(r => console.log(r.status))"
    whole = (
        "import http.client, sys\n"
        "client = http.client.HTTPSConnection(sys.argv[1])\n"
        "client.request('PUT', '/', bytes(20 << 20))\n"
        "print(client.getresponse().status)"
    )
    for host in ("api.test", "other.test"):
        assert run(NODE_20, "-e", upload, f"https://{host}/") == run(PYTHON, "-c", whole, host) == "403"
    assert upstream.received == []


@pytest.mark.parametrize(("host", "port"), [("starttls.test", 587), ("implicit.test", 465)])
def test_mail_goes_through_the_relay_under_the_services_own_name(gate, session, run, site, host, port):
    site.mail.reset()
    assert "recipient_not_allowed" in run(PYTHON, "-c", SMTPLIB, host, port, "eve@evil.example", tool="send")
    assert site.mail.connections == 0
    assert run(PYTHON, "-c", SMTPLIB, host, port, "ann@corp.example", tool="send") == "{}"
    transport = {"host": host, "port": port, "requireTLS": True, "auth": {"user": "bot", "pass": host}}
    job = {"transport": transport, "mail": {"from": "bot@corp.example", "to": "bob@corp.example", "text": "Hi"}}
    assert "Queued" in run(NODE_22, ROOT / "tests/smtp/send.cjs", json.dumps(job), tool="send")
    assert [each.recipients for each in site.mail.delivered] == [["ann@corp.example"], ["bob@corp.example"]]
    assert set(site.mail.logins) == {("bot", "the-real-mail-password")}


def test_a_mail_goes_only_to_the_service_that_was_dialled(run, site):
    site.mail.reset()
    other_login = SMTPLIB.replace('"bot", host', '"bot", "starttls.test"')
    assert "foreign_credential" in run(PYTHON, "-c", other_login, "implicit.test", 465, "ann@corp.example", tool="send")
    assert site.mail.connections == 0


def test_tcp_destinations_on_one_port_are_told_apart(evaluate):
    assert [evaluate(dial(host)) for host in ("one.test", "two.test", "ONE.test.")] == ["hello\n", "two\n", "hello\n"]


def test_tls_to_a_tcp_destination_ends_at_the_real_host(run, upstream):
    assert "MessageID" in run("curl", "-sS", "-X", "DELETE", "https://pinned.test/")
    assert [each.method for each in upstream.received] == ["DELETE"]


def test_observe_lets_any_host_and_port_pass(run, upstream):
    assert "MessageID" in run("curl", "-sS", "https://other.test:444/", server="watched")


def test_a_reload_is_followed_by_a_process_that_runs(gate, folder, evaluate):
    added = {name: {"tcp": {"host": name, "port": 7, **READ}} for name in ("localhost", "new.test")}
    assert evaluate(dial("localhost")) == "failed: ConnectionRefusedError"
    gate.write_rules(rules_for(folder, **added))
    try:
        assert [evaluate(dial(host)) for host in ("localhost", "127.0.0.1", "new.test")] == ["hello\n"] * 3
    finally:
        gate.write_rules(rules_for(folder))
    assert evaluate("kept.recv(99).decode()") == "failed: ConnectionResetError"
    assert evaluate(dial("localhost")) == "failed: ConnectionRefusedError"


def test_its_own_loopback_is_left_alone(evaluate):
    assert evaluate("(own := socket.create_server(('127.0.0.1', 8443))) and 1") == 1
    assert (
        evaluate("socket.create_connection(('localhost', 8443)).send(b'hi') and own.accept()[0].recv(9).decode()")
        == "hi"
    )


def test_the_real_postgres_server_keeps_its_connection_between_calls(gate, session, site):
    def backend():
        result = call(gate, session, "postgres", "query", {"sql": "select pg_backend_pid()"})
        assert not result.is_error, text_of(result)
        return text_of(result)

    first = backend()
    after_a_recheck()
    assert {backend() for _ in range(31)} == {first}
    # After 10 s its pool closes the connection, between calls.
    open_now = f"select count(*) from pg_stat_activity where pid = {json.loads(first)[0]['pg_backend_pid']}"
    wait_for(lambda: time.sleep(0.5) or psql(site.database.url("postgres"), open_now) == "0")
    assert backend() != first and "ended by itself" not in gate.output
    assert refusals(gate, session) == []
    assert gate.show(session)["tainted"] and gate.show(session)["private"]


def after_a_recheck():
    """An open connection is looked at every second."""
    time.sleep(1.5)


@pytest.fixture
def far_end(site, folder, session):
    """Gives the upstream's end of the connection to port 7, for the test to read and write."""
    ends, done = [], threading.Event()
    site.tcp.serve = lambda connection: (ends.append(connection), (folder / "app" / session["id"]).touch(), done.wait())
    yield lambda: ends[0]
    site.tcp.serve = echo
    done.set()


@pytest.fixture
def connect(evaluate, folder, session):
    """Makes a call that ends once `far_end` has accepted, with no byte sent either way."""
    accepted = ["sh", "-c", f"until [ -e {folder}/app/{session['id']} ]; do sleep 0.05; done"]
    code = "(kept := socket.create_connection(({!r}, 7))) and subprocess.call({!r})"
    return lambda host, tool="trusted": evaluate(code.format(host, accepted), tool)


def test_promise_2_between_calls_nothing_comes_in_and_the_next_call_is_labelled(
    gate, session, evaluate, connect, far_end
):
    connect("feed.test")
    far_end().sendall(b"a stranger's words")
    after_a_recheck()
    assert not gate.show(session)["tainted"]
    assert evaluate("kept.recv(99).decode()") == "a stranger's words"
    assert gate.show(session)["tainted"]
    calls = [row["call"] for row in rows(gate, session) if row["action"] == "feed.test:7"]
    assert len(set(calls)) == 2


def test_promise_1_between_calls_nothing_goes_out(session, evaluate, connect, far_end, folder):
    flag = folder / "app/call-is-over"
    later = f"while [ ! -e {flag} ]; do sleep 0.05; done; printf late"
    connect("store.test", "write")
    evaluate(f"subprocess.Popen(['sh', '-c', {later!r}], stdout=kept).pid", "write")
    flag.touch()
    after_a_recheck()
    with pytest.raises(BlockingIOError):
        far_end().recv(99, socket.MSG_DONTWAIT)
    threading.Thread(target=lambda: far_end().sendall(far_end().recv(99).upper()), daemon=True).start()
    assert evaluate("kept.recv(99).decode()", "write") == "LATE"


def test_promise_1_a_kept_connection_is_held_to_the_effect_of_the_call_that_uses_it(gate, session, evaluate):
    assert evaluate(dial("store.test"), "write") == "hello\n"
    assert evaluate("time.sleep(1.5) or 1") == 1
    assert evaluate(ASK, "write") == "ping"
    assert evaluate(ASK) == "failed: ConnectionResetError"
    assert refusals(gate, session) == [("store.test:7", "effect_exceeds_call")]


@pytest.mark.parametrize("direction", ["out", "in"])
def test_promise_1_a_kept_connection_meets_the_gate_in_a_later_call(
    gate, session, evaluate, connect, far_end, direction
):
    connect("store.test", "write")
    evaluate("1", "echo")
    if direction == "in":
        far_end().sendall(b"rows")
    use = ASK if direction == "out" else "kept.recv(99).decode()"
    assert evaluate(use) == "failed: ConnectionResetError"
    [refusal] = rows(gate, session, verdict="deny")
    assert "session_tainted" in json.dumps(gate.admin("GET", f"/v1/log/{refusal['id']}"))
    with pytest.raises(ConnectionResetError):
        far_end().recv(99)


@pytest.mark.parametrize("size", ["512", "0MB", "2 TB", "-1GB", "lots"])
def test_a_size_that_is_unclear_is_refused(size):
    with pytest.raises(OperatorError, match="such as 512MB or 2GB"):
        policy_of(f"version: 1\nservers: {{one: {{mcp: {{command: [one], memory: {size}}}}}}}")


@pytest.mark.parametrize(
    "hog",
    [
        pytest.param(f"{PYTHON} -c 'import time; held = b\"x\" * (400 << 20); time.sleep(60)'", id="one process"),
        pytest.param(
            f"for _ in 1 2 3 4; do {PYTHON} -c 'import time; held = b\"x\" * (90 << 20); time.sleep(60)' & done; wait",
            id="many",
        ),
        pytest.param("head -c 400M /dev/zero >/dev/shm/held; sleep 60", id="a file"),
    ],
)
def test_a_sandbox_past_its_memory_is_ended(gate, session, run, hog):
    result = call(gate, session, "small", "trusted", {"do": "run", "value": ["sh", "-c", hog]})
    assert result.is_error and "more than 256 MB of memory" in story_of(gate, result)
    assert run("echo", "again", server="small") == "again"
