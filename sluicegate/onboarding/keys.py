"""Finds the keys in a server's settings, by their names and their looks, and puts placeholders in their place."""

import os
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import Path

from sluicegate.onboarding import LeftOut

_KEY_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|credentials?|authorization|cookies?|signature)(?![a-z])"
    r"|(?<![a-z])(pat|pass|pwd|pw|auth|jwt|bearer|sig|dsn)(?![a-z])"
)
_ABOUT_A_KEY = re.compile(r"[_-](mode|type|method|user|username|email|ttl|timeout|limit)$|^--no-")
_SETTING = re.compile(r"true|false|yes|no|none|[01]?|(/|~/|\.\.?/)[\w./ -]*\.\w{1,5}|https?://[\w.:/-]*", re.I)
_PREFIX = re.compile(r"SG\.|xox[a-z]-|re_|gh[a-z]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|ntn_")
_SCHEME = re.compile(r"(?:(?:Bearer|Basic|Token) +)?", re.I)
_REFERENCE = re.compile(r"\$\{(env:|input:)?([^{}:]+)(?::-([^{}]*))?\}")
_PASSWORD_IN_URL = re.compile(r"(://[^/:@\s]*:)([^/\s]+)(?=@)")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]++)(["']? *[=:] *["']?(?:(?:Bearer|Basic|Token) +)?)(?!//)([^\s"'&;,{}]+)""", re.I
)
_WORD = re.compile(r"[\w+-][\w.+-]{11,}=*", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+][A-Za-z0-9+/]{23,}=*")
_RANDOM = re.compile(r"[A-Za-z0-9]{20,}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


@dataclass(frozen=True)
class Key:
    name: str
    """Of its secret in the rules."""
    label: str
    """The variable, flag or header that held it."""
    variable: str
    """Where `serve` will read it."""
    placeholder: str
    value: str | None = field(repr=False)
    """None if the config only refers to it, and it isn't in the environment."""


def unused(name: str, taken: Container[str], joint: str = "-") -> str:
    return next(each for n in count(1) if (each := name if n == 1 else f"{name}{joint}{n}") not in taken)


def names_a_key(label: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label).lower()
    return bool(_KEY_NAME.search(words)) and not _ABOUT_A_KEY.search(words)


def looks_like_a_key(word: str) -> bool:
    if _PREFIX.match(word) and len(word) >= 20:
        return True
    return any(not run.isdigit() and not run.isalpha() for run in _RANDOM.findall(word))


