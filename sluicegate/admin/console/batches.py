"""Takes a batch apart into its messages, and shows what they have in common once."""

from collections import Counter
from dataclasses import replace

from sluicegate.display import path_name
from sluicegate.preview.field_names import ASIDES, LABELS, folded, steps_of
from sluicegate.preview.rows import Row

_MANY = 10
"""Messages past which only the first is laid out in full."""
_BRIEF = 120
"""Characters that fit in a line. A longer text that an earlier message has too isn't repeated."""

type _Field = tuple[tuple[str, ...], str, bool, str]


def split(rows: list[Row]) -> tuple[list[Row], list[list[Row]]]:
    """The rows that count for every message, and each message's own. With one message, all are of the first kind."""
    start = next((found for row in rows if (found := _list_of_messages(row)) is not None), None)
    if start is None:
        return rows, []
    common: list[Row] = []
    numbered: dict[str, list[Row]] = {}
    for row in rows:
        steps = steps_of(row.steps)
        inside = steps[: len(start)] == start and len(steps) > len(start) and steps[len(start)].isdigit()
        (numbered.setdefault(steps[len(start)], []) if inside else common).append(row)
    # The page numbers the messages itself, so an odd numbering in a form is left as it is.
    usual = ({str(number) for number in range(first, first + len(numbered))} for first in (0, 1))
    if len(numbered) < 2 or set(numbered) not in usual:
        return rows, []
    messages = [[(_field(row, len(start)), row) for row in message] for message in numbered.values()]
    shared = _shared(messages)
    common += [_under(row, [*start, "*", *field[0]]) for field, row in messages[0] if field in shared]
    own = _without_repeats([[row for field, row in message if field not in shared] for message in messages])
    if len(own) > _MANY:
        own[1:] = [[_in_brief(row, len(start)) for row in message] for message in own[1:]]
    return common, own


def _list_of_messages(row: Row) -> list[str] | None:
    """The path of the list whose items have recipients of their own, if this row is such a recipient."""
    if row.place == "head" and row.label in ("To", "Cc", "Bcc"):
        steps = steps_of(row.steps)
        for end, step in enumerate(steps):
            if folded(step) in LABELS or folded(step) in ASIDES or folded(step) == "headers":
                break
            if step.isdigit():
                return steps[:end]
    return None


def _field(row: Row, depth: int) -> _Field:
    return tuple(steps_of(row.steps)[depth + 1 :]), row.text, row.literal, row.place


def _shared(messages: list[list[tuple[_Field, Row]]]) -> set[_Field]:
    """Recipients stay with their message. So does every field of the files, unless all have the same files."""
    counts = Counter(field for message in messages for field in {field for field, _ in message})
    files = [field for field in counts if field[3] in ("file", "contents")]
    kept = set(files) if any(counts[field] < len(messages) for field in files) else set()
    kept |= {field for field, row in messages[0] if row.place == "head" and row.label in ("To", "Cc", "Bcc")}
    return {field for field, count in counts.items() if count == len(messages)} - kept


def _under(row: Row, steps: list[str]) -> Row:
    """With another path. The name of a mail's header stays after it."""
    path = "".join(f"[{step}]" if step.isdigit() or step == "*" else f".{step}" for step in steps).removeprefix(".")
    return replace(row, path=path + row.path.removeprefix(path_name(row.steps)))


def _in_brief(row: Row, depth: int) -> Row:
    """The short fields of a message share one line."""
    fits = len(row.text) <= _BRIEF and "\n" not in row.text and not (row.is_html or row.decoded)
    brief = fits and row.place in ("head", "text", "file", "other")
    return replace(_under(row, steps_of(row.steps)[depth + 1 :]), place="brief") if brief else row


def _without_repeats(messages: list[list[Row]]) -> list[list[Row]]:
    first: dict[str, int] = {}

    def once(row: Row, number: int) -> Row:
        if len(row.text) <= _BRIEF or row.place in ("head", "encoded"):
            return row
        earlier = first.setdefault(row.text, number)
        return row if earlier == number else replace(row, text="", is_html=False, same_as=earlier)

    return [[once(row, number) for row in message] for number, message in enumerate(messages, 1)]
