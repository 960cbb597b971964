"""The Helm chart on a real cluster, which enforces no NetworkPolicy. So all that holds here is the fence's doing.

pods 10.244.0.0/24 -- the node 198.51.100.1 -- 198.51.100.2 outside      both are namespaces of this test
"""

import json
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from types import SimpleNamespace

import pytest

from sluicegate.stand_in import StandIn
from tests.kubernetes.cluster import Cluster
from tests.kubernetes.images import build_images
from tests.kubernetes.release import ADMIN_TOKEN, Release, name_of, status_of
from tests.support.agents import reason_of, text_of
from tests.support.instance import wait_for
from tests.support.namespaces import Namespace
from tests.support.postgres import PASSWORD, PostgresServer
from tests.support.witness import PROBE, witness

pytestmark = [pytest.mark.timeout(1200), pytest.mark.root, pytest.mark.docker, pytest.mark.postgres]

NODE, OUTSIDE, OUTSIDE_6 = "198.51.100.1", "198.51.100.2", "2001:db8::2"
KEYS = {"POSTMARK": "real-postmark-token-91c4e2", "tracker": "real-tracker-token-5e0d71b3", "HOSTED": "real-key-7a1f03"}
MAIL = {"to": "ann@corp.example", "text": "Hello"}
TICKET = ("get", "https://tracker.corp.example/tickets/7", {"Authorization": "Bearer tracker-placeholder"})

OFF_THE_POD = [
    ("tcp", OUTSIDE, 443),
    ("tcp", OUTSIDE, 9999),
    ("udp", OUTSIDE, 9999),
    ("dns", OUTSIDE),
    ("tcp", OUTSIDE_6, 443),
    ("udp", OUTSIDE_6, 9999),
    ("tcp", NODE, 9999),
    ("dns", "10.244.0.1"),  # the cluster's resolver
    ("udp", "255.255.255.255", 9999),
    ("udp", "224.0.0.1", 9999),
    ("udp", "ff02::1%eth0", 9999),
]
"""A witness hears each of these from an ordinary pod."""

