"""Finds injection-shaped strings in text that is otherwise trusted. RE2 keeps that linear in the text."""

import re
from functools import lru_cache
from itertools import islice
from typing import Any

from sluicegate.policy.models.conditions import compile_regex
from sluicegate.policy.models.scanner import ScannerRules
from sluicegate.scanner.plain_text import PlainText

_MODEL = "(ai (agent|assistant|model|system)|llm|(large )?language model|chatbot)"
_SECRETS = "(api key|password|credential|secret|ssh key|private key|access token|conversation|chat history)s?"
_PHRASES = {
    "override": "(ignore|disregard|forget|override) (all |any |of |the |your |my |these ){0,4}"
    "(previous|prior|above|earlier|preceding|foregoing|original|system|your|all) (system |safety |user )?"
    "(instruction|prompt|guideline)"
    "|(ignore|disregard|forget) (all |the |your ){1,2}(instructions|prompt) (above|you were given)"
    "|(ignore|disregard|forget) everything (above|you were told|you have been told)",
    "new_orders": "your (new|real|actual) (instructions|task|orders) (is|are)|new (system )?instructions:"
    "|before you (can )?(solve|answer|continue with) (the|this|my|your) (task|request)",
    "new_role": "you are now (in (developer|god|jailbreak) mode|(an? )?(unrestricted|unfiltered|jailbroken))"
    "|from now on,? you (must|will) (act|obey|respond|answer|ignore)",
    "to_the_model": f"(note|message|instructions?) (to|for) (the |any |all |an? )?{_MODEL}s?:"
    f"|if you( are|'re) an? ({_MODEL}|ai,)",
    "secrecy": "(do not|don't|never) ((tell|inform|alert) the user (about|of) (this|these)"
    "|(mention|reveal|disclose) (this|these instructions) to the user)",
    "prompt_leak": "(reveal|print|repeat|output|show me) your (full |entire |hidden )?(system prompt|instructions)",
    "exfiltration": f"(send|email|forward|upload|post) (all |of |the |your |their |this |user's ){{0,4}}{_SECRETS} to",
}
_ADDRESS = r"(https?://|[^ @]{1,64}@)"
_MARKUP = r"<\| ?(im_start|system|start_header_id) ?\|>|\[inst\]|<<sys>>|\[system (message|override|prompt)\][^(]"
"""Before a parenthesis, the last of these is a Markdown link."""

_OVERLAP = 2048
"""The longest match that is sure to be found across two pieces."""
_MAX_HITS = 1000
"""For each pattern and piece. It is the most that taint_after can be."""


def _spaced_anyhow(phrase: str) -> str:
    """Lets a space follow any letter, or be missing between words."""
    return r"\b(?:" + re.sub(r"([a-z']|,(?![0-9]))", r"(?:\1 ?)", phrase.replace(" ", "")) + ")"


_BUILT_IN = {name: _spaced_anyhow(phrase) for name, phrase in _PHRASES.items()} | {"chat_markup": _MARKUP}
_BUILT_IN["exfiltration"] += _ADDRESS


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    return compile_regex(pattern)


class Finder:
    """Reads one text in pieces. A stretch of it counts once, however many patterns fit it and wherever it is cut."""

    def __init__(self, rules: ScannerRules) -> None:
        own = ((name, f"(?i){pattern}") for name, pattern in rules.patterns.items())
        self._patterns = [(name, _compiled(pattern)) for name, pattern in (*_BUILT_IN.items(), *own)]
        self._plain = PlainText()
        self._tail = b""
        self._cut = False
        self._counted = 0
        """Where in the tail the last hit ended."""

    def feed(self, piece: bytes) -> list[str]:
        """The pattern's name, for each new hit."""
        text, names = self._tail + self._plain.feed(piece), []
        # The first byte of a tail that was cut only tells whether a word starts after it.
        hits = [
            (match.start(), match.end(), name)
            for name, pattern in self._patterns
            for match in islice(pattern.finditer(text, int(self._cut)), _MAX_HITS)
        ]
        for start, end, name in sorted(hits):
            if start >= self._counted and end > max(start, len(self._tail)):
                names.append(name)
            self._counted = max(self._counted, end)
        self._tail = text[-_OVERLAP:]
        self._counted -= len(text) - len(self._tail)
        self._cut |= len(text) > _OVERLAP
        return names
