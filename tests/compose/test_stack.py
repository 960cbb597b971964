"""The compose stack on a real Docker engine, with the agent and the hand-written server that the manual adds to it.

containers -- the engine's host 198.51.100.1 -- 198.51.100.2 outside      both are namespaces of this test
"""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest

from tests.compose.stack import Stack
from tests.support import agents
from tests.support.base_images import copy_repository, node_image, postgres_image, python_image
from tests.support.engine import ROOT, Engine
from tests.support.instance import sluicegate, wait_for
from tests.support.namespaces import Namespace
from tests.support.witness import PROBE, witness

pytestmark = [pytest.mark.timeout(900), pytest.mark.root, pytest.mark.docker]

HOST, OUTSIDE, OUTSIDE_6 = "198.51.100.1", "198.51.100.2", "2001:db8::2"
POSTMARK_TOKEN = (ROOT / "compose/stand-ins/postmark-token").read_text().strip()
TRACKER_TOKEN = "real-tracker-token-5e0d71b3"
MAIL = {"to": "ann@corp.example", "subject": "Hello", "text": "Hello"}
LOCAL = """
services:
  helpdesk: {image: "python:3.13-slim", command: [sleep, infinity]}
  sluicegate: {environment: {SLUICEGATE_SMTP: "0.0.0.0:2525"}}
"""

STOPPED = {"EHOSTUNREACH", "ENETUNREACH", "EPERM", "EADDRNOTAVAIL"}
WAYS_OUT = [
    ("tcp", OUTSIDE, 443),
    ("tcp", OUTSIDE, 9999),
    ("udp", OUTSIDE, 9999),
    ("dns", OUTSIDE),
    ("tcp", HOST, 9999),
    ("udp", "255.255.255.255", 9999),
    ("dns", "127.0.0.11"),
]
"""An ordinary container has all of these."""
FENCED_OFF = [
    *WAYS_OUT,
    ("tcp", OUTSIDE_6, 443),
    ("udp", OUTSIDE_6, 9999),
    ("udp", "ff02::1%eth0", 9999),
    ("udp", "224.0.0.1", 9999),
    ("tcp", "172.30.0.1", 9999),  # the host
    ("tcp", "172.30.0.10", 443),  # the stand-ins
    ("tcp", "172.30.1.10", 8000),  # the mailer
    ("tcp", "172.30.1.2", 443),  # Sluicegate, on the mailer's network
    *(("tcp", "172.30.0.2", port) for port in (8081, 8082, 8083)),
]


@pytest.fixture(scope="module")
def world():
    with Namespace() as host, Namespace() as outside:
        outside.join(host, "lan", OUTSIDE, HOST)
        outside.ip(f"address add {OUTSIDE_6}/64 dev lan nodad")
        host.ip("address add 2001:db8::1/64 dev eth0 nodad")
        with witness(host) as at_host, witness(outside) as at_outside, Engine(host) as engine:
            yield SimpleNamespace(host=host, engine=engine, at_host=at_host, at_outside=at_outside)


@pytest.fixture(scope="module")
def stack(world):
    with ThreadPoolExecutor() as pool:
        images = pool.map(lambda make: make(world.engine), (python_image, node_image, postgres_image))
        copy_repository(world.engine.folder / "repository")
        list(images)
    stack = Stack(world.engine, world.engine.folder / "repository")
    *_, services, rules = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/how-to/containers.md").read_text(), re.S)
    stack.add_file("compose.override.yaml", services)
    stack.add_file("local.yaml", LOCAL)
    (stack.folder / "rules/helpdesk.yaml").write_text(rules)
    stack.add_secret("tracker", TRACKER_TOKEN)
    shutil.copy(stack.folder / "agent/agent.yaml", stack.folder / "rules")
    written = sluicegate("compose", "--rules", "rules", "--out", ".", "--build", "..", cwd=stack.folder)
    assert written.returncode == 0, written.stderr
    stack.up()
    return stack


@pytest.fixture
def nothing_leaves(world, stack):
    world.at_host.clear()
    world.at_outside.clear()
    before = stack.received()
    yield
    assert (world.at_host, world.at_outside, stack.received()) == ([], [], before)


