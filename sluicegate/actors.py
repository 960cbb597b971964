"""Who acts on an instance, and what each role may do."""

from dataclasses import dataclass
from enum import StrEnum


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
    NONE = "none"
    """The holder of admin.token gave no name."""


@dataclass(frozen=True, slots=True)
class Actor:
    name: str
    role: Role
    proof: Proof

    def __str__(self) -> str:
        """What goes on record. The proof comes last, so that no name can pose as one with a better proof."""
        return self.name if self.proof is Proof.NONE else f"{self.name} ({self.proof})"

    def may(self, role: str) -> bool:
        """Whether its own role includes that one."""
        return Role(role) in _INCLUDED[self.role]


ADMIN_TOKEN = Actor("admin.token", Role.ADMIN, Proof.NONE)


def typed(name: str) -> Actor:
    return Actor(name, Role.ADMIN, Proof.TYPED)
