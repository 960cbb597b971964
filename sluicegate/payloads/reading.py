"""Reads whom a request or an SMTP transaction reaches, and writes it again without its blind recipients."""

import re
from collections.abc import Set
from dataclasses import replace
from email.utils import getaddresses
from typing import Any

from secrets_broker.http import Request, values_of
from sluicegate.payloads.addresses import Mailbox, mailboxes
from sluicegate.payloads.body_tree import Encoding, Path, edited, like, query_fields, read_document
from sluicegate.payloads.encodings import to_base64
from sluicegate.payloads.formats import Meaning, MessageFormat
from sluicegate.payloads.header_block import read_headers
from sluicegate.payloads.limits import excerpt
from sluicegate.payloads.messages import Envelope, Message, Reading, Risk, Role, Target
from sluicegate.payloads.mime import Mail
from sluicegate.payloads.recipients import Entry, Found, Place, check_tags, resolve
from sluicegate.payloads.strict_json import fold
from sluicegate.payloads.walker import Slot, Walker
from sluicegate.reasons import Reason, Refused


def read_messages(format: MessageFormat, request: Request) -> Reading[Request]:
    document = read_document(request, format.body)
    shared = Found()
    if document.encoding is not Encoding.QUERY and request.query:
        _check_query(format, request, shared)
    mail = None if document.mail is None else Mail(document.mail, shared)
    walker = Walker(format)
    walker.walk(document.tree, shared)
    check_tags(shared.tags, walker.messages)
    messages = tuple([_with_lists(resolve(found), format.list_domains) for found in walker.messages])

    def without(targets: Set[Target]) -> Request:
        changes = _changes(walker, targets)
        data = mail and mail.without(targets)
        if not changes and data is document.mail:
            return request
        return document.write(edited(document.tree, changes), data or b"")

    return Reading(messages, without)


def read_envelope(envelope: Envelope) -> Reading[Envelope]:
    found = Found()
    mail = Mail(envelope.data, found)
    entries = [Entry(Place.ENVELOPE, _one(recipient)) for recipient in envelope.recipients]
    found.entries[:0] = entries
    if envelope.sender not in ("", "<>") and not _bounces_to_author(envelope):
        found.entries.append(Entry(Place.REPLY, _one(envelope.sender), text=envelope.sender))
    check_tags(found.tags, [found])
    message = resolve(found)

    def without(targets: Set[Target]) -> Envelope:
        pairs = zip(envelope.recipients, entries, strict=True)
        kept = tuple(recipient for recipient, entry in pairs if entry.without(targets) is None)
        return Envelope(envelope.sender, kept, mail.without(targets))

    return Reading((message,), without)


def _changes(walker: Walker, targets: Set[Target]) -> dict[Path, Any]:
    changes: dict[Path, Any] = {}
    for found in walker.messages:
        for entry in found.entries:
            if entry.blind and isinstance(slot := entry.source, Slot) and (rest := entry.without(targets)) is not None:
                changes[slot.path if rest else slot.owner] = like(slot.leaf, rest.encode()) if rest else None
    for path, leaf, meaning, old, mail in walker.mails:
        if (data := mail.without(targets)) is not old:
            url_safe = meaning is Meaning.MIME_BASE64URL
            changes[path] = like(leaf, data if meaning is Meaning.MIME else to_base64(data, url_safe=url_safe))
    return changes


def _check_query(format: MessageFormat, request: Request, found: Found) -> None:
    """Many servers merge the query with the body, so it could add recipients or replace those that were read."""
    for field in query_fields(request):
        name = fold(field.name)
        if name in format.query:
            continue
        stem = re.split(r"[.\[]", name)[0]
        if (format.shape.find(name) or format.shape.find(stem)) not in (None, Meaning.CONTENT):
            message = "The query holds a field of the message, beside the body."
            raise Refused(Reason.AMBIGUOUS_REQUEST, message, "Send every field in the body.", detail=excerpt(name))
        found.risks.append((Risk.UNKNOWN_FIELDS, f"?{excerpt(field.name)}"))


def _with_lists(message: Message, domains: tuple[str, ...]) -> Message:
    if not domains:
        return message
    addresses = (target.value for role, target in message.recipients if role is not Role.REPLY)
    lists = [(Risk.HIDDEN_RECIPIENTS, address) for address in addresses if address.rpartition("@")[2] in domains]
    return replace(message, risks=(*message.risks, *lists))


def _one(address: str) -> tuple[Mailbox, ...]:
    """An envelope address, which is bare: in brackets, a name or a list doesn't parse."""
    found = mailboxes(f"<{address}>")
    if len(found) != 1:
        message = "An envelope address holds more than one address."
        raise Refused(Reason.BAD_ADDRESS, message, "Give each in a command of its own.", detail=excerpt(address))
    return found


def _bounces_to_author(envelope: Envelope) -> bool:
    """Whether the envelope sender is in the domain of From, or below it. Any other is a Return-Path like the rest."""
    domain = _one(envelope.sender)[0].text.strip("<>").rpartition("@")[2].lower()
    authors = getaddresses(values_of(read_headers(envelope.data, "the mail").headers, "from"))
    return len(authors) == 1 and f".{domain}".endswith("." + authors[0][1].rpartition("@")[2].lower())
