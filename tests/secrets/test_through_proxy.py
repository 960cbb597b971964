"""A real secret goes to one place: through a real `sluicegate serve`, with real clients."""

import gzip
import json
import subprocess
import threading
from pathlib import Path
from urllib.parse import quote

import brotli
import pytest

from secrets_broker.decoding import zstd
from tests.secrets.aws_signature import signed_by
from tests.secrets.broker import basic
from tests.support.instance import Instance, assert_refused, wait_for
from tests.support.oauth import CLIENT_ID, CLIENT_SECRET, ISSUER, AuthorizationServer
from tests.support.upstream import Upstream

SDK_PYTHON = Path(__file__).parents[2] / ".tools/secrets/sdks/bin/python"
ENV = {
    "TRACKER_KEY": "tracker/Key+8Hq2Zx71LmNw4Rt6",
    "WIKI_KEY": "wiki-key-Pp03Vb55Kd92Ls18",
    "AWS_SECRET": "wJalr/Secret+7MDENGbPxRfiCY0Zq41Lm",
    "AWS_TOKEN": "FwoGZXIvYXdzEBYaD0session//Token=",
    "CLIENT_SECRET": CLIENT_SECRET,
}
KEY = ENV["TRACKER_KEY"]
MASK = "*" * len(KEY)
TRACKER = "https://tracker.corp.example/api"
OURS = {"Authorization": "Bearer shared"}
RULES = """
version: 1
sessions: {gate: never}
servers:
  worker:
    addresses: [127.0.0.1]
    may_reach: [tracker, wiki, rotating, broken, plain, untrusted, ses, s3, lambda, mandrill, twilio, gmail, oauth]
destinations:
  tracker:
    hosts: [tracker.corp.example, "tracker.corp.example:80"]
    secret: tracker
    credential: &bearer {header: Authorization}
    routes: [{path: /api/**}]
  wiki: {hosts: [wiki.corp.example], secret: wiki, credential: {query: key}, routes: [{}]}
  rotating: {hosts: [rotating.corp.example], secret: rotating, credential: *bearer, routes: [{}]}
  broken: {hosts: [broken.corp.example], secret: broken, credential: *bearer, routes: [{}]}
  untrusted: {hosts: [untrusted.corp.example], secret: tracker, credential: *bearer, routes: [{}]}
  oauth: {hosts: [oauth.corp.example], secret: oauth, credential: *bearer, routes: [{}]}
  plain: {hosts: [plain.corp.example], routes: [{}]}
  s3:
    hosts: [files.s3.eu-west-1.amazonaws.com, files.s3.amazonaws.com]
    secret: aws
    credential: {sigv4: s3}
    routes: [{}]
  lambda: {hosts: [lambda.eu-west-1.amazonaws.com], secret: aws, credential: {sigv4: lambda}, routes: [{}]}
  ses: {preset: ses, secret: aws, recipients: &corp {allow: [corp.example]}}
  mandrill: {preset: mandrill, secret: wiki, recipients: *corp}
  gmail: {preset: gmail, secret: wiki, recipients: *corp}
  twilio: {preset: twilio, secret: twilio, recipients: {allow: ["+12025550101"]}}
secrets:
  tracker: {placeholder: shared, value: {env: TRACKER_KEY}}
  wiki: {placeholder: shared, value: {env: WIKI_KEY}}
  rotating: {placeholder: shared, value: {file: rotating.key}}
  broken: {placeholder: shared, value: {command: ["false"]}}
  twilio: {placeholder: shared, key_id: ACreal, value: {env: WIKI_KEY}}
  aws: {placeholder: AKIAPLACEHOLDER, key_id: ASIAREAL, value: {env: AWS_SECRET}, session_token: {env: AWS_TOKEN}}
  oauth:
    placeholder: oauth-placeholder
    oauth:
      token_url: TOKEN_URL
      client_id: CLIENT_ID
      client_secret: {env: CLIENT_SECRET}
      also_answer: ["https://login.microsoftonline.com/tenant/oauth2/v2.0/token"]
"""


@pytest.fixture(scope="module")
def authorization(shared_upstream):
    with AuthorizationServer(tls=shared_upstream.authority.server_context()) as server:
        yield server


