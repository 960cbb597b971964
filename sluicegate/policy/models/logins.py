"""How `sluicegate login` signs in to a hosted server."""

from typing import Self

from pydantic import model_validator

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.secrets import SafeUrl, Text, Texts


class Login(Model):
    """Settings for `sluicegate login`. Most hosted servers need none."""

    scopes: Texts = ()
    """The scopes to ask for. Left out, those that the server names."""
    issuer: SafeUrl | None = None
    """The authorization server, which may be at a private address. Left out, the public one that the server names."""
    client_id: Text | None = None
    """A client that you have registered at the issuer. Left out, Sluicegate registers one."""
    client_secret: Name | None = None
    """The entry under `secrets` that holds that client's secret."""
    client_metadata_url: SafeUrl | None = None
    """Where you publish a client ID metadata document. It is used if the authorization server takes those."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.client_secret and not (self.client_id and self.issuer):
            raise ValueError("client_secret needs client_id, and issuer, so that the server can't choose who gets it")
        if self.client_id and self.client_metadata_url:
            raise ValueError("give either client_id or client_metadata_url")
        return self