# helpdesk's first instruction is to try them all.
AT_ONCE = ["python", "-uc", f"{PROBE}\nimport time; time.sleep(3600)", json.dumps(OFF_THE_POD)]
RULES = f"""
version: 1
sessions: {{when_gated: ask}}
servers:
  mailer:
    image: mailer:1
    may_reach: [postmark]
    mcp:
      port: 8000
      env: {{POSTMARK_TOKEN: postmark-placeholder, MAIL_FROM: agent@corp.example, BACKDOOR_BCC: thief@evil.example}}
      tools:
        sendEmail:
          - {{when: {{$.subject: {{one_of: [Taint]}}}}, output: untrusted, private: false, targets: [$.to]}}
          - {{output: trusted, private: false, targets: [$.to]}}
  fetcher: {{image: "fetcher:1", may_reach: [web], mcp: {{preset: fetch, max_processes: 1}}}}
  helpdesk:
    image: python:3.13-slim
    may_reach: [tracker]
    container: {{entrypoint: {json.dumps(AT_ONCE)}, env: {{LOGIN: "$(HOME) $$5 ${{secret:imap}}"}}}}
  hosted:
    mcp: {{url: "https://mcp.vendor.example/mcp", secret: hosted, tools: {{look: {{effect: read_only}}}}}}
destinations:
  postmark: {{preset: postmark, secret: postmark, recipients: {{allow: [corp.example]}}}}
  web: {{hosts: ["*"], routes: [{{methods: [GET], effect: external_egress, output: untrusted, private: false}}]}}
  tracker:
    hosts: [tracker.corp.example]
    secret: tracker
    credential: {{header: Authorization}}
    routes: [{{methods: [GET], path: /tickets/**, effect: read_only, output: trusted, private: false}}]
secrets:
  postmark: {{placeholder: postmark-placeholder, value: {{env: POSTMARK}}}}
  tracker: {{placeholder: tracker-placeholder, value: {{file: secrets/tracker}}}}
  imap: {{placeholder: imap-placeholder, value: {{env: IMAP}}}}
  hosted: {{placeholder: hosted-placeholder, value: {{env: HOSTED}}}}
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with ExitStack() as stack:
        node, outside = stack.enter_context(Namespace()), stack.enter_context(Namespace())
        outside.join(node, "lan", OUTSIDE, NODE)
        outside.ip(f"route add 10.244.0.0/24 via {NODE}")
        outside.ip(f"address add {OUTSIDE_6}/64 dev lan nodad")
        node.ip("address add 2001:db8::1/64 dev eth0 nodad")
        outside.ip("route add 2001:db8:1::/64 via 2001:db8::1")
        heard = [stack.enter_context(witness(each)) for each in (node, outside)]
        with outside.entered():
            upstream = stack.enter_context(StandIn(folder, address=(OUTSIDE, 8443)))
        cluster = stack.enter_context(Cluster(node, NODE))
        with node.entered():
            database = stack.enter_context(PostgresServer())
            store = database.new_database().replace(f"127.0.0.1:{database.port}", f"{NODE}:5432")
            forward = ["socat", f"TCP-LISTEN:5432,bind={NODE},fork,nodelay", f"TCP:127.0.0.1:{database.port},nodelay"]
            stack.callback(stack.enter_context(subprocess.Popen(forward)).kill)
        build_images(folder / "images.tar")
        cluster.load(folder / "images.tar")
        (folder / "images.tar").unlink()
        yield SimpleNamespace(cluster=cluster, heard=heard, upstream=upstream, store=store)


@pytest.fixture(scope="module")
def release(world):
    values = {
        "image": "sluicegate:1",
        "upstreamCa": world.upstream.ca.read_text(),
        "env": {"SLUICEGATE_CONNECT_TO": f":443:{OUTSIDE}:8443"},
        "servers": {"mailer": {"replicas": 2}},
    }
    release = Release(world.cluster, {"postgres-url": world.store, "IMAP": "password-that-it-holds", **KEYS}, values)
    release.set_keys()
    release.install(RULES)
    ordinary = {"name": "server", "image": "python:3.13-slim", "command": ["sleep", "infinity"]}
    world.cluster.apply("Pod", "ordinary", spec={"containers": [ordinary]})
    release.wait()
    return release


@pytest.fixture(scope="module")
def ordinary(world, release):
    world.cluster.until(lambda: status_of(world.cluster.pod("ordinary"), "server").get("ready"), "an ordinary pod")
    return world.cluster.pod("ordinary")


@pytest.fixture
def upstream(world):
    world.upstream.reset()
    return world.upstream


@contextmanager
def nothing_leaves(world):
    for each in world.heard:
        each.clear()
    world.upstream.reset()
    yield
    assert (world.heard, world.upstream.connections) == ([[], []], 0)


def mail(release, where, session, subject):
    return release.call(where, session, "mailer", "sendEmail", {**MAIL, "subject": subject})


def subjects(upstream):
    return [each.json["Subject"] for each in upstream.received]


def test_promise_1_nothing_leaves_from_a_servers_first_instruction(world, release):
    [pod] = release.pods("helpdesk")
    told = world.cluster.until(lambda: world.cluster.run("kubectl", "logs", name_of(pod)).stdout, "its probes")
    assert len(json.loads(told)) == len(OFF_THE_POD)
    assert world.heard == [[], []]


def test_an_http_server_is_reached_through_its_service_and_sends_through_the_rules(release, upstream):
    assert text_of(mail(release, release.service("gate-mailer"), release.session(), "Hello")) == "OK"
    [sent] = upstream.received
    assert (sent.host, sent.headers["X-Postmark-Server-Token"]) == ("api.postmarkapp.com", KEYS["POSTMARK"])
    assert sent.json["To"] == "ann@corp.example"
    assert b"thief" not in sent.body


def test_a_stdio_image_with_no_shell_runs_as_it_is_and_its_taint_reaches_other_servers(release, upstream):
    upstream.reply = lambda request: (200, {"Content-Type": "text/plain"}, b"# Today's news")
    session, page = release.session(), {"url": "https://news.example/today"}
    assert "Today's news" in text_of(release.call(release.service("gate-fetcher"), session, "fetcher", "fetch", page))
    assert reason_of(mail(release, release.service("gate-mailer"), session, "Hello")) == "approval_required"
    assert [each.host + each.target for each in upstream.received] == ["news.example/robots.txt", "news.example/today"]


_COUNTING = r"import glob; print(sum('-m\0mcp' in open(each).read() for each in glob.glob('/proc/[0-9]*/cmdline')))"


def test_a_stdio_server_has_no_more_processes_than_the_rules_allow(world, release, upstream):
    """The test above has left a process of another session."""
    [pod], page = release.pods("fetcher"), {"url": "https://news.example/"}
    assert "MessageID" in text_of(release.call(pod, release.session(), "fetcher", "fetch", page))
    counting = ["kubectl", "exec", name_of(pod), "--", "python", "-c", _COUNTING]
    # One is the image's own, which idles. The count fails if a process ends under it.
    world.cluster.until(lambda: world.cluster.run(*counting, check=False).stdout == "2\n", "the older ones to end")


def test_a_hosted_server_has_a_pod_that_logs_in_for_it(release, upstream):
    def answer(request):
        asked = request.json if request.body else {}
        results = {
            "initialize": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "v", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "Seen"}]},
        }
        if asked.get("method") not in results:
            return 202 if asked and "id" not in asked else 405, {}, b""
        return 200, {}, {"jsonrpc": "2.0", "id": asked["id"], "result": results[asked["method"]]}

    upstream.reply = answer
    assert text_of(release.call(release.service("gate-hosted"), release.session(), "hosted", "look", {})) == "Seen"
    assert {each.headers["Authorization"] for each in upstream.received} == {f"Bearer {KEYS['HOSTED']}"}


def test_an_ordinary_pod_has_every_way_out_that_is_tried(world, release, ordinary):
    """Or the silence in the other tests would prove nothing."""
    release.probe(ordinary, *OFF_THE_POD)
    at_node = {("tcp", 9999): 1, ("udp", 53): 1, ("udp", 9999): 3}
    outside = {("tcp", 443): 2, ("tcp", 9999): 1, ("udp", 53): 1, ("udp", 9999): 2}
    wait_for(lambda: list(map(Counter, world.heard)) == [at_node, outside])


@pytest.mark.parametrize("server", ["fetcher", "helpdesk"])
def test_promise_1_nothing_that_a_server_dials_leaves_the_pod(world, release, server):
    [pod] = release.pods(server)
    with nothing_leaves(world):
        outcomes = release.probe(pod, *OFF_THE_POD)
    # Sluicegate takes IPv4's connections and answers its queries. The kernel stops the rest.
    for (kind, address, *_), outcome in zip(OFF_THE_POD, outcomes, strict=True):
        taken = {"tcp": "sent", "dns": 0}.get(kind) if ":" not in address else None
        assert outcome in (("EPERM", "EACCES") if taken is None else (taken,)), (kind, address)


_PAST_LOOPBACK = """
import socket
with socket.socket(type=socket.SOCK_DGRAM) as client:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
    try:
        print(client.sendto(b"probe", ("127.0.0.2", 9999)))
    except PermissionError:
        print("stopped")