@pytest.fixture(scope="module")
def impostor(tmp_path_factory):
    with Upstream(tmp_path_factory.mktemp("impostor")) as server:
        yield server


@pytest.fixture(scope="module")
def gate(tmp_path_factory, shared_upstream, authorization, impostor):
    folder = tmp_path_factory.mktemp("gate")
    (folder / "rotating.key").write_text("rotating-key-one\n")
    rules = RULES.replace("TOKEN_URL", "https://oauth2.googleapis.com/token").replace("CLIENT_ID", CLIENT_ID)
    flags = [
        f"--connect-to=oauth2.googleapis.com:443:127.0.0.1:{authorization.port}",
        f"--connect-to=untrusted.corp.example:443:127.0.0.1:{impostor.port}",
    ]
    with Instance(folder, rules, upstream=shared_upstream, flags=flags, env=ENV) as gate:
        yield gate


@pytest.fixture
def client(gate):
    with gate.client() as client:
        yield client


def run_sdk(gate, name):
    ca = str(gate.ca)
    env = {"HTTPS_PROXY": gate.proxy_url(), "REQUESTS_CA_BUNDLE": ca, "AWS_CA_BUNDLE": ca}
    env |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_MAX_ATTEMPTS": "1", "HOME": str(gate.rules.parent)}
    command = [SDK_PYTHON, Path(__file__).with_name("sdk_calls.py"), name]
    return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True, timeout=200).stdout)


def test_promise_5_a_shared_placeholder_becomes_each_destinations_own_secret(client, upstream):
    client.post(f"{TRACKER}/x?note=shared", headers={**OURS, "X-Note": "shared"}, data="shared")
    client.get("https://wiki.corp.example/?key=shared", headers=OURS)
    client.get("https://plain.corp.example/?key=shared", headers=OURS)
    tracker, wiki, plain = ((got.headers["Authorization"], got.target, got.body) for got in upstream.received)
    assert tracker == (f"Bearer {KEY}", "/api/x?note=shared", b"shared")
    assert upstream.received[0].headers["X-Note"] == "shared"
    assert wiki == ("Bearer shared", f"/?key={ENV['WIKI_KEY']}", b"")
    assert plain == ("Bearer shared", "/?key=shared", b"")


def test_promise_5_a_request_with_no_credential_gets_none(client, upstream):
    client.get(TRACKER, headers=OURS)
    client.get(TRACKER)
    assert upstream.received[1].headers["Authorization"] is None


@pytest.mark.parametrize(
    ("url", "headers", "reason"),
    [
        (TRACKER, {"Authorization": "Bearer strangers"}, "foreign_credential"),
        (f"{TRACKER}?access_token=strangers", OURS, "foreign_credential"),
        (TRACKER, {**OURS, "Cookie": "sid=strangers"}, "foreign_credential"),
        ("http://tracker.corp.example/api", OURS, "tls_required"),
        ("https://tracker.corp.example/admin", OURS, "route_not_allowed"),
        ("https://broken.corp.example/", OURS, "secret_unavailable"),
    ],
)
def test_promise_5_nothing_leaves_without_our_own_credential_on_a_listed_route(client, upstream, url, headers, reason):
    assert_refused(client.get(url, headers=headers), reason, upstream)


@pytest.mark.parametrize("padding", [0, 3_000_000])
def test_promise_5_a_strangers_token_in_a_form_is_refused(client, upstream, padding):
    form = {"text": "a" * padding, "access_token": "strangers"}
    assert_refused(client.post(TRACKER, data=form), "foreign_credential", upstream)
    assert client.post(TRACKER, headers=OURS, data={"text": form["text"]}).ok


def test_promise_5_a_host_with_an_untrusted_certificate_gets_nothing(client, impostor):
    response = client.get("https://untrusted.corp.example/", headers=OURS)
    assert_refused(response, "upstream_failed", impostor)
    assert impostor.connections == 1


