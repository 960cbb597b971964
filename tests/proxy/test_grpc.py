"""gRPC, with grpcio at both ends."""

import queue

import grpc
import pytest

from sluicegate.certificates import Authority
from sluicegate.settings import StateFolder
from tests.support.grpc_server import grpc_server
from tests.support.proxy import MB, PLACEHOLDER, SECRET, new_gate

RULES = """
version: 1
servers:
  worker: {addresses: [127.0.0.1], may_reach: [rpc, inside]}
destinations:
  rpc:
    hosts: [rpc.example]
    secret: key
    credential: {header: Authorization}
    routes:
      - path: /demo.Mail/Checked
        effect: read_only
        output: trusted
        private: false
        require: {$.ok: {one_of: [true]}}
      - {path: /demo.Inbox/*, effect: read_only, output: untrusted, private: false}
      - {path: /demo.Mail/*, effect: external_egress, output: trusted, private: false}
      - {path: /demo.Ask/*, effect: external_egress, output: trusted, private: false, when_gated: ask}
      - {path: /demo.Open/*, effect: read_only, output: trusted, private: false}
  inside:
    hosts: ["inside.example:50051"]
    routes: [{path: /demo.Open/*, effect: read_only, output: trusted, private: false}]
secrets:
  key: {placeholder: postmark-placeholder, value: {env: POSTMARK_TOKEN}}
"""
KEY = ("authorization", f"Bearer {PLACEHOLDER}")
MASKED = b"Bearer " + b"*" * len(SECRET)


class Service(grpc.GenericRpcHandler):
    """Every method takes a stream and gives one, which on the wire covers unary calls too."""

    def __init__(self):
        self.calls, self.messages = [], []

    def service(self, details):
        metadata = dict(details.invocation_metadata)
        self.calls.append((details.method, metadata))
        key = metadata.get("authorization", "")

        def serve(messages, context):
            for message in messages:
                self.messages.append(message)
                if message == b"fail":
                    context.set_trailing_metadata([("about-bin", b"<" * n + key.encode() + b">") for n in range(3)])
                    context.abort(grpc.StatusCode.NOT_FOUND, f"no such {key}")
                elif message == b"key":
                    context.set_compression(grpc.Compression.Gzip)
                    context.set_trailing_metadata([("echo", key)])
                    yield key.encode() + bytes(1000)
                else:
                    yield message

        return grpc.stream_stream_rpc_method_handler(serve)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, service = tmp_path_factory.mktemp("grpc"), Service()
    state = StateFolder(folder / "upstream")
    limits = {"WHOLE_CALL_SECONDS": 1, "MESSAGE_BYTES": 2 * MB}
    with grpc_server(service, Authority(state)) as ports:
        flags = [f"--connect-to=:443:127.0.0.1:{ports.secure}", f"--connect-to=:50051:127.0.0.1:{ports.plain}"]
        with new_gate(folder, RULES, flags=[*flags, "--upstream-ca", state.public_ca], limits=limits) as gate:
            credentials = grpc.ssl_channel_credentials(gate.ca.read_bytes())
            options = [("grpc.http_proxy", gate.proxy_url())]
            with grpc.secure_channel("rpc.example:443", credentials, options) as channel:
                yield gate, service, channel
    assert "Traceback" not in gate.output


@pytest.fixture
def gate(running):
    return running[0]


@pytest.fixture
def service(running):
    running[1].__init__()
    return running[1]


@pytest.fixture
def channel(running):
    return running[2]


def call(channel, method, message=b"hello", *metadata, **options):
    return channel.unary_unary(method)(message, metadata=metadata, timeout=60, **options)


def chat(channel, method, *metadata):
    outgoing = queue.Queue()
    return outgoing.put, channel.stream_stream(method)(iter(outgoing.get, None), metadata=metadata, timeout=60)


def refusal(act):
    with pytest.raises(grpc.RpcError) as raised:
        act()
    reason = dict(raised.value.trailing_metadata())["x-sluicegate-reason"]
    assert f"Sluicegate refused this ({reason})" in raised.value.details()
    return raised.value.code().name, reason


def of(session):
    return "x-sluicegate-session", session["token"]


def test_a_call_gets_its_key_and_a_row(gate, service, channel):
    assert call(channel, "/demo.Open/Get", b"hello", KEY, of(gate.session())) == b"hello"
    [(_, metadata)] = service.calls
    assert metadata["authorization"] == f"Bearer {SECRET}" and "x-sluicegate-session" not in metadata
    assert "POST https://rpc.example/demo.Open/Get" in gate.cli("log").stdout


@pytest.mark.parametrize(
    "compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip, grpc.Compression.Deflate]
)
@pytest.mark.parametrize("message", [b"", bytes(MB)], ids=["empty", "long"])
def test_a_message_arrives_as_it_was_sent(service, channel, compression, message):
    assert call(channel, "/demo.Open/Get", message, compression=compression) == message


