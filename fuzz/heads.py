"""Heads, held to mitmproxy's parser: what ours accepts, that one accepts and reads alike."""

import re
from urllib.parse import unquote_to_bytes

from h11._receivebuffer import ReceiveBuffer
from mitmproxy import http
from mitmproxy.net.http import http1
from mitmproxy.net.http.validate import validate_headers

from fuzz.target import seeded
from secrets_broker.http import values_of, without
from sluicegate.proxy.http1.framing import head_bytes
from sluicegate.proxy.http1.heads import Origin, read_request
from sluicegate.proxy.http1.response_heads import read_response

_OF_THE_HOP = ("connection", "proxy-connection", "upgrade", "http2-settings", "te", "expect", "host")
_FRAMING = ("connection", "content-length", "transfer-encoding")


def _lines(data):
    buffer = ReceiveBuffer()
    buffer += data + b"\r\n\r\n"
    return list(map(bytes, buffer.maybe_extract_lines()))


def _headers(message):
    fields = message.headers.fields
    return tuple((name.decode("latin-1"), re.sub("[\r\n\0]+ ?", " ", text.decode("latin-1"))) for name, text in fields)


@seeded(
    [
        b"\0POST HTTP://a.example:81/p?q=\xc3\xa9#f HTTP/1.1\r\nHost: a.example:81\r\nContent-Length: 20\r\nA:\t b c ",
        b"\0GET http://[::1] HTTP/1.0\r\nConnection: keep-alive, TE\r\nTE: trailers\r\nEmpty:",
        b"\1POST /p\xff HTTP/1.1\r\nHost: A.example.\r\nTransfer-Encoding: Chunked\r\nExpect: 100-continue\nA: \xe9",
        b"\1OPTIONS * HTTP/1.1\r\nHost: a.example:443\r\nContent-Length: 0",
        b"\0CONNECT a.example:443 HTTP/1.1\r\nHost: a.example:443",
    ]
)
def request_heads(data):
    """mitmproxy knows only IDNA 2003, and takes a name such as xn--strae-oqa for malformed, so those are left out."""
    if not (lines := _lines(data[1:])) or b"xn--" in lines[0].lower():
        return
    head = read_request(lines, Origin("https", 443, ("a.example",)) if data[:1] == b"\1" else None)
    ours, theirs = head.request, http1.read_request_head(lines)
    validate_headers(theirs)
    assert (ours.method, head.size) == (theirs.method, http1.expected_http_body_size(theirs))
    assert head.is_old == theirs.is_http10
    assert ours.target.isascii() and unquote_to_bytes(ours.target) == unquote_to_bytes(theirs.data.path)
    assert without(ours.headers, _OF_THE_HOP) == without(_headers(theirs), _OF_THE_HOP)
    if theirs.data.authority:
        assert ours.port == theirs.port
        assert ":" in ours.host or ours.host == theirs.host.lower().removesuffix(".")


@seeded(
    [
        b"\0HTTP/1.1 200 OK\r\nContent-Length: 12\r\nConnection: keep-alive\r\nA:\t b c ",
        b"\0HTTP/1.1 200\r\nTransfer-Encoding: gzip, Chunked\r\nA: b\r\n\tc\0d\r\nB: \xe9",
        b"\0HTTP/1.1 204 No\rContent\r\nTransfer-Encoding: chunked\r\nContent-Length : 1\r\nBad name: 1",
        b"\0HTTP/1.0 404 Not Found\r\nContent-Length: 3, 3\r\ncontent-length: 3",
        b"\1HTTP/1.1 200 OK\r\nContent-Length: 12",
        b"\0HTTP/1.1 103 Early Hints\r\nLink: </a>",
    ]
)
def response_heads(data):
    """A head that mitmproxy would turn down may be mended, and then ends its connection. What is sent on is valid."""
    method = "HEAD" if data[:1] == b"\1" else "GET"
    if not (lines := _lines(data[1:])):
        return
    try:
        ours = read_response(lines, method)
    except ValueError:
        return
    request, theirs = http.Request.make(method, "http://a.example/"), http1.read_response_head(lines)
    assert ours.status == theirs.status_code
    try:
        validate_headers(theirs)
    except ValueError:
        assert ours.closes and values_of(ours.headers, "connection") == ["close"]
        named = tuple((name.rstrip(" \t"), value) for name, value in _headers(theirs))
        assert set(without(ours.headers, _FRAMING)) <= set(named)
    else:
        assert (ours.headers, ours.size) == (_headers(theirs), http1.expected_http_body_size(request, theirs))
    sent = http1.read_response_head(_lines(head_bytes(f"HTTP/1.1 {ours.status} {ours.phrase}", ours.headers)))
    validate_headers(sent)
    assert http1.expected_http_body_size(request, sent) == ours.size


TARGETS = (request_heads, response_heads)