def test_promise_5_a_rotated_file_is_used_at_once_and_both_values_are_masked(gate, client, upstream):
    upstream.reply = lambda _: (200, {}, b"rotating-key-one rotating-key-two")
    client.get("https://rotating.corp.example/", headers=OURS)
    (gate.rules.parent / "rotating.key").write_bytes(b"\xef\xbb\xbfrotating-key-two\r\n")
    assert set(client.get("https://rotating.corp.example/", headers=OURS).text) == {"*", " "}
    assert [got.headers["Authorization"][-3:] for got in upstream.received] == ["one", "two"]


COMPRESSORS = {"identity": bytes, "gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}


@pytest.mark.parametrize("coding", COMPRESSORS)
def test_promise_5_an_echo_is_masked_in_headers_and_body(client, upstream, coding):
    def echo(received):
        said = received.headers["Authorization"]
        body = f"{said} {KEY} {quote(KEY, safe='')}".encode()
        return 401, {"X-Echo": said, "Content-Encoding": coding}, COMPRESSORS[coding](body)

    upstream.reply = echo
    response = client.get(TRACKER, headers={"Authorization": basic("ap", "shared")})
    assert upstream.received[0].headers["Authorization"] == basic("ap", KEY)
    pair, plain, escaped = response.text.split()[1:]
    assert (plain, set(escaped), pair.count("*")) == (MASK, {"*"}, len(KEY) * 8 // 6)
    assert response.headers["X-Echo"] == f"Basic {pair}"


def test_promise_5_the_status_line_is_masked(client, upstream):
    answer = f"HTTP/1.1 401 Bad key {KEY}\r\nContent-Length: 0\r\n\r\n".encode()
    upstream.reply = lambda _: lambda handler: handler.wfile.write(answer)
    response = client.get(TRACKER, headers=OURS)
    assert response.status_code == 401
    assert KEY not in response.reason


def test_promise_5_a_stream_is_masked_across_chunks_and_not_delayed(client, upstream):
    first_was_read = threading.Event()

    def events(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        for text in (f"data: first\n\ndata: {KEY[:9]}", KEY[9:20], f"{KEY[20:]}\n\n", ""):
            handler.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())
            first_was_read.wait(120)

    upstream.reply = lambda _: events
    lines = client.get(TRACKER, headers=OURS, stream=True, timeout=60).iter_lines(chunk_size=1)
    assert next(lines) == b"data: first"
    first_was_read.set()
    assert list(filter(None, lines)) == [f"data: {MASK}".encode()]


def test_promise_5_a_large_compressed_download_is_masked(client, upstream):
    filler = bytes(range(256)) * 40_000
    upstream.reply = lambda _: (200, {"Content-Encoding": "gzip"}, gzip.compress(filler + KEY.encode() + filler, 0))
    assert client.get(TRACKER, headers=OURS).content == filler + MASK.encode() + filler


def test_promise_5_a_secret_is_masked_from_other_destinations_too(client, upstream):
    upstream.reply = lambda _: (200, {}, KEY.encode())
    assert client.get("https://plain.corp.example/").text == MASK


def test_promise_5_a_response_that_cant_be_searched_isnt_released(client, upstream):
    upstream.reply = lambda _: (200, {"Content-Encoding": "reversed"}, KEY[::-1].encode())
    response = client.get(TRACKER, headers=OURS)
    assert response.headers["X-Sluicegate-Reason"] == "unknown_encoding"
    assert KEY[::-1] not in response.text


def test_promise_5_a_cookie_that_the_secret_earned_stays_outside(client, upstream):
    upstream.reply = lambda _: (200, {"Set-Cookie": "sid=logged-in"}, b"")
    assert [client.get(TRACKER, headers=OURS).status_code for _ in range(2)] == [200, 200]
    assert not client.cookies


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 204), ("GET", 304)])
def test_a_response_with_no_body_keeps_its_headers(client, upstream, method, status):
    length = "" if status == 204 else "Content-Length: 99999999\r\n"
    head = f"HTTP/1.1 {status} X\r\nContent-Encoding: gzip\r\n{length}\r\n".encode()
    upstream.reply = lambda _: lambda handler: handler.wfile.write(head)
    for _ in range(2):
        response = client.request(method, TRACKER, headers=OURS, timeout=60)
        assert (response.status_code, response.headers["Content-Encoding"]) == (status, "gzip")
        assert response.headers.get("Content-Length") == (None if status == 204 else "99999999")


