"""Reads what a tool or a route gave back: which of it strangers wrote, and how it looks with that hidden."""

import json
from collections.abc import Callable
from typing import Any, cast

from sluicegate.policy.actions import Context
from sluicegate.policy.models.provenance import Authors
from sluicegate.policy.patterns.result_paths import found_at, steps_of
from sluicegate.policy.provenance.authors import Sieve, words_in
from sluicegate.policy.provenance.json_text import parsed

_FRAME = {"content", "structuredContent", "isError", "resultType"}
"""What a tool's result has beside its text."""
_WRAPPERS = ("result", "content")
"""Under these, the SDKs put a result that isn't an object."""


class Sifted:
    """One result, with a marker for each of a stranger's texts. `strangers` has what the markers stand for."""

    def __init__(
        self, rule: Authors, context: Context, schema: Any, marker: Callable[[int], str], *, shows: bool = True
    ) -> None:
        self.strangers: list[str] = []
        self._rule = rule
        self._marker = marker
        self._numbers: dict[str, int] = {}
        self._sieve = Sieve(rule, context, words_in(schema), self.hide, shows=shows)

    def hide(self, value: Any) -> str:
        """The same text gets the same marker, so that a result and its structured copy stay alike."""
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if (number := self._numbers.setdefault(text, len(self.strangers))) == len(self.strangers):
            self.strangers.append(text)
        return self._marker(number)

    def of[R: dict[str, Any] | str](self, result: R) -> R:
        sifted: Any = self.text(result) if isinstance(result, str) else self.message(result)
        return cast(R, sifted)

    def text(self, text: str) -> str:
        """A body, or a block of text. It is returned as it is if no stranger wrote any of it."""
        if not text.strip():
            return text
        if (value := parsed(text)) is text:
            return self.hide(text)
        sifted = self._value(value)
        return text if sifted == value else json.dumps(sifted, ensure_ascii=False)

    def message(self, message: dict[str, Any]) -> dict[str, Any]:
        """A tool's result. Any other message, such as an error or a prompt, is a stranger's as a whole."""
        if not isinstance(message.get("content"), list) or message.keys() - _FRAME:
            return self.as_one(message)
        blocks, structured = message["content"], message.get("structuredContent")
        sifted = dict(message)
        if structured is not None:
            sifted["structuredContent"] = self._value(structured)
        pairs = list(zip(_copies(structured), _copies(sifted.get("structuredContent")), strict=False))
        given = [parsed(block["text"]) if _is_text(block) else block for block in blocks] if pairs else None
        if copy := next((new for old, new in pairs if old == given and all(map(_is_text, blocks))), None):
            texts = [each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in copy]
        else:
            texts = [self.text(block["text"]) if _is_text(block) else self.hide(block) for block in blocks]
        sifted["content"] = [{"type": "text", "text": text} for text in texts]
        return sifted if self.strangers else message

    def as_one(self, message: dict[str, Any]) -> dict[str, Any]:
        """With one marker for all of it. An error result needn't fit the tool's output schema."""
        if "content" in message:
            return {
                "content": [{"type": "text", "text": self.hide(message)}],
                "isError": True,
                "resultType": "complete",
            }
        if message.keys() == {"message"} and not message["message"]:
            return message
        code = {"code": message["code"]} if "code" in message else {}
        return code | {"message": self.hide(message)}

    def _value(self, value: Any) -> Any:
        if (key := _wrapper_of(value)) is None or self._has_items(value):
            return self._sieve.sifted(value)
        inner = value[key]
        return {key: self.text(inner) if isinstance(inner, str) else self._sieve.sifted(inner)}

    def _has_items(self, value: Any) -> bool:
        steps = steps_of(self._rule.items)
        return bool(steps) and None not in found_at(steps, value)


def documents_in(result: dict[str, Any] | str) -> list[Any]:
    """Each form in which a result holds its content, parsed where it is JSON."""
    if isinstance(result, str):
        return [parsed(result)]
    if result.get("isError") or not isinstance(result.get("content"), list):
        return []
    structured = result.get("structuredContent")
    inner = structured[key] if isinstance(structured, dict) and (key := _wrapper_of(structured)) else None
    texts = [block["text"] for block in result["content"] if _has_text(block)]
    found = [structured, *(parsed(each) if isinstance(each, str) else each for each in (inner, *texts))]
    return [each for each in found if each is not None]


def _wrapper_of(value: Any) -> str | None:
    return (
        next((key for key in _WRAPPERS if key in value), None) if isinstance(value, dict) and len(value) == 1 else None
    )


def _copies(structured: Any) -> list[list[Any]]:
    """The blocks of text in which the SDKs repeat a structured result: whole, unwrapped, or an item in each."""
    if structured is None:
        return []
    inner = structured[key] if (key := _wrapper_of(structured)) else None
    return [[structured], [inner], inner if isinstance(inner, list) else [inner]]


def _has_text(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str)


def _is_text(block: Any) -> bool:
    """With nothing beside it, such as _meta, in which a stranger's words could stand."""
    return _has_text(block) and block.keys() == {"type", "text"}
