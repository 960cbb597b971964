"""After an edit, a parser that isn't ours finds no blind recipient and nothing else changed."""

import base64
import json
from contextlib import suppress
from decimal import Decimal
from email import message_from_bytes, policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formataddr, getaddresses
from io import BytesIO
from urllib.parse import parse_qsl, urlencode, urlsplit

from botocore.serialize import create_serializer
from botocore.session import get_session
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from multipart import MultipartParser

from sluicegate.payloads import Role, describe, encodings, parse_addresses, read_messages
from sluicegate.reasons import Refused
from tests.support.payloads import ALICE, FORM, SPY, format_of, having, multipart, post, stripped

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=[*HealthCheck])

KEPT = "archive@corp.example"
MAILGUN = format_of("mailgun", "/v3/d/messages")
GMAIL = format_of("gmail", "/gmail/v1/users/me/messages/send")
SEND_EMAIL = get_session().get_service_model("ses").operation_model("SendEmail")

addresses = st.sampled_from([ALICE, SPY, KEPT, "o'neil+1@outside.example"])
names = st.text("aZ é山,.;:'()", max_size=12).map(str.strip)
people = st.lists(st.tuples(names, addresses), min_size=1, max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)


def listed(pairs):
    return ", ".join(map(formataddr, pairs))


def kept(pairs):
    return [pair for pair in pairs if pair[1] == KEPT]


@quick
@given(people, people, values, st.sampled_from(["Bcc", "bcc", "BCC"]), st.booleans())
def test_json(to, bcc, model, key, ascii_only):
    rest = {"To": listed(to), "TemplateModel": model}
    body = json.dumps({key: listed(bcc), **rest}, ensure_ascii=ascii_only, indent=1)
    edited = stripped(format_of("postmark", "/email"), post(body), keep=[KEPT])
    expected = json.dumps(({key: listed(kept(bcc))} if kept(bcc) else {}) | rest)
    assert json.loads(edited.body, parse_float=Decimal) == json.loads(expected, parse_float=Decimal)


fields = st.lists(
    st.tuples(st.sampled_from(["to", "cc", "bcc", "bcc[]", "h:Bcc"]), people)
    | st.tuples(st.sampled_from(["text", "v:é"]), st.text()),
    min_size=1,
    max_size=6,
)


def spelled(form):
    return [(name, value if isinstance(value, str) else listed(value)) for name, value in form]


def less_blind(form):
    edited = [(name, kept(value) if "bcc" in name.lower() else value) for name, value in form]
    return spelled(field for field in edited if field[1] != [])


@quick
@given(fields)
def test_form(form):
    edited = stripped(MAILGUN, post(urlencode(spelled(form)), FORM), keep=[KEPT])
    assert parse_qsl(edited.body.decode(), keep_blank_values=True) == less_blind(form)


@quick
@given(fields)
def test_query(form):
    edited = stripped(MAILGUN, post(b"", None, target="/?" + urlencode(spelled(form))), keep=[KEPT])
    assert parse_qsl(urlsplit(edited.target).query, keep_blank_values=True) == less_blind(form)


@quick
@given(fields, st.binary())
def test_multipart(form, file):
    edited = stripped(MAILGUN, multipart(*spelled(form), ("attachment", file, "a.bin")), keep=[KEPT])
    parts = [(part.name, part.raw) for part in MultipartParser(BytesIO(edited.body), "B0undary")]
    assert parts == [*((name, value.encode()) for name, value in less_blind(form)), ("attachment", file)]


@quick
@given(st.lists(addresses, max_size=12), st.text())
def test_aws_form(bcc, text):
    def serialized(blind):
        destination = {"ToAddresses": [ALICE], **({"BccAddresses": blind} if blind else {})}
        message = {"Subject": {"Data": "Hi"}, "Body": {"Text": {"Data": text}}}
        call = {"Source": ALICE, "Destination": destination, "Message": message}
        return list(create_serializer("query").serialize_to_request(call, SEND_EMAIL)["body"].items())

    edited = stripped(format_of("ses", "/", "SendEmail"), post(urlencode(serialized(bcc)), FORM), keep=[KEPT])
    expected = serialized([address for address in bcc if address == KEPT])
    assert parse_qsl(edited.body.decode(), keep_blank_values=True) == expected


