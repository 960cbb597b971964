"""HTTP/2's heads, written out as HTTP/1.1's and read as those are. So no check holds for one version alone."""

import re
from http.client import responses

from secrets_broker.http import Headers, Request, is_grpc, values_of, without
from sluicegate.proxy.http1.fields import NAME
from sluicegate.proxy.http1.heads import Head, Origin, not_http, read_request
from sluicegate.proxy.http1.response_heads import ReceivedHead, read_response
from sluicegate.reasons import Reason, Refused

_PSEUDO_FIELDS = {
    b":method": re.compile(rb"[A-Z][A-Z_-]*"),
    b":scheme": re.compile(rb"https?"),
    b":authority": re.compile(rb"[\w.:\[\]-]+"),
    b":path": re.compile(rb"/[!-~\x80-\xff]*"),
}
_FIELD = re.compile(rf"{NAME}\n[\t -~\x80-\xff]*")
_OF_HTTP_1 = frozenset((b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade"))
_TAKE_A_BODY = (b"POST", b"PUT", b"PATCH")


def request_head(fields: list[tuple[bytes, bytes]], arrived: int | None, origin: Origin) -> Head:
    """`arrived` is the body's length, if all of it is here. The head always says how the body is framed."""
    pseudo = dict(field for field in fields if field[0].startswith(b":"))
    plain = fields[len(pseudo) :]
    if pseudo.get(b":method") == b"CONNECT":
        raise not_http("HTTP/2 can't carry a tunnel or a WebSocket here.")
    hosts = [value for name, value in plain if name == b"host"]
    if hosts:
        pseudo.setdefault(b":authority", hosts[0])
    if pseudo.keys() != _PSEUDO_FIELDS.keys() or not all(
        form.fullmatch(pseudo[name]) for name, form in _PSEUDO_FIELDS.items()
    ):
        raise _malformed("The request's method, scheme, authority or path is missing or malformed.")
    if not all(_is_field(name, value) and name == name.lower() and name not in _OF_HTTP_1 for name, value in plain):
        raise _malformed("A header is malformed, is out of place, or belongs to HTTP/1.")
    method, scheme, authority, path = (pseudo[name] for name in _PSEUDO_FIELDS)
    if scheme.decode() != origin.scheme or any(host.lower() != authority.lower() for host in hosts):
        message = "The request's scheme isn't that of its connection, or its Host header isn't its authority."
        raise Refused(Reason.HOST_MISMATCH, message, "Open a connection of its own for each host.")
    lines = [b"%b %b HTTP/1.1" % (method, path), *([] if hosts else [b"Host: " + authority]), *map(b": ".join, plain)]
    if not any(name == b"content-length" for name, _ in plain):
        if arrived is None:
            lines.append(b"Transfer-Encoding: chunked")
        elif arrived or method in _TAKE_A_BODY:
            lines.append(b"Content-Length: %d" % arrived)
    return read_request(lines, origin)


def request_fields(request: Request) -> Headers:
    [authority] = values_of(request.headers, "host")
    pseudo = (":method", request.method), (":scheme", request.scheme), (":authority", authority)
    asks_for_trailers = [("te", "trailers")] * is_grpc(request.headers)
    return (*pseudo, (":path", request.target), *without(request.headers, ("host",)), *asks_for_trailers)


def response_head(fields: list[tuple[bytes, bytes]], method: str) -> ReceivedHead:
    """Raises ValueError."""
    [(name, status), *plain] = fields
    if name != b":status" or not re.fullmatch(rb"[2-9]\d\d", status):
        raise ValueError("the status is malformed")
    lines = [b": ".join(field) for field in plain if _is_field(*field) and field[0].lower() not in _OF_HTTP_1]
    return read_response([b"HTTP/1.1 %b %b" % (status, responses.get(int(status), "").encode()), *lines], method)


def well_formed_trailers(trailers: Headers) -> Headers:
    return tuple(field for field in trailers if _FIELD.fullmatch("\n".join(field)))


def _is_field(name: bytes, value: bytes) -> bool:
    return _FIELD.fullmatch((name + b"\n" + value).decode("latin-1")) is not None


def _malformed(message: str) -> Refused:
    return Refused(Reason.AMBIGUOUS_REQUEST, message, "Send a request that keeps to RFC 9113.")
