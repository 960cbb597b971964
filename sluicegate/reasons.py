"""Why something is refused. The codes are public: rule tests, logs and clients name them."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    # 1. Who
    UNKNOWN_SERVER = "unknown_server"
    BAD_TOKEN = "bad_token"
    NO_SESSION = "no_session"
    NO_OPEN_CALL = "no_open_call"
    OUTSIDE_PROFILE = "outside_profile"
    RATE_LIMITED = "rate_limited"
    # 2. Where
    DESTINATION_NOT_ALLOWED = "destination_not_allowed"
    ROUTE_NOT_ALLOWED = "route_not_allowed"
    TOOL_NOT_ALLOWED = "tool_not_allowed"
    HOST_MISMATCH = "host_mismatch"
    AMBIGUOUS_REQUEST = "ambiguous_request"
    PROTOCOL_NOT_ALLOWED = "protocol_not_allowed"
    PRIVATE_ADDRESS = "private_address"
    TLS_REQUIRED = "tls_required"
    SCHEMA_CHANGED = "schema_changed"
    # 3. Read
    MALFORMED_BODY = "malformed_body"
    DUPLICATE_KEY = "duplicate_key"
    UNKNOWN_ENCODING = "unknown_encoding"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    TOO_SLOW = "too_slow"
    UNKNOWN_FIELD = "unknown_field"
    BAD_ADDRESS = "bad_address"
    SECRET_EXPOSED = "secret_exposed"
    # 4. Targets and arguments
    RECIPIENT_NOT_ALLOWED = "recipient_not_allowed"
    BCC_NOT_ALLOWED = "bcc_not_allowed"
    NO_VISIBLE_RECIPIENT = "no_visible_recipient"
    HIDDEN_RECIPIENTS = "hidden_recipients"
    COPY_ELSEWHERE = "copy_elsewhere"
    ARGUMENT_NOT_ALLOWED = "argument_not_allowed"
    EFFECT_EXCEEDS_CALL = "effect_exceeds_call"
    TARGET_NOT_IN_CALL = "target_not_in_call"
    DUPLICATE_SEND = "duplicate_send"
    SEND_LIMIT = "send_limit"
    INTENT_NOT_ALLOWED = "intent_not_allowed"
    # 5. Gate
    SESSION_TAINTED = "session_tainted"
    APPROVAL_REQUIRED = "approval_required"
    APPROVAL_REJECTED = "approval_rejected"
    # 6 to 8. Record, credential, response
    STORE_UNAVAILABLE = "store_unavailable"
    FOREIGN_CREDENTIAL = "foreign_credential"
    SECRET_UNAVAILABLE = "secret_unavailable"
    UPSTREAM_FAILED = "upstream_failed"
    INTERNAL_ERROR = "internal_error"


@dataclass(frozen=True, slots=True)
class Finding:
    """One check that failed.

    `message` and `fix` go back to the caller and may reach the model, so they quote no text from traffic. `detail`
    may: only the operator sees it, in the log.
    """

    reason: Reason
    message: str
    fix: str
    rule: str | None = None
    """Where the rule stands, as file:line."""
    detail: str | None = None


class Refused(Exception):
    """Raised by a check after which no other can run."""

    def __init__(self, reason: Reason, message: str, fix: str, rule: str | None = None, detail: str | None = None):
        super().__init__(message)
        self.finding = Finding(reason, message, fix, rule, detail)