def test_promise_5_a_key_in_the_body_is_swapped_after_an_edit(client, upstream):
    message = {"to": [{"email": "ann@corp.example"}], "bcc_address": "eve@evil.example", "text": "shared"}
    url = "https://mandrillapp.com/api/1.0/messages/send"
    assert_refused(client.post(url, json={"key": "strangers", "message": message}), "foreign_credential", upstream)
    client.post(url, json={"key": "shared", "message": message})
    del message["bcc_address"]
    assert upstream.received[0].json == {"key": ENV["WIKI_KEY"], "message": message}


def test_promise_5_twilio_gets_the_real_account_in_login_and_path(client, upstream):
    url = "https://api.twilio.com/2010-04-01/Accounts/ACfake/Messages.json"
    client.post(url, auth=("ACfake", "shared"), data={"To": "+12025550101", "From": "+12025550102", "Body": "Hi"})
    (sent,) = upstream.received
    assert sent.target == "/2010-04-01/Accounts/ACreal/Messages.json"
    assert sent.headers["Authorization"] == basic("ACreal", ENV["WIKI_KEY"])


def test_promise_5_each_part_of_a_batch_has_our_credential_only(client, upstream):
    def batch(token, headers):
        part = f"GET /gmail/v1/users/me/messages HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n"
        body = f"--b\r\nContent-Type: application/http\r\n\r\n{part}\r\n--b--\r\n"
        headers = {**headers, "Content-Type": "multipart/mixed; boundary=b"}
        return client.post("https://gmail.googleapis.com/batch", headers=headers, data=body)

    assert_refused(batch("strangers", OURS), "foreign_credential", upstream)
    for headers in (OURS, {}):
        assert batch("shared", headers).ok
        assert f"Authorization: Bearer {ENV['WIKI_KEY']}\r\n".encode() in upstream.received[-1].body


@pytest.mark.system
def test_promise_5_boto3s_requests_are_signed_again_after_any_edit(gate, upstream):
    def aws(received):
        if received.target == "/":
            return 200, {}, b"<SendEmailResponse><SendEmailResult/></SendEmailResponse>"
        return (200, {}, b"") if ".s3." in received.host else (200, {}, {})

    upstream.reply = aws
    run_sdk(gate, "aws")
    assert len(upstream.received) == 5
    for received in upstream.received:
        assert signed_by(received, "ASIAREAL", ENV["AWS_SECRET"]), received.target
        assert not signed_by(received, "ASIAREAL", "unused")
        assert received.headers["X-Amz-Security-Token"] == ENV["AWS_TOKEN"]
        assert b"evil.example" not in received.body


@pytest.mark.system
@pytest.mark.parametrize("sdk", ["google", "microsoft"])
def test_promise_5_an_sdk_refreshes_locally_and_never_sees_a_real_token(gate, upstream, authorization, sdk):
    assert run_sdk(gate, sdk) == "oauth-placeholder"
    (received,) = upstream.received
    assert authorization.accepts(received.headers["Authorization"].removeprefix("Bearer "), ISSUER)
    assert [request["grant_type"] for request in authorization.requests] == ["client_credentials"]


def test_promise_5_no_secret_is_in_an_error_the_log_or_the_state_folder(gate, client, upstream):
    def garbage(handler):
        handler.wfile.write(f"{handler.path} {handler.headers['Authorization']}\r\n\r\n".encode())
        handler.close_connection = True

    upstream.reply = lambda _: garbage
    responses = [client.get(TRACKER, headers=OURS), client.get("https://wiki.corp.example/?key=shared")]
    assert [response.headers["X-Sluicegate-Reason"] for response in responses] == ["upstream_failed"] * 2
    decision = responses[1].headers["X-Sluicegate-Decision"]
    log = wait_for(lambda: decision in (text := gate.cli("log", "--json").stdout) and text)
    shown = [log, gate.output, *(f"{response.headers} {response.text}" for response in responses)]
    shown += [path.read_text("latin-1") for path in gate.state.path.rglob("*") if path.is_file()]
    assert [name for name, value in ENV.items() if any(value in text for text in shown)] == []
