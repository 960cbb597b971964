"""What the rules say about GitHub repositories. One that they don't name counts as private and as a stranger's."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from sluicegate.policy.models.base import Model


def _repo(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w.-]+|[1-9][0-9]*", text, re.ASCII):
        raise ValueError(f"{text!r} isn't a repository; write OWNER/NAME, or its id")
    return text.lower()


def _id_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Repos = frozenset[Annotated[str, AfterValidator(_repo), BeforeValidator(_id_as_text, json_schema_input_type=str | int)]]


class Repositories(Model):
    public_repos: Repos = frozenset()
    """For the github preset: the repositories, as OWNER/NAME or by id, that anyone can read."""
    trusted_repos: Repos = frozenset()
    """For the github preset: private repositories whose files and commits only your own people write."""