@quick
@given(people, people, st.text("aé \n.:", max_size=200), st.binary(), st.sampled_from([policy.SMTP, policy.default]))
def test_mime_in_base64(to, bcc, text, file, style):
    message = EmailMessage(style)
    message["To"] = [Address(name, addr_spec=address) for name, address in to]
    message["Bcc"] = [Address(name, addr_spec=address) for name, address in bcc]
    message["Subject"] = "Grüße"
    message.set_content(text)
    message.add_attachment(file, "application", "pdf", filename="a.pdf")
    message.set_boundary("=_b")
    request = post({"raw": base64.urlsafe_b64encode(message.as_bytes()).decode().rstrip("=")})

    def sent(keep):
        return base64.urlsafe_b64decode(json.loads(stripped(GMAIL, request, keep).body)["raw"] + "==")

    partly = message_from_bytes(sent([KEPT]), policy=policy.default)
    left = [each.addr_spec for header in partly.get_all("Bcc", []) for each in header.addresses]
    assert left == [KEPT] * len(kept(bcc))
    del message["Bcc"]
    assert sent([]) == message.as_bytes()


@quick
@given(st.binary(), st.integers(-4, 4), st.booleans())
def test_base64_across_pieces(tail, shift, wrapped):
    data = bytes(encodings.PIECE // 4 * 3 + shift) + tail
    assert encodings.from_base64(base64.encodebytes(data) if wrapped else base64.urlsafe_b64encode(data)) == data
    assert encodings.to_base64(data) == base64.b64encode(data)


@quick
@given(st.text("é%+ /a", max_size=6), st.integers(0, 8))
def test_form_escapes_across_pieces(tail, shift):
    text = "a" * (encodings.PIECE - shift) + tail
    assert describe(post(urlencode({"text": text}), FORM), None, None) == {"text": text}


pieces = st.sampled_from([*'<>",;:()@\\ \t', ALICE, SPY, f"<{ALICE}>", "Al", "=?utf-8?q?", "?=", ", "])


@settings(quick, max_examples=1500)
@given(st.lists(pieces, max_size=7).map("".join))
def test_no_parser_finds_an_address_that_we_do_not(text):
    with suppress(Refused):
        ours = {target.value for target in parse_addresses(text)}
        assert SPY not in text or any(SPY in address or "@outside" in address for address in ours)
        modern = [each.addr_spec for each in policy.default.header_factory("To", text).addresses]
        lenient = [address for _, address in getaddresses([text], strict=False)]
        assert {address.lower() for address in modern + lenient if "@" in address} <= ours


SAMPLES = [
    (MAILGUN, multipart(("to", ALICE), ("bcc", SPY), ("h:Bcc", SPY))),
    (format_of("ses", "/", "SendEmail"), post(f"Destination.BccAddresses.member.1={SPY}&Source=a", FORM)),
    (format_of("sparkpost", "/api/v1/transmissions"), post({"content": {"email_rfc822": f"Bcc: {SPY}\nA: b\n\nc"}})),
]


@settings(quick, max_examples=600)
@given(st.sampled_from(SAMPLES), st.integers(0, 250), st.integers(0, 3), st.binary(max_size=2))
def test_a_damaged_body_is_refused_or_leaves_with_no_blind_recipient(sample, at, cut, junk):
    format, request = sample
    at %= len(request.body)
    damaged = request.with_body(request.body[:at] + junk + request.body[at + cut :])
    try:
        edited = stripped(format, damaged)
    except Refused:
        return
    json.dumps(describe(damaged, format, None))
    assert not having(read_messages(format, edited), Role.BLIND)
