"""Takes a batch apart into its messages, and shows what they have in common once."""

from collections import Counter
from dataclasses import replace

from sluicegate.preview.field_names import ASIDES, LABELS, folded, steps_of
from sluicegate.preview.rows import Row

_WORTH_A_REFERENCE = 200
"""Characters from which a text that an earlier message has too isn't repeated."""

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
    if len(numbered) < 2:
        return rows, []
    messages = [[(_field(row, len(start)), row) for row in message] for message in numbered.values()]
    shared = _shared(messages)
    common += [_for_all(row, len(start)) for field, row in messages[0] if field in shared]
    return common, _without_repeats([[row for field, row in message if field not in shared] for message in messages])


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


def _for_all(row: Row, depth: int) -> Row:
    number = steps_of(row.steps)[depth]
    return replace(row, path=row.path.replace(*((f"[{number}]", "[*]") if "[" in row.path else (number, "*")), 1))


def _without_repeats(messages: list[list[Row]]) -> list[list[Row]]:
    first: dict[str, int] = {}

    def once(row: Row, number: int) -> Row:
        if len(row.text) < _WORTH_A_REFERENCE or row.place in ("head", "encoded"):
            return row
        earlier = first.setdefault(row.text, number)
        return row if earlier == number else replace(row, text="", is_html=False, same_as=earlier)

    return [[once(row, number) for row in message] for number, message in enumerate(messages, 1)]