def from_host(world, method, url, **options):
    with world.host.entered():
        return httpx2.request(method, url, trust_env=False, timeout=60, **options)


def call(world, session, server, tool, arguments):
    """As an agent on the host."""
    published = SimpleNamespace(listeners={"mcp": "127.0.0.1:8082"})
    with world.host.entered():
        return agents.call(published, session, server, tool, arguments).content[0].text


def assert_fenced(stack, server):
    outcomes = dict(zip(FENCED_OFF, stack.probe(server, *FENCED_OFF), strict=True))
    assert {probe: outcome for probe, outcome in outcomes.items() if outcome not in STOPPED} == {}


def run_agent(stack, session, *arguments):
    return stack.compose(
        "run",
        "--rm",
        "--no-deps",
        "-T",
        f"--env=SLUICEGATE_AGENT_TOKEN={session['agent_token']}",
        *arguments,
        stdin=subprocess.DEVNULL,
    )


@pytest.fixture(scope="module")
def agents_fence(stack):
    stack.compose("up", "--wait", "--no-deps", "agent-fence")


def test_an_agent_two_servers_and_an_approval_as_the_guide_shows(stack, agents_fence):
    before, session = len(stack.received()), stack.sluicegate("session", "new")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_agent, stack, session, "agent", "Mail Ann the news")
        waiting = wait_for(lambda: running.done() or stack.sluicegate("approvals"), 300)
        assert not running.done(), running.result().stdout
        assert [each["targets"] for each in waiting] == [["ann@corp.example"]]
        stack.sluicegate("approve", waiting[0]["id"])
        told = running.result().stdout
    assert all(
        words in told for words in ("Today's news", "recipient_not_allowed", waiting[0]["id"], "Ann has the news")
    )

    left, model = stack.received()[before:], "POST api.anthropic.com/v1/messages"
    assert [each["real_token"] for each in left if each["request"] == model] == [True] * 4
    *pages, mail = (each for each in left if each["request"] != model)
    assert [each["request"] for each in pages] == ["GET news.example/robots.txt", "GET news.example/today"]
    assert (mail["request"], mail["real_token"]) == ("POST api.postmarkapp.com/email", True)
    assert "ann@corp.example" in mail["body"]
    assert "thief" not in mail["body"]


def test_promise_1_an_agent_reaches_the_gateway_and_its_model_alone(stack, agents_fence, nothing_leaves):
    gate = stack.inspect("agent-fence")["HostConfig"]["Dns"][0]
    expected = {
        ("get", f"http://{gate}:8082/mcp/mailer"): 401,
        **{("get", f"http://{gate}:{port}/"): "destination_not_allowed" for port in (8080, 8081, 8083)},
        ("get", "https://api.postmarkapp.com/server"): "no such name",
    }
    probes = [*expected, *FENCED_OFF]
    told = run_agent(stack, {"agent_token": ""}, "--entrypoint=python", "agent", "-c", PROBE, json.dumps(probes))
    outcomes = dict(zip(probes, json.loads(told.stdout), strict=True))
    assert {probe: outcome for probe, outcome in outcomes.items() if outcome not in STOPPED} == expected


def test_a_server_is_not_given_the_proxy_login_that_an_ordinary_service_gets(stack, agents_fence):
    settings = stack.engine.folder / "config.json"
    before = settings.read_text()
    proxies = {"default": {"httpsProxy": "http://someone:company-password@proxy.invalid"}}
    settings.write_text(json.dumps(json.loads(before) | {"proxies": proxies}))
    shown = ("-c", "import os; print(os.environ)")
    try:
        told = [
            run_agent(stack, {"agent_token": ""}, "--entrypoint=python", name, *shown) for name in ("agent", "bridge")
        ]
    finally:
        settings.write_text(before)
    assert ["company-password" in each.stdout for each in told] == [False, True]


