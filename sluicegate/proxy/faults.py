"""What went wrong on a wire, in Sluicegate's own words. A peer's words could hold a secret or an instruction."""

from sluicegate.enforcer import Permit, Refusal
from sluicegate.proxy import limits
from sluicegate.proxy.wire import Fault, Wire, WireError
from sluicegate.reasons import Reason, Refused

_UPSTREAM = {
    Fault.CLOSED: "closed the connection before its response was complete",
    Fault.SILENT: "didn't answer in time",
    Fault.STALLED: "stopped reading the request",
    Fault.OVERSIZED: "answered with a head that is too large",
    Fault.GARBLED: "answered with something that isn't well-formed HTTP",
}


class Withdrawn(Exception):
    """What was permitted when it began is refused now. The refusal is on record."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


async def still_permitted(permit: Permit) -> None:
    if refusal := await permit.recheck():
        raise Withdrawn(refusal)


def has_left(error: Exception, client: Wire) -> bool:
    return isinstance(error, WireError) and error.wire is client and error.fault is Fault.CLOSED


def explained(error: Exception, client: Wire) -> Exception:
    if not isinstance(error, WireError):
        return error
    if error.wire is not client:
        fix = "It may have acted on the request, so check before you try again."
        return Refused(Reason.UPSTREAM_FAILED, f"The host {_UPSTREAM[error.fault]}.", fix)
    match error.fault:
        case Fault.OVERSIZED:
            message = f"The request's head, or a chunk's, is over the limit of {limits.HEAD_BYTES >> 10} KB."
            return Refused(Reason.TOO_LARGE, message, "Send a shorter URL and fewer headers.")
        case Fault.GARBLED:
            return Refused(Reason.MALFORMED_BODY, "The request's chunks or frames are malformed.", "Frame it well.")
        case Fault.STALLED:
            return Refused(Reason.TOO_SLOW, "The client stopped reading.", "Read a response as it arrives.")
        case _:
            return Refused(Reason.TOO_SLOW, "The request didn't arrive in time.", "Send it again, without pauses.")


def too_busy(what: str) -> Refused:
    return Refused(Reason.RATE_LIMITED, f"{what} is at its limit.", "Send fewer requests at a time, and try again.")


def message_too_large() -> Refused:
    message = f"A gRPC or WebSocket message is over the limit of {limits.MESSAGE_BYTES >> 20} MB."
    return Refused(Reason.TOO_LARGE, message, "Use smaller messages.")
