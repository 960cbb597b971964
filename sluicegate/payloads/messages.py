"""What a payload says about whom it reaches. Reading reports these facts; the policy judges them."""

from collections.abc import Callable, Set
from dataclasses import dataclass, field
from enum import StrEnum

from secrets_broker.immutable import immutable


class Kind(StrEnum):
    MAIL = "mail"
    PHONE = "phone"
    URL = "url"
    TEXT = "text"
    """A channel, an account or any other name, compared exactly."""


@immutable
class Target:
    kind: Kind
    value: str
    """In normal form: a bare lower-case address with an ASCII domain, an E.164 number, or the text as it is."""
    doubtful: bool = field(default=False, compare=False)
    """Its kind was guessed, and a server that expects another kind would find another target in the same text."""
    fragment: str = field(default="", compare=False)
    """What a URL had from its # on, which isn't sent."""


class Role(StrEnum):
    VISIBLE = "visible"
    BLIND = "blind"
    REPLY = "reply"
    """Draws replies, bounces or receipts without being a recipient."""


class Risk(StrEnum):
    """What a send may do only if the rules opt in, under `recipients.permit`."""

    CALLBACK_URLS = "callback_urls"
    REMOTE_ATTACHMENTS = "remote_attachments"
    ERROR_REPORTS = "error_reports"
    HIDDEN_RECIPIENTS = "hidden_recipients"
    UNKNOWN_FIELDS = "unknown_fields"


@immutable
class Message:
    """One mail or chat message. A batch has several. An address that is both visible and blind is listed as both."""

    recipients: tuple[tuple[Role, Target], ...]
    risks: tuple[tuple[Risk, str], ...] = ()
    """Each with the field that carries it. The field's name may be text from traffic."""


@immutable
class Reading[T]:
    """A payload of type T that was read."""

    messages: tuple[Message, ...]
    without: Callable[[Set[Target]], T]
    """Writes the payload again with these targets gone from every place where they are blind."""


@dataclass(frozen=True, slots=True)
class Envelope:
    """A mail as SMTP hands it over."""

    sender: str
    recipients: tuple[str, ...]
    data: bytes
