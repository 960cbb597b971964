"""Finds and masks secrets, in one pass however many secrets there are."""

import builtins
import re
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import chain

from ahocorasick_rs import BytesAhoCorasick, Implementation

from secrets_broker.needles import WORD, Needle
from secrets_broker.pacing import Work, finished
from secrets_broker.unescaping import Span

_MASKED = bytes(byte if byte in b"\r\n" else ord("*") for byte in range(256))
_KEPT_PER_OWNER = 64
_MOST_RECENT = 32
_MOST_FOR_DFA = 20_000
_WINDOW = 8 * 1024
"""Data is searched a window at a time. Where a secret's anchors are common words, each window takes milliseconds."""
_LAST_WORD = rb"(?:[%s]++|[ \t]{0,16}(?:(?:\n\r?|\r)(?==|[\w+/-]{16})|(?<= )(?=n\\)))*+"
"""Matches reversed text. A word goes on past a line's end where that could be wrapped base64 or quoted-printable."""


class _Index:
    """A fixed set of secrets."""

    def __init__(self, values: Iterable[str]) -> None:
        needles = [Needle(value) for value in values]
        owners: dict[bytes, list[Needle]] = {}
        for needle in needles:
            for anchor in (*needle.anchors(), *needle.pieces):
                owners.setdefault(anchor, []).append(needle)
        self._anchors = list(owners.items())
        self._pieces = {piece for needle in needles for piece in needle.pieces}
        kind = Implementation.DFA if len(owners) <= _MOST_FOR_DFA else Implementation.ContiguousNFA
        self._automaton = BytesAhoCorasick(owners, implementation=kind)
        self._longest_anchor = max(map(len, owners))
        self._reach = max(needle.reach for needle in needles)
        alphabet = {0, *WORD}.union(*(needle.value for needle in needles))
        self._last_word = re.compile(_LAST_WORD % re.escape(bytes(alphabet)))

    def has_anchor(self, data: bytes) -> bool:
        return bool(self._automaton.find_matches_as_indexes(data))

    def finds(self, data: bytes, *, exposed: bool = False) -> Iterator[Collection[Span]]:
        """The spans to mask, a short step at a time. With `exposed`, only whole secrets that are distinctive."""
        for offset in range(0, len(data), _WINDOW):
            pieces: list[Span] = []
            around: dict[Needle, list[list[int]]] = {}
            window = data[offset : offset + _WINDOW + self._longest_anchor]
            for number, start, end in self._automaton.find_matches_as_indexes(window, overlapping=True):
                anchor, needles = self._anchors[number]
                if anchor in self._pieces and not exposed:
                    pieces.append((offset + start, offset + end))
                for needle in (each for each in needles if each.distinctive) if exposed else needles:
                    stretches, first = around.setdefault(needle, []), max(0, offset + end - needle.reach)
                    if not stretches or stretches[-1][1] < first:
                        stretches.append([first, 0])
                    stretches[-1][1] = offset + end + needle.reach
            yield pieces
            for needle, stretches in around.items():
                for first, last in stretches:
                    for spans in needle.spans(data[first:last]):
                        yield [(first + start, first + end) for start, end in spans]

    def unfinished_from(self, data: bytes) -> int:
        """Where a secret that the next chunk would complete could start: at the last word, whatever it says.

        If the word were compared with the secrets, anyone who can stream a response to a server could read one off, a
        character at a time, by watching which guesses are held back.
        """
        word = self._last_word.match(data[: -self._reach - 1 : -1])
        return len(data) - (word.end() if word else 0)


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

    def finds(self, data: builtins.bytes, *, exposed: bool = False) -> Iterator[Collection[Span]]:
        for index in self._indexes.values():
            yield from index.finds(data, exposed=exposed)

    def is_plainly_clean(self, data: builtins.bytes) -> bool:
        """It is short, and has none of the anchors from which every search starts. That is the common case."""
        return len(data) <= _WINDOW and not any(index.has_anchor(data) for index in self._indexes.values())

    def exposes(self, data: builtins.bytes) -> bool:
        """Whether it holds the whole of a secret that can't be there by chance."""
        return not self.is_plainly_clean(data) and any(self.finds(data, exposed=True))

    def unfinished_from(self, data: builtins.bytes) -> int:
        return min((index.unfinished_from(data) for index in self._indexes.values()), default=len(data))

    def bytes(self, data: builtins.bytes) -> builtins.bytes:
        """The data with its secrets masked. It is the same object when it holds none."""
        return finished(self.masking(data))

    def text(self, text: str) -> str:
        return finished(self.masking_text(text))

    def masking(self, data: builtins.bytes) -> Work[builtins.bytes]:
        return _masking(data, self.finds(data))

    def masking_text(self, text: str) -> Work[str]:
        data = text.encode(errors="surrogatepass")
        clean = yield from self.masking(data)
        return text if clean is data else clean.decode(errors="surrogatepass")

    def stream(self) -> "ScrubStream":
        return ScrubStream(self)


class ScrubStream:
    """Scrubs a body that comes in chunks. Its last word waits for the next chunk."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._held = b""
        self._held_spans: set[Span] = set()
        self.found = False
        """Whether anything has been masked so far."""

    def feed(self, chunk: bytes) -> bytes:
        return finished(self.feeding(chunk))

    def feeding(self, chunk: bytes) -> Work[bytes]:
        data = self._held + chunk
        cut = self._scrubber.unfinished_from(data)
        held_spans: set[Span] = set()

        def finds() -> Iterator[Collection[Span]]:
            for spans in chain([self._held_spans], self._scrubber.finds(data)):
                held_spans.update((max(start - cut, 0), end - cut) for start, end in spans if end > cut)
                yield spans

        clean = yield from _masking(data, finds())
        self.found = self.found or clean is not data
        # What is held stays unmasked, since one secret may start inside another.
        self._held, self._held_spans = data[cut:], held_spans
        return clean[:cut]

    def flush(self) -> bytes:
        rest = finished(_masking(self._held, [self._held_spans]))
        self._held, self._held_spans = b"", set()
        return rest


def _masking(data: bytes, finds: Iterable[Collection[Span]]) -> Work[bytes]:
    masked = None
    for spans in finds:
        for start, end in spans:
            masked = masked or bytearray(data)
            masked[start:end] = data[start:end].translate(_MASKED)
        yield
    return data if masked is None else bytes(masked)
