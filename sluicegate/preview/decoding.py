"""Undoes the encodings that a person can't read: percent escapes, base64, and JSON inside a string."""

import base64
import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from session_tagging.tokens import without_tokens
from sluicegate.display import FieldPath

URL = re.compile(r"(?:https?|ftp|wss?)://[^\s<>\"]++", re.I)
_ORIGIN = re.compile(r"(?:[^/?#]*+//)?[^/?#]*+")
_BASE64 = re.compile(r"[\w+/-]{16}[\w+/\r\n-]*+={0,2}\s*+", re.ASCII)
_JSON_START = re.compile(r'\s*+\[?\s*+\{\s*+"')
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f]")
_MAX_LAYERS = 3
_MAX_DEPTH = 20


def decoded_url(url: str) -> str:
    """Empty if it has no escapes. Those before the path stay, or a user name could pass for the host."""
    origin = found[0] if (found := _ORIGIN.match(url)) else ""
    rest = url[len(origin) :]
    for _ in range(_MAX_LAYERS):
        rest = unquote(rest, errors="backslashreplace")
    return without_tokens(origin + rest) if origin + rest != url else ""


def decoded_urls(text: str) -> list[str]:
    """Each URL in the text that has escapes, without them."""
    urls = [text] if URL.match(text) and "\n" not in text and text.count("://") == 1 else URL.findall(text)
    return list(dict.fromkeys(filter(None, map(decoded_url, urls))))


def decoded_base64(value: str) -> str:
    """Empty unless all of the value is base64, and stands for text."""
    if _BASE64.fullmatch(value):
        with suppress(ValueError):
            text = base64.b64decode(value.rstrip() + "==", b"-_").decode("utf-8-sig")
            return "" if _CONTROL.search(text) else without_tokens(text)
    return ""


def with_json_opened(value: Any, opened: list[tuple[FieldPath, str]], path: FieldPath = ()) -> Any:
    """A form carries Slack's blocks as JSON in a string. Each such string is replaced, and added to `opened`."""
    if isinstance(value, dict):
        return {name: with_json_opened(item, opened, (*path, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [with_json_opened(item, opened, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, str) and _JSON_START.match(value):
        # JSON that has lines of its own, as a file's content does, is easier to read as it is.
        if "\n" in value and path[-1:] not in (("blocks",), ("attachments",)):
            return value
        with suppress(ValueError, RecursionError):
            inner = json.loads(value, object_pairs_hook=_without_repeats, parse_float=str, parse_constant=str)
            if _is_shallow(inner, _MAX_DEPTH):
                opened.append((path, value))
                return inner
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(named := dict(pairs)) < len(pairs):
        raise ValueError("a repeated name would hide one of its values")
    return named


def _is_shallow(value: Any, depth: int) -> bool:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and all(_is_shallow(item, depth - 1) for item in items)
