"""Who acts on an instance, and what each role may do."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from sluicegate.display import visible


class Role(StrEnum):
    VIEWER = "viewer"
    APPROVER = "approver"
    HOST = "host"
    ADMIN = "admin"


_INCLUDED = {
    Role.VIEWER: {Role.VIEWER},
    Role.APPROVER: {Role.VIEWER, Role.APPROVER},
    Role.HOST: {Role.HOST},
    Role.ADMIN: set(Role),
}


class Proof(StrEnum):
    """How an actor's name was established."""

    TOKEN = "token"
    OIDC = "oidc"
    TYPED = "typed"
    """Whoever holds admin.token said so, and nothing checked it."""


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    role: Role | None = None
    """None for one who doesn't act through the admin API or the console."""
    proof: Proof | None = None
    """None if the name is Sluicegate's own word for whoever acted, such as admin.token."""
    token: str | None = field(default=None, repr=False)
    """The digest of the named token."""

    def __str__(self) -> str:
        """What goes on record. The proof comes last, so that no name can pose as one with a better proof."""
        return f"{self.name} ({self.proof})" if self.proof else self.name

    @classmethod
    def parse(cls, recorded: str) -> "Actor":
        """The name and the proof in what `str` gave."""
        found = re.fullmatch(rf"(.+) \(({'|'.join(Proof)})\)", recorded)
        return cls(found[1], proof=Proof(found[2])) if found else cls(recorded)

    def may(self, role: str) -> bool:
        """Whether its own role includes that one."""
        return self.role is not None and Role(role) in _INCLUDED[self.role]


ADMIN_TOKEN = Actor("admin.token", Role.ADMIN)
HOOK_TOKEN = Actor("hook.token")
INSTANCE = Actor("sluicegate")
"""For what an instance does by itself."""


def typed(name: str) -> Actor:
    return Actor(name, Role.ADMIN, Proof.TYPED)


def person(name: str) -> str:
    """A name that is fit for the record."""
    name = name.strip()
    if not 0 < len(name) <= 100 or visible(name) != name:
        raise ValueError("give a name of 1 to 100 visible characters")
    return name
