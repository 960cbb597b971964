"""What a server tells the model about itself, how two such texts compare, and the lock file that holds them."""

import difflib
import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from sluicegate.enforcer.schema_order import unordered
from sluicegate.errors import OperatorError
from sluicegate.payloads import large_json
from sluicegate.policy.models.images import Image
from sluicegate.policy.models.servers import Server

_LISTS = ("tools", "prompts", "resourceTemplates")
_EVERYTHING = ("instructions", *_LISTS)
_OTHERS = "alsoAccepted"
_SORTED = json.JSONEncoder(sort_keys=True)


@dataclass(frozen=True)
class Surface:
    """`instructions` and the lists, in a form that doesn't depend on the protocol's era. It is a lock file's JSON."""

    content: dict[str, Any]
    others: tuple["Surface", ...] = ()
    """In a pin, the other states that were accepted. No agent is shown them."""
    image: str | None = None
    """In a lock file, the image that was listed, with its digest."""

    @classmethod
    def parse(cls, text: str | bytes) -> "Surface":
        content = json.loads(text, object_hook=lambda made: made)  # Each call back lets other threads run.
        others = content.pop(_OTHERS, []) if isinstance(content, dict) else []
        if not isinstance(others, list):
            raise ValueError(f"its {_OTHERS} isn't a list")
        image = content.pop("image", None) if isinstance(content, dict) else None
        if image is not None and not (isinstance(image, str) and Image.parse(image).digest):
            raise ValueError("its image has no digest")
        return replace(cls._checked(content), others=tuple(map(cls._checked, others)), image=image)

    @classmethod
    def _checked(cls, content: Any) -> "Surface":
        if not isinstance(content, dict) or "tools" not in content or content.keys() - set(_EVERYTHING):
            raise ValueError("it isn't a lock file")
        for items in (content.get(key, []) for key in _LISTS):
            if not isinstance(items, list) or not all(
                isinstance(item, dict) and isinstance(item.get("name"), str) for item in items
            ):
                raise ValueError("one of its lists is damaged")
        if not all(isinstance(tool.get("inputSchema"), dict) for tool in content["tools"]):
            raise ValueError("one of its tools has no inputSchema")
        return cls(content)

    @cached_property
    def text(self) -> str:
        """In ASCII, so that no invisible character gets past whoever reviews it."""
        others = {_OTHERS: [each.content for each in self.others]} if self.others else {}
        return json.dumps(({"image": self.image} if self.image else {}) | self.content | others, indent=2) + "\n"

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(large_json.encoded(self.content, _SORTED)).hexdigest()

    def only(self, keys: tuple[str, ...]) -> "Surface":
        return Surface({key: value for key, value in self.content.items() if key in keys})

    @cached_property
    def meaning(self) -> dict[str, Any]:
        """Its content, without the order that means nothing."""
        return {
            key: sorted(map(_meaning_of, value), key=lambda item: item["name"]) if key in _LISTS else value
            for key, value in self.content.items()
        }

    @cached_property
    def names(self) -> set[tuple[str, str]]:
        return {(key, item["name"]) for key in _LISTS for item in self.content.get(key, ())}

    def accepts(self, seen: "Surface", keys: tuple[str, ...] = _EVERYTHING) -> bool:
        """Whether one of its states means the same as `seen`, in those keys."""
        return any(all(each.comparable[key] == seen.comparable[key] for key in keys) for each in (self, *self.others))

    def with_state(self, seen: "Surface", *, grew: bool) -> "Surface":
        """The pin once `seen` is accepted, which is what agents are then shown.

        If a running server `grew` into that state, they are also still shown what it offers in its other states.
        """
        content = dict(seen.content)
        for key in _LISTS if grew else ():
            if kept := [item for item in self.content.get(key, ()) if (key, item["name"]) not in seen.names]:
                content[key] = sorted([*content.get(key, ()), *kept], key=lambda item: item["name"])
        pin = Surface(content)
        for state in (seen, Surface(self.content), *self.others):
            if not pin.accepts(state):
                pin = replace(pin, others=(*pin.others, state))
        return pin

    @cached_property
    def comparable(self) -> dict[str, bytes]:
        """As JSON, in which true isn't 1. An empty list says no more than a missing one."""
        return {key: large_json.encoded(self.meaning.get(key) or None, _SORTED) for key in _EVERYTHING}


def _meaning_of(item: dict[str, Any]) -> dict[str, Any]:
    return item | {key: unordered(item[key]) for key in ("inputSchema", "outputSchema") if key in item}


def diff(old: Surface | None, new: Surface) -> list[str]:
    """Each hunk is headed by the tool or prompt that it is in."""
    before, after = _entries(old), _entries(new)
    lines: list[str] = []
    for name in dict.fromkeys([*before, *after]):
        hunks = list(difflib.unified_diff(before.get(name, []), after.get(name, []), lineterm=""))[2:]
        lines += [f"@@ {name}" if line.startswith("@@") else line for line in hunks]
    return lines


def _entries(surface: Surface | None) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for key, value in surface.meaning.items() if surface else ():
        for item in value if key in _LISTS else [value]:
            name = f"{key} {json.dumps(item['name'])}" if key in _LISTS else key
            entries.setdefault(name, []).extend(json.dumps(item, indent=2, sort_keys=True).splitlines())
    return entries


def read_lock(path: Path) -> Surface | None:
    """None if there is no such file. Raises OperatorError if it is damaged."""
    try:
        status = path.stat()
        return _read_lock(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise OperatorError(f"{path} can't be read ({cause}); write it again with `sluicegate pins lock`") from None


def locked_image(server: Server) -> str:
    """What is to be run: the rules' image, with the lock file's digest if the rules give none. Raises OperatorError."""
    assert server.image
    image, path = Image.parse(server.image), server.mcp.lock if server.mcp else None
    if image.digest or path is None or (lock := read_lock(path)) is None:
        return server.image
    if lock.image is None or Image.parse(lock.image)._replace(digest=None) != image:
        raise OperatorError(f"{path} holds no digest for {image}; run sluicegate pins lock")
    return lock.image


@lru_cache(maxsize=256)
def _read_lock(path: Path, version: object) -> Surface:
    return Surface.parse(path.read_bytes())
