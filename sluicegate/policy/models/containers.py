"""How a server's image is run, whether by the gateway, by compose or on Kubernetes."""

import posixpath
import re
from collections import Counter
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from sluicegate.policy.models.base import Model, Name
from sluicegate.policy.models.processes import REAL_SECRET, LocalPath, Setting, Size, Variable, Word

_RESERVED = ("/proc", "/sys", "/dev", "/run/sluicegate")


def _inside(path: str) -> str:
    if not (path.startswith("/") and path.isprintable()):
        raise ValueError(f"{path!r} isn't a path in the container; start it with /, as in /data")
    return posixpath.normpath("/" + path.lstrip("/"))


def _user(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*(:\w[\w.-]*)?", text, re.ASCII):
        raise ValueError(f'{text!r} isn\'t a user; write USER or USER:GROUP in quotes, as in "1000:1000"')
    return text


def _url_path(text: str) -> str:
    if not re.fullmatch(r"/[\w./~%-]*", text, re.ASCII):
        raise ValueError(f"{text!r} isn't a URL's path; write one such as /mcp")
    return text


InnerPath = Annotated[str, AfterValidator(_inside)]


class Mount(Model):
    """With no source or volume, it is an empty, writable folder in memory, which ends with the container."""

    target: InnerPath
    """Where the container sees it."""
    source: LocalPath | None = None
    """A file or folder of the machine's."""
    volume: Name | None = None
    """In place of source: a volume that the engine keeps."""
    writable: bool = False
    """Whether the source or volume may be changed."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.source and self.volume:
            raise ValueError("give source or volume, not both")
        if any(posixpath.commonpath([self.target, each]) in (self.target, each) for each in _RESERVED):
            raise ValueError(f"the container needs {self.target} for itself; choose another target, such as /data")
        return self


class Container(Model):
    entrypoint: tuple[Setting, ...] = ()
    """For an image: replaces its ENTRYPOINT, and drops its CMD."""
    args: tuple[Setting, ...] = ()
    """For an image: replaces its CMD, like the words after the image in `docker run`."""
    env: dict[Variable, Setting] = Field(default_factory=dict)
    """The process's variables, beside PATH, HOME and those for the CA. Give it placeholders, never real keys.

    Here and in arguments, ${userHome} is your home folder, and ${secret:NAME} is a secret's real value, for a password
    that can't be swapped.
    """
    workdir: InnerPath | None = None
    """For an image: replaces its WORKDIR."""
    user: Annotated[Word, AfterValidator(_user)] | None = None
    """For an image: replaces its USER."""
    mounts: tuple[Mount, ...] = ()
    """For an image: what it sees beside its own files, which are read-only, and an empty /tmp."""
    memory: Size = Field("4GB", validate_default=True)
    """The most that its processes and temporary files may hold together, in MB or GB. Past it, it is ended."""
    cpus: Annotated[float, Field(ge=0.01, le=1024)] = 2
    """For an image: how many processors' time it may use."""
    pids: Annotated[int, Field(ge=1)] = 1024
    """For an image: how many processes and threads it may have."""

    @model_validator(mode="after")
    def _each_target_once(self) -> Self:
        for target, count in Counter(mount.target for mount in self.all_mounts).items():
            if count > 1:
                raise ValueError(f"{target} is mounted twice; remove one")
        return self

    @property
    def all_mounts(self) -> tuple[Mount, ...]:
        return self.mounts

    @property
    def keeps_data(self) -> bool:
        """Whether it can write where its next start could read."""
        return any(mount.writable and (mount.source or mount.volume) for mount in self.all_mounts)

    @property
    def words(self) -> tuple[str, ...]:
        return (*self.entrypoint, *self.args, *self.env.values())

    @property
    def real_secrets(self) -> set[str]:
        """The secrets whose real values its process is given."""
        return {name for word in self.words for name in REAL_SECRET.findall(word)}


UrlPath = Annotated[str, AfterValidator(_url_path)]
