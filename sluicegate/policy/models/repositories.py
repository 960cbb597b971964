"""What the rules say about GitHub repositories. One that they don't name counts as private and as a stranger's."""

import re
from typing import Annotated

from pydantic import AfterValidator

from sluicegate.policy.models.base import Model


def _repo(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", text, re.ASCII):
        raise ValueError(f"{text!r} isn't a repository; write OWNER/NAME")
    return text.lower()


Repos = frozenset[Annotated[str, AfterValidator(_repo)]]


class Repositories(Model):
    public_repos: Repos = frozenset()
    """For the github preset: the repositories, as OWNER/NAME, that anyone can read."""
    trusted_repos: Repos = frozenset()
    """For the github preset: private repositories whose files and commits only your own people write."""
