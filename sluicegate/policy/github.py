"""Facts about a GitHub request or tool call that can't be told from one path or argument."""

from typing import Any

from sluicegate.policy.arguments import Arguments

FACTS = ("public",)


def fact(name: str, arguments: Arguments) -> list[Any]:
    """`public`: whether the repository that is named is one that the rules call public."""
    body = arguments.body if arguments.request is None and isinstance(arguments.body, dict) else {}
    owners = arguments.path_values("owner") or [str(body.get("owner"))]
    repos = arguments.path_values("repo") or [str(body.get("repo"))]
    return [all(f"{owner}/{repo}".lower() in arguments.public_repos for owner in owners for repo in repos)]
