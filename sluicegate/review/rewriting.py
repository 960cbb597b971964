"""Writes rule files out again as one, with their comments and with additions that are marked."""

import io
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import RoundTripConstructor

from sluicegate.review.suggestions import Addition


class _Constructor(RoundTripConstructor):
    def number(self, node: Any) -> Any:
        """A phone number isn't an integer."""
        return node.value if node.value.startswith("+") else self.construct_yaml_int(node)


_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.number)


def with_additions(files: Iterable[bytes], additions: Counter[Addition]) -> str:
    yaml = YAML()
    yaml.Constructor = _Constructor
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    whole, *others = (yaml.load(content) for content in files)
    for other in others:
        for key, value in other.items():
            known = whole.setdefault(key, value)
            if known is not value and isinstance(known, dict | list):
                known.update(value) if isinstance(known, dict) else known.extend(value)
    for addition, count in additions.items():
        _add(whole, addition, f"suggested: refused {count} time{'s' * (count != 1)}" if count else "to review")
    text = io.StringIO()
    yaml.dump(whole, text)
    return text.getvalue()


def _add(whole: CommentedMap, addition: Addition, comment: str) -> None:
    container: Any = whole
    for depth, step in enumerate(addition.place, 1):
        is_list = depth == len(addition.place) and addition.key is None
        inner = container.get(step)
        if inner is None:
            inner = CommentedSeq() if is_list else CommentedMap()
        elif inner.anchor.value or step not in dict(container.non_merged_items()):
            # It is shared through an alias, and the addition is for this place alone.
            inner = deepcopy(inner)
            inner.yaml_set_anchor(None)
        container[step] = container = inner
        container.fa.set_block_style()
    value = _commented(addition.value)
    if addition.key is None:
        container.append(value)
    else:
        container[addition.key] = value
    if isinstance(value, CommentedMap) and (addition.key is None or addition.place[-1] == "tools"):
        value.fa.set_flow_style()
    container.yaml_add_eol_comment(comment, len(container) - 1 if addition.key is None else addition.key, column=0)


def _commented(value: Any) -> Any:
    if isinstance(value, dict):
        return CommentedMap({key: _commented(item) for key, item in value.items()})
    if isinstance(value, list):
        items = CommentedSeq(value)
        items.fa.set_flow_style()
        return items
    return value
