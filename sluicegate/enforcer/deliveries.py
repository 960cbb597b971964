"""What can truthfully be said of an approved action, from what was seen of its retry."""

from typing import Any

from secrets_broker.http import values_of
from sluicegate.enforcer.response_heads import ResponseHead
from sluicegate.reasons import Finding
from sluicegate.store.records import Approval, ApprovalState, Delivery

RAN_IN_HOST = Delivery("delivered", "The agent's host reported that the tool ran.")
TAKEN_BACK = Delivery("not_retried", "It was taken back with its grant.")


def delivery_of(approval: Approval) -> Delivery | None:
    """None unless it was approved."""
    if approval.state is ApprovalState.APPROVED:
        return approval.delivery or Delivery("not_retried", "No retry has passed the gate.")
    if approval.state is ApprovalState.SPENT:
        return approval.delivery or Delivery("unknown", "The retry passed the gate, and no answer is on record.")
    return None


def after_head(head: ResponseHead) -> Delivery:
    status = head.status
    if status == 200 and "".join(values_of(head.headers, "content-type")).lower().startswith("application/grpc"):
        return Delivery("unknown", "It reached a gRPC service, whose own status isn't on record.")
    if status < 300:
        return Delivery("answered", f"The service answered {status}. Its body, which may report an error, isn't kept.")
    if 400 <= status < 500:
        return Delivery("failed", f"It reached the service, which answered {status}.")
    return Delivery("unknown", f"The service answered {status}, and may have acted on it.")


def after_text(kind: str) -> Delivery:
    """`kind` is the action's, as the log has it."""
    if kind == "host_tool":
        return Delivery("unknown", "The agent's host was allowed to run the tool.")
    if kind == "smtp":
        return Delivery("delivered", "The mail service accepted it.")
    return Delivery("answered", "The service answered. What it said isn't kept.")


def after_result(result: dict[str, Any] | None) -> Delivery:
    """None stands for a protocol error."""
    if result is None or result.get("isError"):
        return Delivery("failed", "The tool reported an error, perhaps after it had acted.")
    return Delivery("delivered", "The tool reported success.")


def after_failure(finding: Finding, *, undelivered: bool) -> Delivery:
    if undelivered:
        return Delivery("failed", f"It wasn't carried out ({finding.reason}).")
    return Delivery("unknown", f"It broke off ({finding.reason}), and may have been carried out.")
