"""The codecs, each against a parser that shares no code with it."""

import io
import json
from contextlib import suppress
from email import message_from_bytes
from email.utils import getaddresses
from urllib.parse import parse_qsl

import multipart as other_multipart

from fuzz.target import must, seeded, text
from sluicegate.payloads import (
    Envelope,
    Role,
    describe,
    describe_mail,
    parse_addresses,
    parse_phone,
    read_body,
    read_envelope,
    strict_json,
)
from sluicegate.payloads.forms import by_dotted_name, from_dotted_names, read_form, read_parts, write_form
from sluicegate.payloads.multiparts import read_multipart
from sluicegate.reasons import Refused
from tests.support import payloads
from tests.support.payloads import ALICE, FORM, SPY, having, post

MAILS = (
    f"From: bot@corp.example\r\nTo: Alice <{ALICE}>\r\nBcc: {SPY},\r\n b@corp.example\r\n"
    "Subject: =?utf-8?q?H=C3=A9?=\r\n"
    'Content-Type: multipart/mixed; boundary="b"\r\n\r\n--b\r\nContent-Type: text/plain; charset=utf-8\r\n\r\nHi\r\n'
    "--b\r\nContent-Disposition: attachment; filename*=utf-8''a%20b.pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    "QUJD\r\n--b\r\nContent-Type: message/rfc822\r\n\r\nTo: x@y.example\r\n\r\nInner\r\n--b--\r\n",
    f'Cc: team: {ALICE};\nResent-Bcc: {SPY}\nReply-To: {ALICE}\nX-SMTPAPI: {{"category": ["a"]}}\n\nHello\n',
)


@seeded(
    [
        f'"Smith, Al" <{ALICE}>, {SPY} (a note)',
        "team: a+b@corp.example, =?utf-8?b?w4lh?= <c@corp.example>;",
        "Zoë <zoë@bücher.example>, =?iso-8859-1*en?q?A_B?= <a@xn--bcher-kva.example>",
    ]
)
def addresses(data):
    found = parse_addresses(text(data))
    for target in found:
        assert must(lambda value=target.value: parse_addresses(value)) == [target]
    theirs = [address for _, address in getaddresses([text(data)], strict=False) if "@" in address]
    assert {target for address in theirs for target in must(lambda a=address: parse_addresses(a))} <= set(found)


@seeded(["+1 (202) 555-0101", "whatsapp:+12025550101"])
def phones(data):
    target = parse_phone(text(data))
    assert must(lambda: parse_phone(target.value)) == target


@seeded(['{"a": [1, -2.50e3, true, null, {"b": "\\ud83d\\u00e9\\n"}], "Ké": {}}', '[[], "", 0.1]'])
def json_text(data):
    value = strict_json.loads(data)
    assert value == json.loads(data) == json.loads(strict_json.dumps(value))
    json.dumps(describe(post(data), None, None), allow_nan=False, ensure_ascii=False).encode()
    read_body(post(data))


@seeded(["to=a%40corp.example&to=b+c&cc[0]=%C3%A9&flag", "A.member.1=x&A.member.2.B=y&C.D=%2B%2F"])
def form(data):
    fields = read_form(data)
    ours = [(field.name.encode(), field.data) for field in fields]
    theirs = parse_qsl(data.decode("latin-1"), keep_blank_values=True, encoding="latin-1")
    assert ours == [(name.encode("latin-1"), value.encode("latin-1")) for name, value in theirs]
    with suppress(Refused):
        rewritten = write_form(from_dotted_names(by_dotted_name(fields)))
        assert [(field.name.encode(), field.data) for field in read_form(rewritten)] == ours
    read_body(post(data, FORM))


@seeded([payloads.multipart(("to", ALICE), ("bcc[0]", SPY), ("file", b"\0\xff", "a.pdf"), boundary="b").body])
def multipart(data):
    request = post(data, "multipart/form-data; boundary=b")
    json.dumps(describe(request, None, None), ensure_ascii=False).encode()
    whole = read_multipart(data, {"boundary": "b"})
    assert whole.write(whole.parts) == data
    ours = [(field.name, field.data) for field in read_parts(whole)]
    try:
        theirs = [(part.name, part.raw) for part in other_multipart.MultipartParser(io.BytesIO(data), "b")]
    except (other_multipart.MultipartError, UnicodeError):
        return
    assert theirs == ours
    read_body(request)


@seeded(MAILS)
def mime(data):
    json.dumps(describe_mail(data), ensure_ascii=False).encode()
    before = read_envelope(Envelope("bot@corp.example", (ALICE, SPY), data))
    blind = {payloads.mail(address) for address in having(before, Role.BLIND)}
    edited = before.without(blind)
    headers = message_from_bytes(edited.data)
    for name in ("bcc", "resent-bcc", "apparently-to"):
        assert not [address for _, address in getaddresses(map(str, headers.get_all(name, []))) if "@" in address]
    if edited.recipients and edited.data.strip():
        after = must(lambda: read_envelope(edited))
        assert not having(after, Role.BLIND)
        assert having(after, Role.VISIBLE) <= having(before, Role.VISIBLE)


TARGETS = (addresses, phones, json_text, form, multipart, mime)