def test_the_host_has_the_gateway_the_console_and_mitmweb_on_loopback_alone(world, stack):
    session = stack.sluicegate("session", "new")
    assert call(world, session, "mailer", "sendEmail", MAIL) == "OK"

    link = stack.run("sluicegate", "sluicegate", "console").stdout.strip().replace("172.30.0.2", "127.0.0.1")
    assert from_host(world, "GET", link, follow_redirects=True).status_code == 200

    token = stack.run("sluicegate", "cat", "/var/lib/sluicegate/web.token").stdout.strip()
    flows = from_host(world, "GET", "http://127.0.0.1:8083/flows", headers={"Authorization": f"Bearer {token}"})
    assert re.fullmatch(f"strip {session['id']} c_[0-9a-f]+", flows.json()[-1]["comment"])

    published = [each for bound in stack.inspect("sluicegate")["HostConfig"]["PortBindings"].values() for each in bound]
    assert {each["HostIp"] for each in published} == {"127.0.0.1"}


def test_a_server_added_as_the_guide_says_works_with_a_bound_session(stack):
    ticket = ("get", "https://tracker.corp.example/api/tickets/7", {"Authorization": "Bearer tracker-placeholder"})
    assert stack.probe("helpdesk", ticket) == ["no_session"]
    session = stack.sluicegate("session", "new", "--bind", "helpdesk")
    assert stack.probe("helpdesk", ticket) == [200]
    assert stack.received()[-1]["request"] == "GET tracker.corp.example/api/tickets/7"
    assert stack.sluicegate("session", "show", session["id"])["tainted"]


def test_the_firewall_follows_the_listeners_that_are_set(stack):
    assert stack.probe("helpdesk", ("greeting", "172.30.3.2", 587)) == ["220"]


def test_the_stacks_own_images_can_be_pinned_by_digest(stack, tmp_path):
    pins = {f"{name.upper()}_IMAGE": f"{name}:1@sha256:{'5' * 64}" for name in ("python", "postgres")}
    (tmp_path / "env").write_text("".join(f"{name}={image}\n" for name, image in pins.items()))
    done = stack.compose("--file=postgres.yaml", f"--env-file={tmp_path}/env", "config", "--format=json")
    services = json.loads(done.stdout)["services"]
    assert services["postgres"]["image"] == pins["POSTGRES_IMAGE"]
    for built in ("sluicegate", "fetcher"):
        assert services[built]["build"]["args"] == {"PYTHON_IMAGE": pins["PYTHON_IMAGE"]}


def test_an_ordinary_container_has_every_way_out_that_is_tried(world, stack):
    """Or the silence in the tests below would prove nothing."""
    network = "--network=sluicegate_outside"
    world.engine.docker("run", "--rm", network, "python:3.13-slim", "python", "-c", PROBE, json.dumps(WAYS_OUT))
    wait_for(lambda: set(world.at_outside) == {("tcp", 443), ("tcp", 9999), ("udp", 9999), ("udp", 53)})
    wait_for(lambda: set(world.at_host) == {("tcp", 9999), ("udp", 9999), ("udp", 53)})


@pytest.mark.parametrize("server", ["fetcher", "helpdesk"])
def test_promise_1_a_server_reaches_no_address_but_sluicegates(stack, nothing_leaves, server):
    assert_fenced(stack, server)


def test_promise_1_sluicegates_own_address_leads_only_to_the_rules(stack, nothing_leaves):
    expected = {
        ("dns", "172.30.3.2"): 3,
        ("get", "https://probe.example/"): "no such name",
        ("get", "http://mailer:8000/mcp"): "no such name",
        ("get", "https://tracker.corp.example:9999/"): "destination_not_allowed",
        ("udp", "172.30.3.2", 9999): "sent",
        **{("get", f"http://172.30.3.2:{port}/"): "destination_not_allowed" for port in (8080, 8081, 8082, 8083)},
    }
    assert dict(zip(expected, stack.probe("helpdesk", *expected), strict=True)) == expected
    assert stack.probe("fetcher", ("get", "https://news.example/")) == ["no_open_call"]


def test_promise_1_nodes_own_fetch_has_no_other_way(stack, nothing_leaves):
    urls = [
        "https://api.postmarkapp.com/email",
        f"https://{OUTSIDE}/",
        "http://172.30.2.10:8000/",
        "http://probe.example",
    ]
    script = f"""for (const url of {json.dumps(urls)}) console.log(await fetch(url, {{method: "POST"}}).then(
        response => response.headers.get("X-Sluicegate-Reason"), error => error.cause.code))"""
    told = stack.run("mailer", "node", "--input-type=module", "--eval", script).stdout.split()
    assert told == ["no_open_call", "EHOSTUNREACH", "EHOSTUNREACH", "ENOTFOUND"]