def test_many_calls_share_a_channel(channel, service):
    calls = [channel.unary_unary("/demo.Open/Get").future(b"%d" % number, timeout=60) for number in range(12)]
    assert [each.result() for each in calls] == [b"%d" % number for number in range(12)]


def test_a_service_without_tls_is_reached(gate, service):
    with grpc.insecure_channel("inside.example:50051", [("grpc.http_proxy", gate.proxy_url())]) as channel:
        assert call(channel, "/demo.Open/Get") == b"hello"
        assert refusal(lambda: call(channel, "/demo.Mail/Send")) == ("PERMISSION_DENIED", "route_not_allowed")
    assert [method for method, _ in service.calls] == ["/demo.Open/Get"]


@pytest.mark.parametrize(
    ("method", "metadata", "expected"),
    [
        ("/demo.Admin/Drop", KEY, ("PERMISSION_DENIED", "route_not_allowed")),
        ("/demo.Mail/Checked", KEY, ("PERMISSION_DENIED", "protocol_not_allowed")),
        ("/demo.Open/Get", ("authorization", "Bearer a-strangers-key"), ("PERMISSION_DENIED", "foreign_credential")),
        ("/demo.Open/Get", ("x-sluicegate-session", "made-up"), ("UNAUTHENTICATED", "bad_token")),
    ],
)
def test_promise_1_a_refusal_is_a_status(service, channel, method, metadata, expected):
    assert refusal(lambda: call(channel, method, b'{"ok": true}', metadata)) == expected
    assert service.calls == []


def test_promise_2_a_stream_is_stopped_once_its_session_is_tainted(gate, service, channel):
    session = gate.session()
    send, replies = chat(channel, "/demo.Mail/Send", of(session))
    # A reply that ends as the key begins mustn't wait for the next.
    for message in (b"one", SECRET[:8].encode()):
        send(message)
        assert next(replies) == message
    call(channel, "/demo.Inbox/Read", b"read", of(session))
    send(b"stolen")
    assert refusal(lambda: next(replies)) == ("PERMISSION_DENIED", "session_tainted")
    send(None)
    assert refusal(lambda: call(channel, "/demo.Mail/Send", b"stolen", of(session)))[1] == "session_tainted"
    assert b"stolen" not in service.messages


def test_a_person_can_approve_a_whole_call_but_not_one_that_streams(gate, service, channel):
    session = of(gate.session(tainted=True))
    with pytest.raises(grpc.RpcError) as raised:
        call(channel, "/demo.Ask/Send", b"hello", session)
    approval = dict(raised.value.trailing_metadata())["x-sluicegate-approval"]
    gate.admin("POST", f"/v1/approvals/{approval}/approve", json={"by": "tester"})
    send, replies = chat(channel, "/demo.Ask/Send", session)
    send(b"hello")
    assert refusal(lambda: next(replies))[1] == "protocol_not_allowed"
    send(None)
    assert refusal(lambda: call(channel, "/demo.Ask/Send", b"other", session))[1] == "approval_required"
    assert service.calls == []
    assert call(channel, "/demo.Ask/Send", b"hello", session) == b"hello"


def test_promise_5_a_compressed_message_a_trailer_and_a_status_are_masked(service, channel):
    reply, outcome = channel.unary_unary("/demo.Open/Get").with_call(b"key", metadata=[KEY], timeout=60)
    assert (reply, dict(outcome.trailing_metadata())) == (MASKED + bytes(1000), {"echo": MASKED.decode()})
    with pytest.raises(grpc.RpcError) as raised:
        call(channel, "/demo.Open/Get", b"fail", KEY)
    assert (raised.value.code(), raised.value.details()) == (grpc.StatusCode.NOT_FOUND, f"no such {MASKED.decode()}")
    binary = [value for _, value in raised.value.trailing_metadata()]
    for n, value in enumerate(binary):
        # The bytes at the key's ends share a character of base64 with their neighbours.
        assert (value[: n + 7], value[n + 8 : -2], value[-1:]) == (b"<" * n + b"Bearer ", bytes(len(SECRET) - 2), b">")
    assert len(binary) == 3


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (SECRET.encode() + bytes(1000), ("PERMISSION_DENIED", "secret_exposed")),
        (bytes(3 * MB), ("RESOURCE_EXHAUSTED", "too_large")),
    ],
    ids=["secret", "long"],
)
def test_a_message_with_a_real_key_or_past_the_limit_doesnt_leave(service, channel, compression, message, expected):
    assert refusal(lambda: call(channel, "/demo.Open/Get", message, compression=compression)) == expected
    assert service.messages == []
