"""A server's package, as the rules name it."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

_FORM = re.compile(
    r"(npm):((?:@\w[\w.-]*/)?\w[\w.-]*)@(\d+\.\d+\.\d[\w.+-]*)|(pypi):(\w[\w.-]*)@(\d[\w.+!]*)", re.ASCII
)


class Package(NamedTuple):
    registry: str
    name: str
    version: str

    @classmethod
    def parse(cls, text: str) -> "Package":
        if match := _FORM.fullmatch(text):
            return cls(*filter(None, match.groups()))
        raise ValueError(f"{text!r} isn't one version of a package; write npm:NAME@1.2.3 or pypi:NAME@1.2.3")

    def __str__(self) -> str:
        return f"{self.registry}:{self.name}@{self.version}"


PackageText = Annotated[str, AfterValidator(lambda text: str(Package.parse(text)))]
