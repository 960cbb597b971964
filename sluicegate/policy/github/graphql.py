"""Reads a GitHub GraphQL document: whether it writes, and which repositories it can reach."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    GraphQLError,
    InlineFragmentNode,
    OperationDefinitionNode,
    OperationType,
    SelectionSetNode,
    parse,
    value_from_ast_untyped,
)

from sluicegate.reasons import Reason, Refused

MAX_TOKENS = 10_000
MAX_CHARACTERS = 1_000_000

# The graph is connected: an issue leads to its author, and the author to every repository that the token can see.
# So a query stays inside its repository only if each field that has a selection is one of these.
_PAGING = frozenset({"nodes", "edges", "node", "pageInfo"})
_PEOPLE = frozenset({"author", "editor", "mergedBy", "assignees", "participants", "owner", "committer"})
_INSIDE = frozenset(
    {
        *("issue", "issues", "pullRequest", "pullRequests", "issueOrPullRequest", "discussion", "discussions"),
        *("comments", "replies", "reviews", "reviewThreads", "labels", "label", "milestone", "milestones", "files"),
        *("commits", "commit", "object", "entries", "ref", "refs", "defaultBranchRef", "target", "history", "tree"),
        *("category", "reactionGroups", "languages", "primaryLanguage", "licenseInfo"),
        *("blame", "ranges", "discussionCategories", "issueFields", "issueFieldValues", "field", "options"),
    }
)


@dataclass(frozen=True)
class Operation:
    mutations: tuple[str, ...]
    """The top-level fields of every operation that isn't a query, whichever one operationName picks."""
    repositories: frozenset[str]
    """Empty unless it is a query that can't leave the repositories which it names."""
    fields: frozenset[str]
    """The name of every field that it selects, apart from the mutations."""


def read_operation(text: str, variables: Any) -> Operation:
    try:
        if len(text) > MAX_CHARACTERS:
            raise GraphQLError("too long")
        return _Reader(parse(text, no_location=True, max_tokens=MAX_TOKENS), variables).operation()
    except (GraphQLError, RecursionError):
        message = f"The GraphQL document can't be read, or is past {MAX_TOKENS:,} tokens or 1 MB."
        raise Refused(
            Reason.MALFORMED_BODY, message, "Send a valid, smaller one, with long text in variables."
        ) from None


def _names(selections: SelectionSetNode | None) -> Iterator[str]:
    for each in selections.selections if selections else ():
        if isinstance(each, FieldNode):
            yield each.name.value
        if isinstance(each, FieldNode | InlineFragmentNode):
            yield from _names(each.selection_set)


class _Reader:
    def __init__(self, document: DocumentNode, variables: Any) -> None:
        definitions = document.definitions
        self._operations = [each for each in definitions if isinstance(each, OperationDefinitionNode)]
        self._fragments = {each.name.value: each for each in definitions if isinstance(each, FragmentDefinitionNode)}
        self._variables = variables if isinstance(variables, dict) else {}
        self._checked: set[tuple[int, bool]] = set()
        if not self._operations or len(self._operations) + len(self._fragments) != len(definitions):
            raise GraphQLError("no operation, a fragment defined twice, or a schema definition")

    def operation(self) -> Operation:
        writes = [each for each in self._operations if each.operation is not OperationType.QUERY]
        selected = frozenset(
            name for each in (*self._operations, *self._fragments.values()) for name in _names(each.selection_set)
        )
        if writes:
            names = [field.name.value for each in writes for field in self._fields(each.selection_set, set())]
            return Operation(tuple(names or ["none"]), frozenset(), selected.difference(names))
        roots = [field for each in self._operations for field in self._fields(each.selection_set, set())]
        named = {self._repository(field) for field in roots if field.name.value not in ("rateLimit", "__typename")}
        return Operation((), frozenset() if "" in named else frozenset(named), selected)

    def _repository(self, field: FieldNode) -> str:
        """OWNER/NAME, or nothing if the field could reach more than that."""
        pairs = [
            (each.name.value, value_from_ast_untyped(each.value, self._variables)) for each in field.arguments or ()
        ]
        given = dict(pairs)
        owner, name = given.get("owner"), given.get("name")
        plain = len(given) == len(pairs) and isinstance(owner, str) and isinstance(name, str)
        return f"{owner}/{name}" if field.name.value == "repository" and plain and self._stays(field, False) else ""

    def _stays(self, field: FieldNode, at_person: bool) -> bool:
        if field.selection_set is None or (id(field), at_person) in self._checked:
            return True
        self._checked.add((id(field), at_person))
        onward = _PAGING | {"user"} if at_person else _PAGING | _PEOPLE | _INSIDE
        return all(
            inner.selection_set is None
            or (inner.name.value in onward and self._stays(inner, at_person or inner.name.value in _PEOPLE))
            for inner in self._fields(field.selection_set, set())
        )

    def _fields(self, selections: SelectionSetNode, spread: set[str]) -> Iterator[FieldNode]:
        for each in selections.selections:
            if isinstance(each, FieldNode):
                yield each
            elif isinstance(each, InlineFragmentNode):
                yield from self._fields(each.selection_set, spread)
            elif isinstance(each, FragmentSpreadNode) and each.name.value not in spread:
                if each.name.value not in self._fragments:
                    raise GraphQLError("unknown fragment")
                spread.add(each.name.value)
                yield from self._fields(self._fragments[each.name.value].selection_set, spread)
