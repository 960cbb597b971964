"""A container image, as the rules name it."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REGISTRY = r"[A-Za-z0-9][A-Za-z0-9.-]*(?::\d{1,5})?"
_FORM = re.compile(
    rf"((?:{_REGISTRY}/)?{_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@(sha256:[0-9a-f]{{64}}))?", re.ASCII
)
_DOCKER_HUB = "docker.io"


class Image(NamedTuple):
    name: str
    tag: str | None
    digest: str | None

    @classmethod
    def parse(cls, text: str) -> "Image":
        if len(text) <= 512 and (match := _FORM.fullmatch(text)):
            return cls(*match.groups())
        raise ValueError(f"{text!r} isn't an image; write NAME:TAG or NAME:TAG@sha256:DIGEST, with NAME in lower case")

    @property
    def repository(self) -> str:
        """With its registry, as Docker reads it: mcp/fetch is docker.io/mcp/fetch."""
        registry, slash, path = self.name.partition("/")
        if not slash or not (registry == "localhost" or re.search(r"[.:A-Z]", registry)):
            registry, path = _DOCKER_HUB, self.name
        registry = registry.lower().replace(f"index.{_DOCKER_HUB}", _DOCKER_HUB)
        return f"{registry}/{'library/' * (registry == _DOCKER_HUB and '/' not in path)}{path}"

    def __str__(self) -> str:
        return self.name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


ImageText = Annotated[str, AfterValidator(lambda text: str(Image.parse(text)))]
