"""A real credential, ready to be put in a request."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, repr=False)
class Key:
    value: str
    key_id: str | None = None
    session_token: str | None = None
