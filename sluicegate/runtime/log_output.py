"""Keeps secrets and terminal escapes out of what the process prints, whichever library prints it."""

import logging

from secrets_broker.scrubbing import Scrubber


class _Scrubbing(logging.Formatter):
    def __init__(self, inner: logging.Formatter, scrubber: Scrubber) -> None:
        super().__init__()
        self._inner = inner
        self._scrubber = scrubber

    def format(self, record: logging.LogRecord) -> str:
        text = self._scrubber.text(self._inner.format(record))
        return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def scrub_log_output(scrubber: Scrubber) -> None:
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Scrubbing(handler.formatter or logging.Formatter(), scrubber))
