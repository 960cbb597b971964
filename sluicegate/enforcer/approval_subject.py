"""An action as a person is shown it, which is also what makes a retry the same action."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from secrets_broker.fields import may_hold_a_key
from secrets_broker.http import Request
from sluicegate.display import walk
from sluicegate.enforcer.journal import logged_targets, summary, targets_of
from sluicegate.payloads import Digest, describe, describe_mail
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.actions import Action, Call, Mail
from sluicegate.policy.arguments import BodyNeeded
from sluicegate.policy.plan import Plan

# Framing, signatures, retry counters and trace ids: an honest client changes these between two tries.
_VOLATILE_HEADERS = frozenset(
    [
        "amz-sdk-invocation-id",
        "amz-sdk-request",
        "b3",
        "client-request-id",
        "connection",
        "content-length",
        "date",
        "expect",
        "grpc-timeout",
        "host",
        "i-twilio-idempotency-token",
        "idempotency-key",
        "keep-alive",
        "proxy-connection",
        "request-id",
        "retry-attempt",
        "sentry-trace",
        "traceparent",
        "tracestate",
        "transfer-encoding",
        "x-amz-content-sha256",
        "x-amz-date",
        "x-amzn-trace-id",
        "x-cloud-trace-context",
        "x-request-id",
        "x-stainless-retry-count",
    ]
)
_MAX_VOLATILE = 256
"""A longer value, or a second one, has to stay the same: these headers mustn't carry much past a person unseen."""
_BOUNDARY = re.compile(r';\s*boundary=(?:"[^"]{1,70}"|[^\s;"]{1,70})', re.IGNORECASE)
_SIGV4 = re.compile(
    r"(AWS4-HMAC-SHA256 Credential=[^/]+)/\d{8}(/[a-z0-9/-]+/aws4_request), ?"
    r"SignedHeaders=[a-z0-9;_.-]{1,500}, ?Signature=[0-9a-f]{64}"
)
_MAX_FILE_TEXT, _MAX_FILES_TEXT = 100_000, 500_000
"""How many characters are kept of one file, and of all of an action's files."""
_MARGIN = 16_000
"""Characters that are masked past the end of what is kept, so that no secret is cut in two and missed."""


def subject_of(action: Action, plan: Plan) -> dict[str, Any]:
    """It describes what would leave: the payload less its blind recipients."""
    kind, line = summary(action, plan)
    targets = [list(each) for each in logged_targets(targets_of(plan))]
    subject: dict[str, Any] = {"kind": kind, "action": line, "targets": targets}
    subject["removed"] = [target.value for target in plan.removed]
    if isinstance(action, Request):
        if action.body is None:
            raise BodyNeeded
        request = plan.outgoing if isinstance(plan.outgoing, Request) else action
        reader = plan.reader
        body = describe(request, reader.message if reader else None, reader.batch if reader else None)
        steady, varying = _headers(request, plan)
        subject |= {"url": request.origin + request.target, "body": body, "headers": steady, "varying": varying}
    elif isinstance(action, Mail):
        mail = plan.outgoing if isinstance(plan.outgoing, Envelope) else action.envelope
        subject |= {"sender": mail.sender, "recipients": list(mail.recipients), "body": describe_mail(mail.data)}
    elif isinstance(action, Call):
        subject["arguments"] = dict(action.arguments)
    return subject


def identity_of(subject: dict[str, Any]) -> dict[str, Any]:
    """What a retry has to repeat."""
    return {name: value for name, value in subject.items() if name != "varying"}


def file_texts(subject: dict[str, Any], mask: Callable[[str], str]) -> dict[str, Any]:
    """What its files say, by digest. This is for the person only: the digests already recognise a retry."""
    texts, room = {}, _MAX_FILES_TEXT
    for digest in dict.fromkeys(value for _, value in walk(subject.get("body")) if isinstance(value, Digest)):
        kept = min(room, _MAX_FILE_TEXT)
        length = 4 * (kept + _MARGIN)
        if kept and (text := digest.text(length)) is not None:
            whole, text = len(digest.data) <= length, mask(text)
            shown = (text if whole else text[:-_MARGIN])[:kept]
            texts[str(digest)] = {"text": shown, "whole": whole and shown == text}
            room -= len(shown)
    return texts


def _headers(request: Request, plan: Plan) -> tuple[list[list[str]], list[list[str]]]:
    """Those that a retry has to repeat, and those that it may change."""
    steady: list[list[str]] = []
    varying: dict[str, str] = {}
    for name, value in sorted(((name.lower(), value) for name, value in request.headers), key=lambda pair: pair[0]):
        if name in _VOLATILE_HEADERS and name not in varying and len(value) <= _MAX_VOLATILE:
            varying[name] = value
        else:
            steady.append([name, _steady_value(name, value, plan)])
    return steady, [list(pair) for pair in varying.items()]


def _steady_value(name: str, value: str, plan: Plan) -> str:
    if name == "content-type" and value.lower().startswith("multipart/"):
        return _BOUNDARY.sub("", value, count=1)
    if name == "authorization" and (signed := _SIGV4.fullmatch(value)):
        return signed[1] + signed[2]
    credential = plan.place.destination.credential if plan.place else None
    watched = credential is not None and credential.layout.watches(name)
    if (watched or may_hold_a_key(name)) and not (watched and plan.secret):
        # It isn't known to be a placeholder, so it may be the server's own key.
        digest = hashlib.sha256(value.encode(errors="backslashreplace")).hexdigest()
        return f"(a credential of {len(value)} characters, not stored; SHA-256 {digest})"
    return value