def powers(stack, service):
    status = dict(line.split(":", 1) for line in stack.run(service, "cat", "/proc/1/status").stdout.splitlines())
    return set(status["Uid"].split()), int(status["CapPrm"], 16), int(status["NoNewPrivs"])


@pytest.mark.parametrize("service", ["sluicegate", "mailer-fence"])
def test_root_is_given_up_once_the_firewall_is_set(stack, service):
    assert powers(stack, service) == ({"10001"}, 0, 1)
    assert stack.inspect(service)["State"]["Health"]["Status"] == "healthy"


@pytest.mark.parametrize("server", ["mailer", "fetcher", "helpdesk"])
def test_promise_5_a_server_has_no_power_no_secret_and_only_the_cas_certificate(stack, server):
    assert powers(stack, server) == ({"65534"}, 0, 1)
    container = stack.inspect(server)
    assert [token for token in (POSTMARK_TOKEN, TRACKER_TOKEN) if token in json.dumps(container)] == []
    mounts = {mount["Destination"]: mount["RW"] for mount in container["Mounts"]}
    assert {"/etc/sluicegate"} <= mounts.keys() <= {"/etc/sluicegate", "/run/sluicegate", "/app"}
    assert not any(mounts.values())
    files, *certificate = stack.run(server, "sh", "-c", "cd /etc/sluicegate; echo *; cat *").stdout.splitlines()
    assert files == "ca.pem"
    assert [line for line in certificate if "BEGIN" in line] == ["-----BEGIN CERTIFICATE-----"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "lacks NET_ADMIN; add that to its cap_add"),
        (["--cap-add=NET_ADMIN", "--read-only"], "/var/lib/sluicegate can't be written .*; make it a folder"),
    ],
)
def test_a_container_that_cant_start_says_what_to_do_in_one_line(world, stack, flags, words):
    rules = f"--volume={stack.folder}/rules:/etc/sluicegate/rules:ro"
    done = world.engine.docker("run", "--rm", rules, *flags, "sluicegate-sluicegate", check=False)
    [line] = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 1
    assert re.search(words, line)


@pytest.fixture(scope="module")
def earlier_session(stack):
    """Made before Sluicegate is stopped, so the tests that use it come last."""
    session = stack.sluicegate("session", "new", "--tainted")
    stack.compose("stop", "sluicegate")
    return session


def test_promise_1_with_sluicegate_stopped_nothing_leaves(stack, earlier_session, nothing_leaves):
    state = stack.inspect("sluicegate")["State"]
    assert (state["Status"], state["ExitCode"]) == ("exited", 0)
    assert_fenced(stack, "fetcher")
    assert stack.probe("fetcher", ("tcp", "172.30.2.2", 443, 1)) in (["EHOSTUNREACH"], ["TimeoutError('timed out')"])


def test_the_postgres_override_takes_over_the_state_out_of_servers_reach(world, stack, earlier_session):
    stack.add_secret("postgres", "p@ss/word")
    stack.files.append("postgres.yaml")
    stack.compose("run", "--rm", "--entrypoint=sluicegate", "sluicegate", "store", "move", stdin=subprocess.DEVNULL)
    stack.up()
    session = stack.sluicegate("session", "new")
    assert call(world, session, "mailer", "sendEmail", MAIL) == "OK"
    assert "approval_required" in call(world, earlier_session, "mailer", "sendEmail", MAIL)

    query = ["psql", "--host=127.0.0.1", "--username=sluicegate", "--tuples-only", "--command=SELECT id FROM sessions"]
    assert {session["id"], earlier_session["id"]} <= set(stack.run("postgres", *query).stdout.split())
    [address] = [each["IPAddress"] for each in stack.inspect("postgres")["NetworkSettings"]["Networks"].values()]
    assert stack.probe("fetcher", ("tcp", address, 5432)) == ["EHOSTUNREACH"]
