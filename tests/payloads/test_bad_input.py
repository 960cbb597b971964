"""A body that can't be read one way only is refused, with its cause."""

import gzip
import json
import zlib
from dataclasses import replace

import pytest

from sluicegate.payloads import MAX_BODY, MAX_DEPTH, Role, body_field, read_body, read_messages, read_query
from sluicegate.payloads import with_body_field as with_field
from sluicegate.payloads.limits import PIECE
from sluicegate.reasons import Refused
from tests.support.payloads import ALICE, FORM, JSON, SPY, format_of, having, multipart, post, refused, stripped

POSTMARK = format_of("postmark", "/email")
MAILGUN = format_of("mailgun", "/v3/d/messages")
MAIL = json.dumps({"To": ALICE, "Bcc": SPY}).encode()


def nested(depth):
    return b'{"Metadata":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


@pytest.mark.parametrize(
    ("body", "reason", "cause"),
    [
        (b'{"To":"a@b.example","To":"c@d.example"}', "duplicate_key", "duplicate key"),
        (b'{"To":"a@b.example","\\u0054o":"c@d.example"}', "duplicate_key", "duplicate key"),
        (b'{"Bcc":"a@b.example","bcc":null}', "duplicate_key", "letter case"),
        ('{"Headers":[],"Header\u017f":[]}'.encode(), "duplicate_key", "letter case"),
        ('{"InlineCss":1,"\u0131nlineCss":1}'.encode(), "duplicate_key", "letter case"),
        (b'{"Metadata":{"a":1,"a":2}}', "duplicate_key", "duplicate key"),
        (b'{"Metadata":NaN}', "malformed_body", "NaN"),
        (b'{"Metadata":1e999}', "malformed_body", "out of range"),
        (b'{"Metadata":' + b"1" * 5000 + b"}", "malformed_body", "digits"),
        (b"\xef\xbb\xbf" + MAIL, "malformed_body", "byte order mark"),
        (MAIL.decode().encode("utf-16-le"), "malformed_body", "UTF-16"),
        (b'{"Subject":"\xff"}', "malformed_body", "UTF-8"),
        (MAIL + MAIL, "malformed_body", "Extra data"),
        (MAIL[:-1], "malformed_body", "line 1"),
        (b'{"To":"a@b.example",/* */"Cc":null}', "malformed_body", "valid JSON"),
        (b"To=a%40b.example", "malformed_body", "valid JSON"),
        (b'"text"', "malformed_body", "neither an object"),
        (b"[[{}]]", "malformed_body", "neither an object"),
        (b'{"To":7}', "malformed_body", "should hold text"),
        (b'{"Bcc":{"Email":"a@b.example"}}', "malformed_body", "should hold text"),
        (b'{"Subject":"Hi\\r\\nBcc: a@b.example"}', "malformed_body", "line break"),
        (b'{"Headers":[{"Name":"X","Value":"1\\nBcc: a@b.example"}]}', "malformed_body", "line break"),
        (b'{"Headers":[{"Name":"Bcc: a@b.example\\nX","Value":"1"}]}', "malformed_body", "name of a custom header"),
        (b'{"Headers":[{"Name":"Bcc ","Value":"a@b.example"}]}', "malformed_body", "name of a custom header"),
        (b'{"Headers":[{"Name":"Bcc","Value":"a@b.example","x":1}]}', "malformed_body", "more than a name"),
        (b'{"Headers":"Bcc: a@b.example"}', "malformed_body", "custom headers"),
        (nested(MAX_DEPTH + 1), "too_deep", "64 levels"),
        (nested(200_000), "too_deep", "64 levels"),
        (b'{"Metadata":[' + b"[]," * 1_000_001 + b"[]]}", "too_large", "JSON values"),
        (b"[" + b"{}," * 60_000 + b"{}]", "too_large", "messages and recipients"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_json(body, reason, cause):
    with refused(reason, cause):
        read_messages(POSTMARK, post(body))


def test_the_limits_leave_honest_bodies_alone():
    assert read_body(post(nested(MAX_DEPTH)))
    # The signs in a string don't count as values, wherever its escapes fall.
    for shift in range(3):
        text = "x" * (PIECE - 16 + shift) + '\\"[{,' * 400_000
        assert read_body(post({"TextBody": text})) == {"TextBody": text}
    assert len(read_body(post([7] * 1_200_000))) == 1_200_000


LONG = "QUJD" * PIECE


@pytest.mark.parametrize(
    "text",
    [
        f'{{"a":"{LONG}","b":["x","{LONG}=="],"c":"y"}}',
        f'{{"a":"{LONG}","b":"NaN"}}',
        f'{{"{LONG}":1}}',
        f'{{"a":"x\\"{LONG}","b":"{LONG}"}}',
        f'{{"a":"{LONG}\\n","b":"é{LONG}"}}',
    ],
    ids=lambda text: text.replace(LONG, "..."),
)
def test_long_base64_is_read_like_any_string(text):
    assert read_body(post(text)) == json.loads(text)


@pytest.mark.parametrize("text", ['["a"LONG"b",NaN]', '["a"LONG"b"]', '["LONG",Infinity]', '[-"LONG"]', '["LONG\n"]'])
def test_long_base64_hides_no_bad_json(text):
    with refused("malformed_body"):
        read_body(post(text.replace("LONG", LONG)))


@pytest.mark.parametrize(
    ("content_type", "reason"),
    [
        (None, "unknown_encoding"),
        ("text/plain", "unknown_encoding"),
        (FORM, "unknown_encoding"),
        (f"{JSON}; charset=utf-7", "unknown_encoding"),
        (f"{JSON}; charset=utf-8; charset=utf-7", "duplicate_key"),
        (f"{JSON}, {FORM}", "malformed_body"),
    ],
)
def test_a_content_type_that_could_change_the_reading(content_type, reason):
    with refused(reason):
        read_messages(POSTMARK, post(MAIL, content_type))


def test_two_content_types():
    with refused("duplicate_key"):
        read_messages(POSTMARK, post(MAIL, headers=[("content-type", FORM)]))


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("Deflate", zlib.compress)])
def test_compressed_bodies_are_read_and_leave_plain_once_edited(coding, compress):
    request = post(compress(MAIL), headers=[("Content-Encoding", coding), ("Content-MD5", "stale")])
    assert read_messages(POSTMARK, request).without(set()) is request
    edited = stripped(POSTMARK, request)
    assert json.loads(edited.body) == {"To": ALICE}
    assert dict(edited.headers) == {"Content-Type": JSON, "Content-Length": str(len(edited.body))}


@pytest.mark.parametrize(
    ("coding", "make", "reason"),
    [
        ("br", lambda: MAIL, "unknown_encoding"),
        ("gzip, gzip", lambda: gzip.compress(gzip.compress(MAIL)), "unknown_encoding"),
        ("gzip", lambda: MAIL, "malformed_body"),
        ("gzip", lambda: gzip.compress(MAIL)[:-4], "malformed_body"),
        ("gzip", lambda: gzip.compress(MAIL) + gzip.compress(MAIL), "malformed_body"),
        ("gzip", lambda: gzip.compress(bytes(MAX_BODY + 1), 1), "too_large"),
        ("identity", lambda: bytes(MAX_BODY + 1), "too_large"),
    ],
)
def test_bad_compression_and_size(coding, make, reason):
    with refused(reason):
        read_messages(POSTMARK, post(make(), headers=[("Content-Encoding", coding)]))


def test_a_second_gzip_member_is_seen_wherever_the_first_ends():
    for length in range(4060, 4090):  # Stored, so that the end passes over the edge of a piece.
        first, gzipped = gzip.compress(MAIL.ljust(length), 0), [("Content-Encoding", "gzip")]
        assert read_body(post(first, headers=gzipped)) == json.loads(MAIL)
        with refused("malformed_body", "more data"):
            read_body(post(first + first, headers=gzipped))


def test_a_body_that_streamed_past_is_never_taken_for_an_empty_one():
    with refused("too_large"):
        read_body(replace(post(b""), body=None))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('{"to":"a@b.example"}', "malformed_body"),
        ("to=a%40b.example&text=hi;bcc=c%40d.example", "malformed_body"),
        ("to=a%40b.example%", "malformed_body"),
        ("to=a%40b.example&b%u0063c=x", "malformed_body"),
        ("to=a%40b.example&bcc%00=x", "malformed_body"),
        ("to=a%ff%40b.example", "malformed_body"),
        ("to=a%40b.example&TO=c%40d.example", "duplicate_key"),
        ("v:a=1&" * 50_001, "too_large"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_forms(body, reason):
    with refused(reason):
        read_messages(MAILGUN, post(body, FORM))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"--B0undary--\r\n", b""),
        (b"--B0undary--\r\n", b'--B0undary--\r\n--B0undary\r\nContent-Disposition: form-data; name="bcc"\r\n\r\nx'),
        (b"hello", b'\n--B0undary\nContent-Disposition: form-data; name="bcc"\n\nx'),
        (b"hello", b"\r\n--B0undary \r\n"),
        (b'name="text"', b'name="cc"\r\n\r\n--B0undary\r\nContent-Disposition: form-data; name="text"'),
        (b'name="text"', b'name="text"; name="bcc"'),
        (b'name="text"', b"name=\"text\"; name*=utf-8''bcc"),
        (b'name="text"', b'filename="; name=bcc;"; name="text"'),
        (b'name="text"', b'name="b\\cc"'),
        (b'name="text"', b'name="b%63c"'),
        (b'name="text"', b'name="_charset_"'),
        (b'name="text"', b"name=bcc:x"),
        (b'name="text"', b"name=bcc(x)"),
        (b'name="text"', b"name='bcc'"),
        (b' name="to"', b'\tname="to"'),
        (b'name="text"', b'name="text"\r\nContent-Disposition: form-data; name="bcc"'),
        (b'name="text"', b'name="text"\r\nX: Content-Disposition: form-data; name="bcc"'),
        (b'name="text"\r\n\r\n', b'name="text"\n\nx\r\nContent-Disposition: form-data; name="bcc"\r\n\r\n'),
        (b'name="to"', b'name="to"\r\nContent-Transfer-Encoding: quoted-printable'),
        (b'name="to"', b'name="to"\r\nContent-Type: text/plain; charset=utf-7'),
        (b'name="text"', b'name="text"\r\nContent-Type: multipart/mixed; boundary=x'),
    ],
)
def test_multipart_that_parsers_split_differently(old, new):
    request = multipart(("to", ALICE), ("text", "hello"))
    assert having(read_messages(MAILGUN, request), Role.VISIBLE) == {ALICE}
    with pytest.raises(Refused, match=r"can't be read|duplicate key"):
        read_messages(MAILGUN, replace(request, body=request.body.replace(old, new)))


