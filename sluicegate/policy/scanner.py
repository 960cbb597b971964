"""Finds injection-shaped strings in text that is otherwise trusted."""

from collections.abc import Iterator

import re2

from sluicegate.policy.models.scanner import ScannerRules

_BUILT_IN = {"override": r"ignore\s+(all\s+)?(previous|prior|above)\s+instructions"}


def hits(rules: ScannerRules, text: bytes) -> Iterator[tuple[str, int]]:
    """The name of the pattern and the end of the match, for each one."""
    for name, pattern in (_BUILT_IN | rules.patterns).items():
        for match in re2.finditer(f"(?i){pattern}".encode(), text):
            yield name, match.end()
