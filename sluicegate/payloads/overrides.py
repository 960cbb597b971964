"""Looks for one field in a body that no rule reads, and that may therefore be anything."""

import string
from dataclasses import replace
from functools import cache

import re2

from secrets_broker.http import Request, has_type, replacing, values_of
from sluicegate.payloads.body_tree import body_field
from sluicegate.payloads.encodings import content
from sluicegate.payloads.limits import MAX_BODY, QUICK
from sluicegate.reasons import Refused

_FORM = "application/x-www-form-urlencoded"
_FOLDED = bytes.maketrans(f"{string.ascii_uppercase}.".encode(), f"{string.ascii_lowercase}_".encode())


def is_untyped_form(request: Request) -> bool:
    """Rack reads a POST with no Content-Type as a form."""
    return request.method == "POST" and not has_type(request.headers, r"^\s*[^\s;,]")


def must_hold(request: Request) -> bool:
    """Whether a body that would stream is held, so that it can be searched. Uploads of any size have to work."""
    sizes = [int(size) for size in values_of(request.headers, "content-length") if size.isdecimal()]
    fits = bool(sizes) and max(sizes) <= MAX_BODY
    return has_type(request.headers, "urlencoded|[/+]json|form-data" if fits else "urlencoded")


def stray_field(request: Request, name: str) -> list[str]:
    """The values of that field. The body is parsed, and has to be well-formed, only if it has the name somewhere."""
    if is_untyped_form(request):
        request = replace(request, headers=replacing(request.headers, "Content-Type", _FORM))
    if not request.body or not has_type(request.headers, r"urlencoded|multipart/|[/+]json"):
        return []
    try:
        data = content(request)
    except Refused:
        data = request.body
    return body_field(request, name) if _may_mention(data, name) and _mention(name).search(data) else []


def _may_mention(data: bytes, name: str) -> bool:
    """It spares most short bodies the call of RE2, which is slow to begin."""
    if len(data) > QUICK or not name.isascii():
        return True
    folded = data.translate(_FOLDED, b"\\")
    return b"%" in folded or b"u00" in folded or name.encode().translate(_FOLDED, b"\\") in folded


@cache
def _mention(name: str) -> "re2._Regexp":
    """The name where a word starts, with any of its characters escaped. PHP reads a dot as an underscore."""
    options = re2.Options()
    options.encoding, options.case_sensitive = re2.Options.Encoding.LATIN1, False
    signs = (("_", ".") if char == "_" else (char.lower(), char.upper()) for char in name)
    codes = ("|".join(f"{ord(char):02x}" for char in each) for each in signs)
    plain = ("[_.]" if char == "_" else re2.escape(char) for char in name)
    spelled = "".join(rf"(?:\\?{char}|(?:%|\\u00)(?:{code}))" for char, code in zip(plain, codes, strict=True))
    return re2.compile(f"(?:^|[^a-z]|%..){spelled}".encode(), options)
