"""Records as stored text.

All of it is ASCII JSON, because traffic can hold NUL and lone surrogates and neither database takes both.
"""

import json
from _json import make_encoder
from dataclasses import asdict, fields
from itertools import compress
from json.encoder import encode_basestring_ascii
from operator import attrgetter, ne
from typing import Any

from session_tagging import Label, Session, Source
from sluicegate.reasons import Finding, Reason
from sluicegate.store.base import StoreError
from sluicegate.store.records import Approval, ApprovalState, Delivery, Entry, Verdict

_ENCODER = make_encoder(None, json.JSONEncoder().default, encode_basestring_ascii, None, ":", ",", False, False, True)
"""What `json.dumps` would make anew for each row, with no spaces."""

_ENTRY_FIELDS = tuple(field.name for field in fields(Entry))
_ENTRY_DEFAULTS = tuple(field.default for field in fields(Entry))
_entry_values = attrgetter(*_ENTRY_FIELDS)
_FINDING_FIELDS = tuple(field.name for field in fields(Finding))
_finding_values = attrgetter(*_FINDING_FIELDS)


def dump(value: Any) -> str:
    return "".join(_ENCODER(value, 0))


def key(text: str) -> str:
    """Any text, as a column to search by."""
    return encode_basestring_ascii(text)[1:-1]


def unkey(column: str) -> str:
    return str(json.loads(f'"{column}"')) if "\\" in column else column


def key_list(texts: tuple[str, ...] | list[str]) -> str:
    """A column that contains `key_list([text])` for each of its texts, and for no other."""
    return "\t" + "\t".join(map(key, texts)) + "\t"


def entry_fields(entry: Entry) -> dict[str, Any]:
    """The fields that aren't at their defaults, so a field added later leaves old rows as they are."""
    values = _entry_values(entry)
    data = dict(compress(zip(_ENTRY_FIELDS, values, strict=True), map(ne, values, _ENTRY_DEFAULTS)))
    if entry.findings:
        data["findings"] = [dict(zip(_FINDING_FIELDS, _finding_values(f), strict=False)) for f in entry.findings]
    return data


def load_entry(number: int, body: str) -> Entry:
    try:
        data = json.loads(body)
        data["verdict"] = Verdict(data["verdict"])
        data["sessions"] = tuple(data.get("sessions", ()))
        data["removed"] = tuple(data.get("removed", ()))
        data["left_out"] = tuple(data.get("left_out", ()))
        data["targets"] = tuple(map(tuple, data.get("targets", ())))
        data["findings"] = tuple(Finding(**f | {"reason": Reason(f["reason"])}) for f in data.get("findings", ()))
        return Entry(**data)
    except (ValueError, TypeError, KeyError):
        raise StoreError(
            f"Row {number} of the log can't be read: it was altered, or a newer Sluicegate wrote it. "
            "Run `sluicegate log verify`."
        ) from None


def dump_session(session: Session) -> str:
    """The part that never changes."""
    return dump(
        {
            "expires": session.expires,
            "values": dict(session.values),
            "binds": session.binds,
            "profile": session.profile,
        }
        | {name: value for name, value in (("owner", session.owner), ("made_by", session.made_by)) if value}
    )


def dump_source(source: Source) -> str:
    """A line, so that adding a source is appending to a column."""
    return dump(asdict(source)) + "\n"


def load_session(session_id: str, token: str, created: float, ended: float | None, body: str, sources: str) -> Session:
    data = json.loads(body)
    return Session(
        id=unkey(session_id),
        token=unkey(token),
        created=created,
        expires=data["expires"],
        ended=ended,
        values={name: tuple(values) for name, values in data["values"].items()},
        binds=tuple(data["binds"]),
        profile=data["profile"],
        sources=tuple(Source(**s | {"label": Label(s["label"])}) for s in map(json.loads, sources.splitlines())),
        owner=data.get("owner"),
        made_by=data.get("made_by"),
    )


def dump_approval(approval: Approval) -> str:
    """As it was asked for."""
    later = ("state", "decided_by", "decided_at", "delivery")
    return dump({field.name: getattr(approval, field.name) for field in fields(Approval) if field.name not in later})


def load_approval(body: str, *progress: Any) -> Approval:
    data = json.loads(body)
    return Approval(**data | {"sessions": tuple(data["sessions"])} | load_progress(*progress))


def load_progress(
    state: str, decided_by: str | None, decided_at: float | None, expires: float, delivery: str | None
) -> dict[str, Any]:
    """The fields of an approval that change."""
    return {
        "state": ApprovalState(state),
        "decided_by": decided_by and unkey(decided_by),
        "decided_at": decided_at,
        "expires": expires,
        "delivery": Delivery(**json.loads(delivery)) if delivery else None,
    }
