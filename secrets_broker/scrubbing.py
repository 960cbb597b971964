"""Masks secrets in whatever comes back, in one pass however many secrets there are."""

import builtins
from collections import deque
from collections.abc import Hashable, Iterable
from itertools import chain

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from secrets_broker.spellings import spellings

MASK = b"*"
_ANCHOR = 8
"""The automaton holds this much of each spelling, which keeps it small when secrets are long."""
_KEPT_PER_OWNER = 64
_MOST_RECENT = 32
_WORD = frozenset(range(0x21, 0x7F)) - frozenset(b"\"'<>{},")

type _Span = tuple[int, int]


class _Index:
    """A fixed set of secrets."""

    def __init__(self, values: Iterable[str]) -> None:
        self._spellings = {spelling for value in values for spelling in spellings(value)}
        self._lengths: dict[bytes, set[int]] = {}
        for spelling in self._spellings:
            self._lengths.setdefault(spelling[:_ANCHOR], set()).add(len(spelling))
        self._anchor_sizes = set(map(len, self._lengths))
        self._automaton = BytesAhoCorasick(self._lengths, MatchKind.LeftmostFirst, Implementation.DFA)
        self._longest = max(map(len, self._spellings))
        self._heads = {anchor[:size] for anchor in self._lengths for size in (1, 2)}
        self._alphabet = bytes(_WORD.union(b"".join(self._spellings)))

    def spans(self, data: bytes) -> list[_Span]:
        # The fast search reports no overlaps, so every start inside each of its finds is tried here.
        return [
            (start, start + length)
            for _, first, end in self._automaton.find_matches_as_indexes(data)
            for start in range(first, end)
            for size in self._anchor_sizes
            for length in self._lengths.get(data[start : start + size], ())
            if start + length <= len(data) and data[start : start + length] in self._spellings
        ]

    def unfinished_from(self, data: bytes) -> int:
        """Where a secret that the next chunk would complete could start.

        Only two characters are compared. If the whole tail were, anyone who can stream a response to a server could
        read a secret off, a character at a time, by watching which guesses are held back.
        """
        tail = data[-self._longest :]
        for position in range(len(data) - len(tail) + len(tail.rstrip(self._alphabet)), len(data)):
            if data[position : position + 2] in self._heads:
                return position
        return len(data)


class Scrubber:
    """Knows every secret value, and replaces each with as many asterisks, so that lengths stay right."""

    def __init__(self) -> None:
        self._settled: set[str] = set()
        self._passing: dict[Hashable, deque[str]] = {}
        self._recent: list[str] = []
        # The latest values have an index of their own, so that a new token rarely rebuilds the large one.
        self._indexes: dict[str, _Index] = {}

    @property
    def empty(self) -> bool:
        return not self._indexes

    def settle(self, values: Iterable[str]) -> None:
        """Learns values for good."""
        if new := set(values) - self._settled:
            self._settled |= new
            self._indexes = {**self._indexes, "settled": _Index(self._settled)}

    def learn(self, owner: Hashable, value: str) -> None:
        """Learns the latest value of something that rotates. Its many predecessors stay known too."""
        if value in self._settled:
            return
        values = self._passing.setdefault(owner, deque(maxlen=_KEPT_PER_OWNER))
        if value in values:
            return
        values.append(value)
        indexes = dict(self._indexes)  # Log filters on other threads may be reading the old one.
        if len(self._recent) == _MOST_RECENT:
            indexes["older"] = _Index(chain.from_iterable(self._passing.values()))
            self._recent.clear()
        self._recent.append(value)
        self._indexes = {**indexes, "recent": _Index(self._recent)}

    def spans(self, data: builtins.bytes) -> list[_Span]:
        return [span for index in self._indexes.values() for span in index.spans(data)]

    def unfinished_from(self, data: builtins.bytes) -> int:
        return min((index.unfinished_from(data) for index in self._indexes.values()), default=len(data))

    def bytes(self, data: builtins.bytes) -> builtins.bytes:
        """The data with its secrets masked. It is the same object when it holds none."""
        return _masked(data, self.spans(data))

    def text(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        clean = self.bytes(data)
        return text if clean is data else clean.decode(errors="surrogatepass")

    def stream(self) -> "ScrubStream":
        return ScrubStream(self)


class ScrubStream:
    """Scrubs a body that comes in chunks. A chunk that ends a line is never held back."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._held = b""
        self._held_spans: list[_Span] = []
        self.found = False
        """Whether anything has been masked so far."""

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        spans = self._scrubber.spans(data) + self._held_spans
        cut = self._scrubber.unfinished_from(data)
        self.found = self.found or bool(spans)
        # What is held stays unmasked, since one secret may start inside another.
        self._held = data[cut:]
        self._held_spans = list({(max(start - cut, 0), end - cut) for start, end in spans if end > cut})
        return _masked(data, spans)[:cut]

    def flush(self) -> bytes:
        rest = _masked(self._held, self._held_spans)
        self._held, self._held_spans = b"", []
        return rest


def _masked(data: bytes, spans: list[_Span]) -> bytes:
    if not spans:
        return data
    masked = bytearray(data)
    for start, end in spans:
        masked[start:end] = MASK * (end - start)
    return bytes(masked)
