"""An action as a person is shown it, which is also what makes a retry the same action."""

from typing import Any

from secrets_broker.http import Request
from sluicegate.enforcer.journal import logged_targets, summary
from sluicegate.payloads import describe, describe_mail
from sluicegate.payloads.messages import Envelope
from sluicegate.policy.actions import Action, Call, Mail
from sluicegate.policy.arguments import whole
from sluicegate.policy.plan import Plan

# Framing, signatures, retry counters and trace ids: an honest client changes these between two tries.
_VOLATILE_HEADERS = frozenset(
    [
        "amz-sdk-invocation-id",
        "amz-sdk-request",
        "client-request-id",
        "connection",
        "content-length",
        "date",
        "expect",
        "host",
        "i-twilio-idempotency-token",
        "idempotency-key",
        "keep-alive",
        "proxy-connection",
        "request-id",
        "sentry-trace",
        "traceparent",
        "tracestate",
        "transfer-encoding",
        "x-amz-content-sha256",
        "x-amz-date",
        "x-amzn-trace-id",
        "x-request-id",
    ]
)


def subject_of(action: Action, plan: Plan) -> dict[str, Any]:
    """It describes what would leave: the payload less its blind recipients."""
    kind, line = summary(action, plan)
    subject: dict[str, Any] = {"kind": kind, "action": line, "targets": [list(each) for each in logged_targets(plan)]}
    subject["removed"] = [target.value for target in plan.removed]
    if isinstance(action, Request):
        request = plan.outgoing if isinstance(plan.outgoing, Request) else whole(action)
        reader = plan.reader
        body = describe(request, reader.message if reader else None, reader.batch if reader else None)
        subject |= {"url": request.origin + request.target, "headers": _steady_headers(request), "body": body}
    elif isinstance(action, Mail):
        mail = plan.outgoing if isinstance(plan.outgoing, Envelope) else action.envelope
        subject |= {"sender": mail.sender, "recipients": list(mail.recipients), "body": describe_mail(mail.data)}
    elif isinstance(action, Call):
        subject["arguments"] = dict(action.arguments)
    return subject


def _steady_headers(request: Request) -> list[list[str]]:
    fields = ((name.lower(), value) for name, value in request.headers)
    steady = ([name, _steady_value(name, value)] for name, value in fields if name not in _VOLATILE_HEADERS)
    return sorted(steady, key=lambda field: field[0])


def _steady_value(name: str, value: str) -> str:
    if name == "content-type" and value.lower().startswith("multipart/"):
        return value.partition(";")[0]
    if name == "authorization" and value.startswith("AWS4-"):
        return value.partition("/")[0]
    return value
