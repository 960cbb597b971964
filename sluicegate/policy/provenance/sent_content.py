"""What an action says, as a value in which the text check can look."""

from contextlib import suppress
from typing import Any

from secrets_broker.http import Request
from sluicegate.payloads import read_body, read_query
from sluicegate.payloads.encodings import content
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.actions import Call
from sluicegate.policy.arguments import whole
from sluicegate.policy.provenance.texts import mail_parts
from sluicegate.reasons import Refused


def content_of(sent: Request | Envelope | Call) -> Any:
    if isinstance(sent, Call):
        return dict(sent.arguments)
    if isinstance(sent, Envelope):
        return mail_parts(sent.data)
    data, query = content(whole(sent)), [{name: value} for name, value in read_query(sent)] if sent.query else []
    with suppress(Refused):
        return [query, read_body(sent)]
    kind = "".join(value for name, value in sent.headers if name.lower() == "content-type")
    return [
        query,
        mail_parts(f"Content-Type: {kind}\r\n\r\n".encode() + data) if "multipart/" in kind.lower() else data,
    ]