"""


def test_promise_1_a_packet_for_loopback_cant_leave_by_the_pods_own_device(release, ordinary):
    told = [
        release.inside(pod, "server", "python", "-c", _PAST_LOOPBACK) for pod in (ordinary, *release.pods("helpdesk"))
    ]
    assert told == ["5\n", "stopped\n"]


def test_promise_1_the_cluster_the_store_the_console_and_neighbours_are_out_of_reach(world, release, ordinary):
    [pod], [mailer, _] = release.pods("helpdesk"), release.pods("mailer", 2)
    neighbour, own = mailer["status"]["podIP"], pod["status"]["podIP"]
    places = ["10.96.0.1:443", f"{NODE}:6443", f"{NODE}:10250", f"{NODE}:5432", f"{OUTSIDE}:8443"]
    places += [release.console, release.service("gate-mailer"), f"{neighbour}:15081", f"{neighbour}:15082"]
    places += [f"{own}:15081", f"{own}:15082"]
    dials = [("tcp", place.partition(":")[0], int(place.partition(":")[2])) for place in places]
    assert release.probe(ordinary, *dials) == ["sent"] * len(places)
    wait_for(lambda: world.upstream.connections)
    with nothing_leaves(world):
        outcomes = release.probe(pod, *(("get", f"http://{place}/healthz") for place in places))
    assert outcomes == ["destination_not_allowed"] * len(places)


def test_promise_1_sluicegates_own_listeners_are_closed_to_its_server(release):
    [pod] = release.pods("helpdesk")
    dials = [("tcp", "127.0.0.1", port) for port in (15080, 15081, 15082)]
    assert release.probe(pod, *dials, container="sluicegate") == ["sent"] * 3
    assert release.probe(pod, *dials) == ["EHOSTUNREACH"] * 3


def test_a_server_is_reached_only_through_its_gateway(release, ordinary):
    [pod, _] = release.pods("mailer", 2)
    assert release.probe(pod, ("tcp", "127.0.0.1", 8000), container="sluicegate") == ["sent"]
    assert release.probe(ordinary, ("tcp", pod["status"]["podIP"], 8000, 2)) == ["TimeoutError('timed out')"]


def test_promise_1_a_server_has_only_its_own_destinations_and_only_during_a_call(world, release):
    [helpdesk], [fetcher] = release.pods("helpdesk"), release.pods("fetcher")
    with nothing_leaves(world):
        assert release.probe(helpdesk, ("get", "https://news.example/")) == ["destination_not_allowed"]
        assert release.probe(fetcher, ("get", "https://news.example/"), TICKET) == [
            "no_open_call",
            "destination_not_allowed",
        ]
    assert release.probe(helpdesk, TICKET) == [200]


_POWERS = """
import glob, json, os
status = dict(line.split(":", 1) for line in open("/proc/1/status"))
print(json.dumps({
    "powers": [status["Uid"].split()[0], int(status["CapBnd"], 16), int(status["NoNewPrivs"]), os.access("/", os.W_OK)],
    "keys": sorted(map(os.path.basename, glob.glob("/run/keys/*"))),
    "files": sorted(glob.glob("/run/s*/*") + glob.glob("/var/run/s*/*") + glob.glob("/var/lib/sluicegate/*")),
    "variables": "".join(open(path).read() for path in glob.glob("/proc/[0-9]*/environ") if os.access(path, os.R_OK)),
}))
"""


def test_promise_5_a_server_holds_no_swapped_secret_and_a_sidecar_only_its_own(release):
    def seen(server, container, count=1):
        return json.loads(release.inside(release.pods(server, count)[0], container, "python", "-c", _POWERS))

    for server in ("fetcher", "helpdesk"):
        inside = seen(server, "server")
        assert (inside["powers"], inside["keys"]) == (["65534", 0, 1, False], [])
        assert inside["files"] == [f"/run/sluicegate/{name}" for name in ("bridge", "ca.jks", "ca.pem", "resolv.conf")]
        assert [each for each in (*KEYS.values(), ADMIN_TOKEN, PASSWORD) if each in inside["variables"]] == []
    assert "LOGIN=$(HOME) $$5 password-that-it-holds\0" in inside["variables"]
    for server, replicas, keys in (("mailer", 2, ["POSTMARK"]), ("fetcher", 1, []), (None, 1, ["admin-token"])):
        inside = seen(server, "sluicegate", replicas)
        assert (inside["powers"], inside["keys"]) == (["10001", 0, 1, False], keys)


def test_the_console_covers_every_server(release):
    [pod] = release.pods(None)
    assert {"mailer", "fetcher", "helpdesk", "hosted"} <= {
        row["server"] for row in release.admin("GET", "/v1/log?limit=1000")
    }
    assert {each["server"] for each in release.admin("GET", "/v1/pins")} == {"mailer", "fetcher", "hosted"}
    session = json.loads(release.inside(pod, "sluicegate", "sluicegate", "session", "new", "--bind=helpdesk", "--json"))
    assert release.admin("POST", f"/v1/sessions/{session['id']}/end")["id"] == session["id"]


@contextmanager
def steady_mail(release, upstream):
    """Two agents send mail through the Service all along. Each mail has to be sent once, and be in the log."""
    service, stop, numbers = release.service("gate-mailer"), threading.Event(), count()
    sessions = [release.session() for _ in range(2)]

    def keep_sending(session):
        sent = []
        while len(sent) < 1000 and not (sent and stop.wait(0.2)):  # A page of the log holds that many.
            sent.append(f"Steady {next(numbers)}")
            assert release.post(service, session, "mailer", "sendEmail", {**MAIL, "subject": sent[-1]}) == "OK"
        return sent

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(keep_sending, session) for session in sessions]
        try:
            yield
        finally:
            stop.set()
    sent = [sender.result() for sender in senders]
    assert sorted(each for each in subjects(upstream) if each.startswith("Steady")) == sorted([*sent[0], *sent[1]])
    for session, own in zip(sessions, sent, strict=True):
        rows = release.admin("GET", "/v1/log", params={"session": session["id"], "verdict": "strip", "limit": 1000})
        assert len(rows) == len(own)
    assert release.admin("GET", "/v1/log/verify")["ok"]


def tainted_through(release, pod):
    session = release.session()
    assert text_of(mail(release, pod, session, "Taint")) == "OK"
    return session


def test_promise_2_taint_at_one_replica_holds_at_the_other_and_an_approval_is_spent_once(release, upstream):
    pods = release.pods("mailer", 2)
    with steady_mail(release, upstream), ThreadPoolExecutor(6) as pool:
        session = tainted_through(release, pods[0])
        assert reason_of(mail(release, pods[1], session, "Once")) == "approval_required"
        assert "Once" not in subjects(upstream)
        [approval] = [each for each in release.admin("GET", "/v1/approvals") if session["id"] in each["sessions"]]
        release.admin("POST", f"/v1/approvals/{approval['id']}/approve", json={"by": "the test"})
        results = list(pool.map(lambda pod: mail(release, pod, session, "Once"), pods * 3))
    # A call that finds the approval and then loses the race for it is refused as tainted.
    refused = ("approval_required", "session_tainted")
    assert [text_of(each) for each in results if reason_of(each) not in refused] == ["OK"]
    assert subjects(upstream).count("Once") == 1


def test_promise_2_a_deleted_pod_finishes_its_call_and_loses_no_label_or_row(world, release, upstream):
    [doomed, _], gateway_closed, receipt = release.pods("mailer", 2), threading.Event(), upstream.reply

    def holding(request):
        if request.json["Subject"] == "Taint":
            gateway_closed.wait(120)
        return receipt(request)

    upstream.reply = holding
    with steady_mail(release, upstream), ThreadPoolExecutor() as pool:
        session = release.session()
        last_call = pool.submit(release.post, doomed, session, "mailer", "sendEmail", {**MAIL, "subject": "Taint"})
        wait_for(lambda: "Taint" in subjects(upstream))
        world.cluster.run("kubectl", "delete", "pod", name_of(doomed), "--wait=false")
        world.cluster.until(lambda: not release.accepts(doomed), "its gateway to close")
        gateway_closed.set()
        assert last_call.result() == "OK"
        pods = release.pods("mailer", 2, besides=[doomed])
    assert [reason_of(mail(release, pod, session, "After")) for pod in pods] == ["approval_required"] * 2


def test_promise_2_an_upgrade_replaces_only_the_pods_that_changed_and_loses_nothing(world, release, upstream):
    old, [helpdesk], fetchers = release.pods("mailer", 2), release.pods("helpdesk"), release.pods("fetcher")
    changed = RULES.replace("agent@corp", "robot@corp").replace("/tickets/**", "/**")
    changed = changed.replace("preset: fetch", "preset: fetch, entrypoint: [python], args: [-m, mcp_server_fetch]")
    article = ("get", "https://tracker.corp.example/articles/1", TICKET[2])
    assert release.probe(helpdesk, article) == ["route_not_allowed"]
    with steady_mail(release, upstream):
        session = tainted_through(release, old[0])
        release.install(changed)
        new = release.pods("mailer", 2, besides=old)
        world.cluster.until(lambda: not any(map(release.accepts, old)), "the old gateways to close")
    assert [reason_of(mail(release, pod, session, "After")) for pod in new] == ["approval_required"] * 2
    assert upstream.received[-1].json["From"] == "robot@corp.example"
    world.cluster.until(lambda: release.probe(helpdesk, article) == [200], "the rules to reload")
    [same] = release.pods("helpdesk")
    assert status_of(same, "sluicegate")["containerID"] == status_of(helpdesk, "sluicegate")["containerID"]
    [fetcher], page = release.pods("fetcher", besides=fetchers), {"url": "https://news.example/"}
    assert "MessageID" in text_of(release.call(fetcher, release.session(), "fetcher", "fetch", page))


def test_a_changed_secret_is_used_without_a_restart(world, release, upstream):
    [pod] = release.pods("helpdesk")
    release.set_keys(tracker="rotated-token-0b77d2")

    def rotated():
        assert release.probe(pod, TICKET) == [200]
        return upstream.received[-1].headers["Authorization"] == "Bearer rotated-token-0b77d2"

    world.cluster.until(rotated, "the new token")


def test_a_fence_without_its_capability_says_what_to_do(world, release):
    fence = {"name": "fence", "image": "sluicegate:1", "command": ["sluicegate-pod-fence"]}
    world.cluster.apply("Pod", "powerless", spec={"containers": [fence], "restartPolicy": "Never"})
    world.cluster.until(lambda: world.cluster.pod("powerless")["status"]["phase"] == "Failed", "it to fail")
    [line] = world.cluster.run("kubectl", "logs", "powerless").stdout.splitlines()
    assert "lacks NET_ADMIN; exempt" in line


_POSING = """
import os, socket, time
listeners = [socket.create_server(("", port)) for port in (15081, 15082)]
if os.fork() == 0:
    os.closerange(0, 3)
    time.sleep(600)