class Scrubber:
    """For one server. It fills in the host's ${...} references, but leaves a key where it is kept."""

    def __init__(self, server: str, workspace: Path, others: Sequence[Key]) -> None:
        self._server = server
        self._others = others
        self._built_in = {"workspaceFolder": str(workspace), "workspaceFolderBasename": workspace.name}
        self._built_in |= {"userHome": str(Path.home()), "pathSeparator": os.sep, "/": os.sep}
        self.keys: list[Key] = []

    def setting(self, label: str, text: str) -> str:
        """The value of a variable, a flag or a header."""
        if names_a_key(label) and not text.lstrip().startswith("{"):
            scheme = _SCHEME.match(text := text.strip())
            assert scheme
            rest = text[scheme.end() :]
            if (reference := _REFERENCE.fullmatch(rest)) and reference[2] not in self._built_in:
                return scheme[0] + self._referred(label, reference)
            if not _SETTING.fullmatch(rest := self.expanded(rest)):
                return scheme[0] + self._hidden(label, rest)
        return self._within(label, _REFERENCE.sub(lambda match: self._resolved(label, match), text))

    def arguments(self, words: Sequence[str]) -> Iterator[str]:
        for before, word in pairwise(["", *words]):
            flag, equals, value = word.partition("=")
            if equals and re.fullmatch(r"[\w-]+", flag):
                yield f"{flag}={self.setting(flag, value)}"
            else:
                follows_flag = before.startswith("-") and "=" not in before and not word.startswith("-")
                yield self.setting(before if follows_flag else "", word)

    def expanded(self, text: str) -> str:
        """For text that is never a key, such as a folder."""
        return _REFERENCE.sub(self._value, text)

    def key(self, label: str, text: str) -> Key:
        """The key in a setting that is known to hold one, whatever its name and its look. `text` is scrubbed."""
        return self.key_in(text) or self._key_for(self._hidden(label, text))

    def key_in(self, text: str) -> Key | None:
        return next((key for key in self.keys if key.placeholder in text), None)

    def _key_for(self, placeholder: str) -> Key:
        return next(key for key in self.keys if key.placeholder == placeholder)

    def missing(self, variable: str) -> Key:
        """A key that the config doesn't give, and that `serve` will need."""
        free = unused(variable, {key.variable for key in (*self._others, *self.keys)}, "_")
        return self._key_for(self._add(variable, free, None))

    def widen(self, key: Key, text: str) -> None:
        """Makes the whole of `text` the key, for a header such as Basic KEY that the gateway sends as it is."""
        value = key.value and text.replace(key.placeholder, key.value)
        whole = replace(key, label=f"{key.label}, the whole header", variable=f"{key.variable}_HEADER", value=value)
        self.keys[self.keys.index(key)] = whole

    def _value(self, reference: re.Match[str]) -> str:
        kind, name, default = reference.groups()
        value = self._built_in.get(name) or os.environ.get(_variable(name) if kind == "input:" else name, default)
        if value is None:
            raise LeftOut(f"it needs {reference[0]}; set the variable {_variable(name)}, and run init again")
        return value

    def _resolved(self, label: str, reference: re.Match[str]) -> str:
        return self._referred(label or reference[2], reference) if names_a_key(reference[2]) else self._value(reference)

    def _within(self, label: str, text: str) -> str:
        def password(match: re.Match[str]) -> str:
            return match[1] + self._hidden(f"{label} password".strip(), match[2])

        def assigned(match: re.Match[str]) -> str:
            if names_a_key(match[1]) and not _SETTING.fullmatch(match[3]) and not self._is_placeholder(match[3]):
                return match[1] + match[2] + self._hidden(match[1], match[3])
            return match[1] + match[2] + (_ASSIGNMENT.sub(assigned, match[3]) if len(match[3]) < 1000 else match[3])

        def word(match: re.Match[str]) -> str:
            return self._hidden(label or "key", match[0]) if looks_like_a_key(match[0]) else match[0]

        if os.path.isabs(text) and os.path.exists(os.path.dirname(text)):
            return text
        if _BASE64.fullmatch(text) and looks_like_a_key(text.replace("/", "").replace("+", "")):
            return self._hidden(label or "key", text)
        return _WORD.sub(word, _ASSIGNMENT.sub(assigned, _PASSWORD_IN_URL.sub(password, text)))

    def _is_placeholder(self, text: str) -> bool:
        return any(text.startswith(key.placeholder) for key in self.keys)

    def _hidden(self, label: str, value: str) -> str:
        if self._is_placeholder(value):
            return value
        if known := next((key for key in self.keys if key.value == value), None):
            return known.placeholder
        variable = label if re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", label) else f"{self._server}_{label}"
        taken = {key.variable for key in (*self._others, *self.keys) if key.value != value}
        return self._add(label, unused(_variable(variable), taken, "_"), value)

    def _referred(self, label: str, reference: re.Match[str]) -> str:
        kind, name, default = reference.groups()
        variable = _variable(name) if kind == "input:" else name
        if known := next((key for key in self.keys if key.variable == variable), None):
            return known.placeholder
        return self._add(label, variable, os.environ.get(variable, default))

    def _add(self, label: str, variable: str, value: str | None) -> str:
        name = unused(self._server, {key.name for key in (*self._others, *self.keys)})
        # Some SDKs look at how a key starts before they use it.
        prefix = _PREFIX.match(value or "")
        self.keys.append(Key(name, label, variable, f"{prefix[0] if prefix else ''}{name}-placeholder", value))
        return self.keys[-1].placeholder


def _variable(text: str) -> str:
    return re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", text.upper())
