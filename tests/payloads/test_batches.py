import base64
import json
from dataclasses import replace

import pytest

from sluicegate.payloads import read_batch
from tests.support.payloads import ALICE, SPY, format_of, post, refused, stripped

GRAPH = format_of("graph", "/v1.0/me/sendMail")


def google(*calls, target="/batch"):
    parts = b"".join(b"--b\r\nContent-Type: application/http\r\n\r\n" + call + b"\r\n" for call in calls)
    return post(parts + b"--b--", "multipart/mixed; boundary=b", target=target)


def graph(*calls):
    return post({"requests": list(calls)}, target="/v1.0/$batch")


def test_only_the_changed_google_call_is_written_again():
    read = b"GET https://api.example/a?b=1\r\nx-odd:  1\r\n"
    request = google(read, b"POST /b HTTP/1.1\r\nHost: api.example\r\ncontent-length: 3\r\n\r\nabc")
    batch = read_batch("google", request)
    assert [(part.method, part.target, part.body) for part in batch.parts] == [
        ("GET", "/a?b=1", b""),
        ("POST", "/b", b"abc"),
    ]
    assert batch.rebuild(batch.parts) is request
    rebuilt = batch.rebuild([batch.parts[0], batch.parts[1].with_body(b"z")])
    assert rebuilt.body == google(read, b"POST /b HTTP/1.1\r\nHost: api.example\r\ncontent-length: 1\r\n\r\nz").body


def test_graph_calls_are_edited_as_json_and_as_twice_encoded_mime():
    def twice(mime):
        return base64.b64encode(base64.b64encode(mime.encode())).decode()

    def calls(message, mime):
        send = {"method": "post", "url": "me/sendMail"}
        return graph(
            {"id": "1", **send, "headers": {"Content-Type": "application/json"}, "body": {"message": message}},
            {"id": "2", **send, "headers": {"Content-Type": "text/plain"}, "body": twice(mime), "dependsOn": ["1"]},
        )

    request = calls({"bccRecipients": [{"emailAddress": {"address": SPY}}]}, f"To: {ALICE}\r\nBcc: {SPY}\r\n\r\nHi")
    batch = read_batch("graph", request)
    assert {(part.method, part.target) for part in batch.parts} == {("POST", "/v1.0/me/sendMail")}
    rebuilt = batch.rebuild([stripped(GRAPH, part) for part in batch.parts])
    assert json.loads(rebuilt.body) == json.loads(calls({}, f"To: {ALICE}\r\n\r\nHi").body)


def test_a_graph_url_may_hold_spaces():
    [part] = read_batch("graph", graph({"id": "1", "method": "GET", "url": "/me/messages?$filter=a eq 'é'"})).parts
    assert part.target == "/v1.0/me/messages?$filter=a%20eq%20'%C3%A9'"


@pytest.mark.parametrize(
    ("format", "request_", "reason"),
    [
        ("google", google(), "malformed_body"),
        ("google", google(b"GET https://other.example/a"), "ambiguous_request"),
        ("google", google(b"GET https://api.example.other.example/a"), "ambiguous_request"),
        ("google", google(b"GET /a\r\nHost: other.example\r\n"), "ambiguous_request"),
        ("google", google(b"GET /a", target="/batch?raw=x"), "ambiguous_request"),
        ("google", google(b"POST /a\r\nContent-Length: 2\r\n\r\n{}POST /b"), "malformed_body"),
        ("google", google(b"POST /a\r\nTransfer-Encoding: chunked\r\n\r\n0"), "unknown_encoding"),
        ("google", google(*[b"GET /a"] * 1001), "too_large"),
        ("google", post({}), "unknown_encoding"),
        ("graph", post({"requests": [], "Requests": []}), "duplicate_key"),
        ("graph", post([]), "malformed_body"),
        ("graph", graph({"method": "GET", "url": "/a", "URL": "/b"}), "duplicate_key"),
        ("graph", graph({"method": "GET", "url": "https://other.example/a"}), "ambiguous_request"),
        ("graph", graph({"method": "POST", "url": "$1/send"}), "ambiguous_request"),
        ("graph", graph({"method": "GET", "url": "/a", "if": "x"}), "malformed_body"),
        ("graph", graph({"method": "GET", "url": "/a", "headers": {"A": "1\r\nB: 2"}}), "malformed_body"),
        ("graph", replace(graph({"method": "GET", "url": "/a"}), body=None), "too_large"),
    ],
)
def test_bad_envelopes(format, request_, reason):
    with refused(reason):
        read_batch(format, request_)
