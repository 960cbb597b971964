"""Sessions, their tokens and labels, and which of them a request could belong to."""

from session_tagging.attribution import Candidates, attribute
from session_tagging.sessions import Label, Session, Source
from session_tagging.tokens import SESSION_HEADER, fingerprint, new_id, new_token, proxy_token

__all__ = [
    "SESSION_HEADER",
    "Candidates",
    "Label",
    "Session",
    "Source",
    "attribute",
    "fingerprint",
    "new_id",
    "new_token",
    "proxy_token",
]