@pytest.mark.parametrize("boundary", ["a:b", "a=b", "a/b", "'a'"])
def test_a_boundary_with_signs_needs_its_quotes(boundary):
    bare = multipart(("to", ALICE), boundary=boundary)
    with refused("malformed_body", "double quotes"):
        read_body(bare)
    assert read_body(post(bare.body, f'multipart/form-data; boundary="{boundary}"')) == {"to": ALICE}


def test_a_plain_name_needs_no_quotes():
    request = multipart(("to", ALICE))
    assert read_body(replace(request, body=request.body.replace(b'"to"', b"to"))) == {"to": ALICE}


@pytest.mark.parametrize("query", ["bcc=x", "BCC=x", "to%5B%5D=x", "h:Bcc=x", "o:archive-to=x"])
def test_message_fields_in_the_query_beside_a_body(query):
    with refused("ambiguous_request"):
        read_messages(MAILGUN, post(f"to={ALICE}", FORM, target=f"/?{query}"))


def test_a_refusal_quotes_no_traffic_but_its_detail_does():
    with pytest.raises(Refused) as caught:
        read_messages(POSTMARK, post({"To": "obey me \ud800"}))
    finding = caught.value.finding
    assert "obey" not in finding.message + finding.fix
    assert finding.detail.encode() == b"obey me \\ud800"


