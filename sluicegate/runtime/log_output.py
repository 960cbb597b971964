"""Keeps secrets, tokens and terminal escapes out of what the process prints, whichever library prints it."""

import logging
from collections.abc import Callable

from session_tagging.tokens import without_tokens
from sluicegate.display import visible


class _Scrubbing(logging.Formatter):
    def __init__(self, inner: logging.Formatter, masked: Callable[[str], str]) -> None:
        super().__init__()
        self._inner = inner
        self._masked = masked

    def format(self, record: logging.LogRecord) -> str:
        return visible(without_tokens(self._masked(self._inner.format(record))), keep="\n")


def scrub_log_output(masked: Callable[[str], str]) -> None:
    for handler in logging.getLogger().handlers:
        handler.setFormatter(_Scrubbing(handler.formatter or logging.Formatter(), masked))
