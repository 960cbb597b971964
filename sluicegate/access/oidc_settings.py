"""The file that `serve --oidc` names."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from secrets_broker.errors import Unavailable
from secrets_broker.sources import File, read_env
from sluicegate.actors import Role
from sluicegate.errors import OperatorError
from sluicegate.policy.load.validation import validate
from sluicegate.policy.load.yaml_source import read_yaml
from sluicegate.policy.models.base import Keyword, Model
from sluicegate.policy.models.secrets import Kept, SafeUrl, Text, Texts


def _origin(url: str) -> str:
    if not (found := re.fullmatch(r"(https?://[^/?]+)(/console)?/?", url, re.I)):
        raise ValueError("write where people reach the admin port, with no path, such as https://gate.corp.example")
    return re.sub(r"^(https:.*):443$", r"\1", found[1].lower())


class OidcSettings(Model):
    issuer: SafeUrl
    client_id: Text
    client_secret: Kept | None = None
    console: Annotated[SafeUrl, AfterValidator(_origin)]
    roles: dict[Annotated[Literal["viewer", "approver", "admin"], Keyword], Texts]
    name_claim: Text = "email"
    groups_claim: Text = "groups"
    scopes: Texts | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not any(self.roles.values()):
            raise ValueError("nobody could sign in; give a role to a group, as in roles: {approver: [on-call]}")
        if self.client_secret and not (self.client_secret.env or self.client_secret.file):
            raise ValueError("keep client_secret in env or file")
        return self

    def role_of(self, groups: list[object]) -> Role | None:
        """The highest that one of the groups has."""
        held = {role for role, named in self.roles.items() if any(group in groups for group in named)}
        return next((role for role in (Role.ADMIN, Role.APPROVER, Role.VIEWER) if role.value in held), None)

    def secret(self) -> str | None:
        """Raises Unavailable."""
        if (source := self.client_secret) is None:
            return None
        return read_env(source.env) if source.env else File(str(source.file)).read()


def read_settings(path: Path) -> OidcSettings:
    """Raises OperatorError."""
    try:
        settings = validate(OidcSettings, read_yaml(str(path), path.read_bytes()), path.parent.absolute())
        settings.secret()
    except OSError as error:
        raise OperatorError(f"{path} can't be read ({error.strerror}); give --oidc a YAML file") from None
    except Unavailable as error:
        raise OperatorError(f"{path}: client_secret can't be read: {error}") from None
    return settings
