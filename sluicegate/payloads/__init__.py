"""Reads request bodies and mail, and says whom they reach. Pure; every failure is `Refused`."""

from sluicegate.payloads.addresses import parse_addresses, parse_phone
from sluicegate.payloads.batches import Batch, BatchFormat, read_batch
from sluicegate.payloads.body_tree import body_field, read_body, read_query, with_body_field
from sluicegate.payloads.descriptions import Digest, describe, describe_mail
from sluicegate.payloads.error_shapes import ErrorShape, error_response
from sluicegate.payloads.formats import MessageFormat
from sluicegate.payloads.limits import MAX_BODY, MAX_DEPTH
from sluicegate.payloads.messages import Envelope, Kind, Message, Reading, Risk, Role, Target
from sluicegate.payloads.reading import read_envelope, read_messages

__all__ = [
    "MAX_BODY",
    "MAX_DEPTH",
    "Batch",
    "BatchFormat",
    "Digest",
    "Envelope",
    "ErrorShape",
    "Kind",
    "Message",
    "MessageFormat",
    "Reading",
    "Risk",
    "Role",
    "Target",
    "body_field",
    "describe",
    "describe_mail",
    "error_response",
    "parse_addresses",
    "parse_phone",
    "read_batch",
    "read_body",
    "read_envelope",
    "read_messages",
    "read_query",
    "with_body_field",
]
