"""The bytes that have arrived on a wire, and that nobody has taken yet."""

import re

_BLANK_LINE = re.compile(rb"\n\r?\n")


class ReceiveBuffer(bytearray):
    """Take bytes only through these methods. They have the names that h11's reader of chunks calls.

    A search goes on where the last one ended, so a peer that sends a byte at a time costs no more for it.
    """

    _no_line_before = _no_blank_line_before = 0

    def take(self, count: int) -> bytes:
        taken = bytes(self[:count])
        del self[:count]
        self._no_line_before = self._no_blank_line_before = 0
        return taken

    def maybe_extract_at_most(self, count: int) -> bytes | None:
        return self.take(count) or None

    def maybe_extract_next_line(self) -> bytes | None:
        if (end := self.find(b"\r\n", self._no_line_before)) >= 0:
            return self.take(end + 2)
        self._no_line_before = max(0, len(self) - 1)
        return None

    def maybe_extract_lines(self) -> list[bytes] | None:
        """Those before the first blank line, without their ends."""
        if self.startswith((b"\n", b"\r\n")):
            self.take(self.index(b"\n") + 1)
            return []
        if blank := _BLANK_LINE.search(self, self._no_blank_line_before):
            return self.take(blank.end()).replace(b"\r\n", b"\n").split(b"\n")[:-2]
        self._no_blank_line_before = max(0, len(self) - 2)
        return None
