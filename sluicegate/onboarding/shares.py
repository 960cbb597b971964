"""What a drafted server's sandbox may see and change, and what that exposes."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from sluicegate.onboarding import programs
from sluicegate.onboarding.keys import names_a_key
from sluicegate.onboarding.server_settings import Settings
from sluicegate.policy.models.catalogue import KnownServer
from sluicegate.policy.models.mcp import HOME_FOLDER


@dataclass
class Shares:
    readable: list[Path] = field(default_factory=list)
    writable: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def shares_of(known: KnownServer | None, settings: Settings, cwd: Path, code: Sequence[Path]) -> Shares:
    """What its settings name is shared, but no file of credentials: a server that read one would hold the key."""
    shares = Shares([path for path in map(Path, known.share if known else ()) if path.exists()])
    if known and known.writes_folders:
        named = (Path(os.path.normpath(cwd / word)) for word in settings.arguments if word)
        shares.writable = [path for path in named if path.is_dir()]
        if not shares.writable:
            shares.notes.append("it is given no folder; name one in its command, and under share_writable")
    for name, usual in known.writes_file.items() if known else ():
        _share_to_write(shares, settings, name, usual, cwd)
    for label, word in [*pairwise(["", *settings.arguments]), *settings.env.items()]:
        for path in programs.named_paths([word], cwd):
            if names_a_key(label) or (path.is_file() and names_a_key(word.rpartition("/")[2])):
                shares.notes.append(f"{path} seems to hold a key, so it isn't shared; see docs/how-to/secrets.md")
            elif label in ("PATH", "HOME") or path in code or not {path, path.parent}.isdisjoint(shares.writable):
                continue
            elif programs.is_safe_to_share(path):
                shares.readable.append(path)
            else:
                shares.notes.append(f"{path} would open too much, so it isn't shared; share just what the server needs")
    if not known:
        shares.notes += _for_a_stranger(settings, cwd, shares.readable)
    return shares


def _share_to_write(shares: Shares, settings: Settings, name: str, usual: str, cwd: Path) -> None:
    """It gets the file's folder, since a file is saved by renaming another over it."""
    if not settings[name]:
        shares.notes.append(f"its {name} wasn't set, so it starts with an empty {usual}; copy any old one there")
    path = Path(os.path.normpath(cwd / os.path.expanduser(settings[name] or usual)))
    settings[name] = str(path)
    if programs.is_too_wide(path.parent):
        shares.notes.append(
            f"it can't write {path}, as sharing {path.parent} would open too much; move it to a folder of its own"
        )
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    shares.writable.append(path.parent)
    if any(other != path for other in path.parent.iterdir()):
        shares.notes.append(f"to save {path.name} it may change all of {path.parent}; a folder of its own is safer")


def _for_a_stranger(settings: Settings, cwd: Path, readable: Sequence[Path]) -> Iterator[str]:
    """With no preset, nothing says which files it needs."""
    for word in (*settings.arguments, *(value for name, value in settings.env.items() if name not in ("PATH", "HOME"))):
        value = os.path.expanduser(word.partition("=")[2] if word.startswith("-") else word)
        if os.path.isabs(value) and not os.path.exists(value) and os.path.isdir(os.path.dirname(value).rstrip("/")):
            yield f"it can't create {value}; if it has to, name that folder under share_writable"
    if readable:
        yield f"it can read {', '.join(map(str, readable))} but not write there; if it has to, use share_writable"
    if not any(cwd.is_relative_to(path) for path in readable):
        fix = "if it works on a project's files, name that project under share or share_writable"
        yield f"it can't see the files of {cwd}; {fix}"


def portable(mcp: dict[str, Any], rules_folder: Path) -> dict[str, Any]:
    """With no path that is this user's alone: relative to the rules where it can be, or else to the home folder."""
    home = str(Path.home()).rstrip("/")

    def at_home(text: str, marker: str) -> str:
        flag, equals, value = text.partition("=") if text.startswith("-") else ("", "", text)
        is_there = home and f"{value}/".startswith(f"{home}/")
        return flag + equals + marker + value.removeprefix(home) if is_there else text

    def path(text: str) -> str:
        return os.path.relpath(text, rules_folder) if Path(text).is_relative_to(rules_folder) else at_home(text, "~")

    changed = dict(mcp)
    for key, value in mcp.items():
        if key in ("command", "unsafe_command"):
            changed[key] = [at_home(word, HOME_FOLDER) for word in value]
        elif key == "env":
            changed[key] = {name: at_home(text, HOME_FOLDER) for name, text in value.items()}
        elif key in ("share", "share_writable"):
            changed[key] = list(map(path, value))
        elif key == "mounts":
            changed[key] = [each | {"source": path(each["source"])} if "source" in each else each for each in value]
        elif key == "cwd":
            changed[key] = "" if path(value) == "." else path(value)
    return changed


def exposures(mcp: dict[str, Any], config: Path, own: Sequence[Path]) -> Iterator[str]:
    """What its shares put within its reach. `own` is where the rules and the state will be."""
    mounted = {Path(each["source"]): each.get("writable") for each in mcp.get("mounts", ()) if "source" in each}
    writable = [*map(Path, mcp.get("share_writable", ())), *filter(mounted.get, mounted)]
    for folder in dict.fromkeys([*writable, *map(Path, mcp.get("share", ())), *mounted]):
        if config.resolve().is_relative_to(folder.resolve()):
            power = (
                "read any key in it, and put in a server that avoids the gateway" if folder in writable else "read it"
            )
            yield f"{config} is in its share {folder}, so it can {power}; share less, or move the config"
        if os.path.isfile(folder / ".env"):
            yield f"it can read {folder / '.env'}; move any key out of there"
        holds_own = any(path.resolve().is_relative_to(folder.resolve()) for path in own)
        if holds_own and folder in mounted:
            yield f"it won't start while Sluicegate's files are in its mount {folder}; run init elsewhere"
        elif holds_own and folder in writable:
            yield f"it can't add files at the top of {folder} while Sluicegate's are in there; run init elsewhere"
