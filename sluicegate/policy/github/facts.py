"""Facts about a GitHub request or tool call that no one path or argument tells. Rules name them as `github.FACT`."""

from typing import TYPE_CHECKING, Any

from sluicegate.payloads.strict_json import fold
from sluicegate.policy.arguments import Arguments
from sluicegate.reasons import Reason, Refused

if TYPE_CHECKING:
    from sluicegate.policy.github.graphql import Operation

FACTS = ("public", "trusted", "operation", "mutations", "fields")


def fact(name: str, arguments: Arguments) -> list[Any]:
    if name == "fields":
        return sorted(_graphql(arguments).fields)
    if name in ("operation", "mutations"):
        operation = _graphql(arguments)
        return list(operation.mutations) if name == "mutations" else ["mutation" if operation.mutations else "query"]
    repos, named = arguments.repos, _repositories(arguments)
    listed = repos.public_repos if name == "public" else repos.trusted_repos - repos.public_repos
    return [bool(named) and named <= listed]


def _repositories(arguments: Arguments) -> set[str]:
    """Those that it reads or writes. Empty if that can't be told."""
    if arguments.request is None:
        owner, repo = arguments.body.get("owner"), arguments.body.get("repo")
        # Some of the server's tools take Repo in preference to repo.
        plain = sum(fold(key) in ("owner", "repo") for key in arguments.body) == 2
        named = {f"{owner}/{repo}"} if plain and isinstance(owner, str) and isinstance(repo, str) else set()
    elif ids := arguments.path_values("repository"):
        named = {each if each.isdecimal() else "" for each in ids}
    elif owners := arguments.path_values("owner"):
        named = {f"{owner}/{repo}" for owner in owners for repo in arguments.path_values("repo")}
    else:
        named = set(_graphql(arguments).repositories)
    return {each.lower() if each.isascii() else each for each in named}


def _graphql(arguments: Arguments) -> "Operation":
    from sluicegate.policy.github.graphql import read_operation  # graphql-core is slow to import

    body = arguments.body
    if arguments.query or not isinstance(body, dict) or not isinstance(body.get("query"), str):
        message = "This isn't one GraphQL request."
        raise Refused(Reason.MALFORMED_BODY, message, "Send one JSON object with a query, and nothing in the URL.")
    if arguments.graphql is None:
        arguments.graphql = read_operation(body["query"], body.get("variables"))
    return arguments.graphql