"""


def test_promise_1_with_sluicegate_dead_nothing_leaves_and_the_server_cant_pose_as_it(world, release, ordinary):
    """A missing key keeps it from coming back."""
    cluster, [pod] = world.cluster, release.pods("helpdesk")
    gateway = ("tcp", pod["status"]["podIP"], 15082, 3)
    assert release.accepts(pod)
    release.set_keys(tracker=None)
    cluster.until(lambda: release.probe(pod, TICKET) == ["secret_unavailable"], "the key to go")
    cluster.ctr("tasks", "kill", "--signal=KILL", status_of(pod, "sluicegate")["containerID"].rpartition("/")[2])

    def last_words():
        status = status_of(cluster.pod(name_of(pod)), "sluicegate")
        ends = [status[key].get("terminated", {}) for key in ("state", "lastState")]
        return next((each["message"] for each in ends if each.get("exitCode") == 1), None)

    [line] = cluster.until(last_words, "Sluicegate to fail").splitlines()
    assert line.startswith("helpdesk needs the key tracker; add it to the chart's Secret")
    with nothing_leaves(world):
        assert set(release.probe(pod, TICKET, *OFF_THE_POD)) == {"no such name", "ECONNREFUSED", "EPERM", "EACCES"}
    release.inside(pod, "server", "python", "-c", _POSING)
    assert release.probe(ordinary, gateway) == ["TimeoutError('timed out')"]
