"""Keeps secrets and terminal escapes out of what the process prints, whichever library prints it."""

import logging

from secrets_broker.scrubbing import Scrubber
from sluicegate.display import visible


class _Scrubbing(logging.Formatter):
    def __init__(self, inner: logging.Formatter, scrubber: Scrubber) -> None:
        super().__init__()
        self._inner = inner
        self._scrubber = scrubber

    def format(self, record: logging.LogRecord) -> str:
        return visible(self._scrubber.text(self._inner.format(record)), keep="\n")


def scrub_log_output(scrubber: Scrubber) -> None:
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Scrubbing(handler.formatter or logging.Formatter(), scrubber))
