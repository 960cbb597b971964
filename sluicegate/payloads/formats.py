"""How a rule file describes a sending API: the encodings that it takes, and what each of its fields means."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sluicegate.payloads.body_tree import Encoding
from sluicegate.payloads.field_names import PROTOTYPE, loose
from sluicegate.payloads.messages import Kind
from sluicegate.payloads.strict_json import fold


class Meaning(StrEnum):
    TO = "to"
    CC = "cc"
    BCC = "bcc"
    REPLY = "reply"
    NAME = "name"
    ROLE = "role"
    SHOWN_TO = "shown_to"
    HEADERS = "headers"
    HEADER = "header"
    MIME = "mime"
    MIME_BASE64 = "mime_base64"
    MIME_BASE64URL = "mime_base64url"
    SUBSTITUTIONS = "substitutions"
    LINE = "line"
    FILE = "file"
    CONTENT = "content"
    CALLBACK_URLS = "callback_urls"
    REMOTE_ATTACHMENTS = "remote_attachments"
    ERROR_REPORTS = "error_reports"
    HIDDEN_RECIPIENTS = "hidden_recipients"


_RECIPIENTS = frozenset({Meaning.TO, Meaning.CC, Meaning.BCC})
ADDRESSES = _RECIPIENTS | {Meaning.REPLY, Meaning.ERROR_REPORTS}
MAILS = frozenset({Meaning.MIME, Meaning.MIME_BASE64, Meaning.MIME_BASE64URL})
UNREAD = frozenset({Meaning.CONTENT, Meaning.FILE})
_BESIDE_AN_ADDRESS = frozenset({Meaning.ROLE, Meaning.SHOWN_TO})


@dataclass(slots=True, eq=False)
class Shape:
    """The fields of one object, by folded name."""

    named: "dict[str, Meaning | Shape]" = field(default_factory=dict)
    prefixed: "list[tuple[str, Meaning | Shape]]" = field(default_factory=list)
    """For names written with a closing *, longest first."""
    unread: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    """The loose names of the other fields, which a name that only a * covers may not pass for."""
    is_message: bool = False
    recipients: int = 0
    """How many fields for recipients it has, at any depth."""
    address: Meaning | None = None
    """What its address means, when the object stands for one person, as {email, name} does."""
    has_name: bool = False

    def find(self, name: str) -> "Meaning | Shape | None":
        return self.named.get(name) or next((found for start, found in self.prefixed if name.startswith(start)), None)


def _compile(fields: Mapping[Any, Any], where: str = "") -> Shape:
    shape = Shape()
    for names, value in fields.items():
        for name in map(fold, str(names).split(",")):
            if not name or "*" in name[:-1] or not isinstance(names, str):
                raise ValueError(
                    f"{where}{names} isn't a field name; part names with commas, and put * only at the end"
                )
            if name in shape.named:
                raise ValueError(f"{where}{name} is described twice (letter case doesn't count); remove one")
            inner = f"{where}{name}"
            shape.named[name] = _compile(value, f"{inner}.") if isinstance(value, Mapping) else _meaning(value, inner)
    children = list(shape.named.values())
    for name in sorted((name for name in shape.named if name.endswith("*")), key=len, reverse=True):
        shape.prefixed.append((name[:-1], shape.named.pop(name)))
    meanings = [child for child in children if isinstance(child, Meaning)]
    own = [meaning for meaning in meanings if meaning in ADDRESSES]
    inner_recipients = sum(child.recipients for child in children if isinstance(child, Shape))
    shape.recipients = inner_recipients + sum(meaning in _RECIPIENTS for meaning in own)
    shape.address = own[0] if len(own) == 1 and not inner_recipients else None
    shape.unread = frozenset(name for name, child in shape.named.items() if child in UNREAD)
    shape.read = frozenset(map(loose, (shape.named.keys() - shape.unread) | {PROTOTYPE}))
    shape.has_name = Meaning.NAME in meanings
    if not shape.address and _BESIDE_AN_ADDRESS.intersection(meanings):
        raise ValueError(f"role and shown_to in {where[:-1] or 'fields'} need exactly one address field beside them")
    return shape


def _meaning(value: Any, where: str) -> Meaning:
    word = str(value).strip().lower()
    if word in Meaning:
        return Meaning(word)
    close = get_close_matches(word, Meaning, 1)
    hint = f"did you mean {close[0]}?" if close else f"use one of {', '.join(Meaning)}, or a mapping of inner fields"
    raise ValueError(f"{where} can't mean {value!r}; {hint}")


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    _compile(fields)
    return fields


def _keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _keywords(value: Any) -> Any:
    return [_keyword(item) for item in value] if isinstance(value, list | tuple) else [_keyword(value)]


class MessageFormat(BaseModel):
    """Where a sending route keeps its recipients."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, use_attribute_docstrings=True, defer_build=True
    )

    body: Annotated[
        tuple[Encoding, ...],
        Field(min_length=1),
        BeforeValidator(_keywords, json_schema_input_type=Encoding | list[Encoding]),
    ] = (Encoding.JSON,)
    """The encodings that the API takes. The request's Content-Type picks one."""
    kind: Annotated[Literal["mail", "phone", "text"], BeforeValidator(_keyword)] = "mail"
    """What its recipients are: mail addresses, phone numbers, or names such as channels."""
    fields: Annotated[dict[str, Any], AfterValidator(_checked)] = {}
    """What each field of the body means, or the fields inside it. A field that isn't listed is refused."""
    each: str | None = None
    """The top-level field that holds a list of messages. The fields outside it count for every one."""
    query: Annotated[tuple[str, ...], BeforeValidator(_keywords, json_schema_input_type=str | list[str])] = ()
    """The query parameters that are harmless beside the body."""
    list_domains: Annotated[tuple[str, ...], BeforeValidator(_keywords, json_schema_input_type=str | list[str])] = ()
    """Domains whose addresses stand for stored lists."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.fields and not {Encoding.MIME, Encoding.MIME_BASE64, Encoding.RELATED}.intersection(self.body):
            raise ValueError("a message needs fields; say where its recipients are, such as fields: {to: to}")
        if self.each and not isinstance(_compile(self.fields).named.get(fold(self.each)), Shape):
            raise ValueError(f"each names {self.each}, which isn't a mapping under fields; describe one message there")
        return self

    @cached_property
    def shape(self) -> Shape:
        shape = _compile(self.fields)
        if self.each and isinstance(messages := shape.named[fold(self.each)], Shape):
            messages.is_message = True
        return shape

    @cached_property
    def target_kind(self) -> Kind:
        return Kind(self.kind)