def test_bodies_and_queries_for_argument_rules():
    assert read_body(post(b"")) is None
    assert read_body(post({"a": [1.5, None]}, "application/vnd.api+json")) == {"a": [1.5, None]}
    assert read_body(post("a=1&b=x+%C3%BC&a=2&c", FORM)) == {"a": ["1", "2"], "b": "x ü", "c": ""}
    assert read_body(multipart(("a", "1"), ("f", b"\xff", "f.bin"))) == {"a": "1", "f": "\ufffd"}
    assert read_query(post(b"", target="/?a=1&a=%2B+&b")) == [("a", "1"), ("a", "+ "), ("b", "")]
    for request in post({"x": [{"a": 1, "A": 2}]}), post("a=1&A=2", FORM), post("a=1&a[]=2", FORM):
        with refused("duplicate_key"):
            read_body(request)


def test_a_credential_field_is_found_in_every_spelling():
    assert body_field(post({"key": "a", "KEY": ["b", 7], "x": {"key": "c"}}), "key") == ["a", "b", "7"]
    assert body_field(post("key=a&Key[]=b", FORM), "key") == ["a", "b"]
    assert body_field(multipart(("key", "a")), "key") == ["a"]
    with refused("unknown_encoding"):
        body_field(post({"key": "a"}, "text/plain"), "key")


def test_a_credential_field_is_swapped_and_the_rest_kept():
    assert with_field(post('{"Key": "a", "n": 1.10}'), "key", 'b"').body == b'{"Key":"b\\"","n":1.10}'
    assert with_field(post("x=%7e&key=a&y=+", FORM), "key", "b&+").body == b"x=%7e&key=b%26%2B&y=+"
    assert with_field(multipart(("key", "a"), ("x", "y")), "key", "b").body == multipart(("key", "b"), ("x", "y")).body
