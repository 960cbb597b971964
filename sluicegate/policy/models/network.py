"""How Sluicegate itself reaches the outside."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.patterns.hosts import normal_pattern


def _proxy_url(text: str) -> str:
    match = re.fullmatch(r"https?://(?:\[[0-9a-f:]+\]|[\w.-]+):(\d{1,5})/?", text, re.I)
    if not match or not 0 < int(match[1]) < 65536:
        raise ValueError("this isn't a proxy's address; write http://HOST:PORT, and name any login under secret")
    return text.lower().removesuffix("/")


class UpstreamProxy(Model):
    url: Annotated[str, AfterValidator(_proxy_url)]
    """The company's proxy, as http://HOST:PORT."""
    exceptions: frozenset[Annotated[str, AfterValidator(normal_pattern)]] = Field(frozenset(), alias="except")
    """Hosts, or *.domain, that are dialled directly."""
    secret: Name | None = None
    """Its login: the secret's key_id is the user, and its value the password."""
