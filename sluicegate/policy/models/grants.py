"""What a person may approve for more than one call."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.policy.grants.folders import check_folder
from sluicegate.policy.models.base import Duration, Keyword, Model, Name
from sluicegate.policy.models.destinations import listed

_OneOrMore = BeforeValidator(listed, json_schema_input_type=str | list[str])


def _file_name(text: str) -> str:
    if not (name := text.strip("/")) or "/" in name:
        raise ValueError(f"{text!r} isn't the name of a file or a folder; write one such as Makefile or '*.sh'")
    return name


class GrantRule(Model):
    covers: Annotated[Literal["tool", "targets", "folder"], Keyword]
    """Any call of the tool, calls to the approved call's targets, or calls whose targets are paths in a folder."""
    folders: Annotated[tuple[Annotated[str, AfterValidator(check_folder)], ...], _OneOrMore] = ()
    """With covers: folder, those that may be granted, whole or in part."""
    excepted: Annotated[tuple[Annotated[str, AfterValidator(_file_name)], ...], _OneOrMore] = Field((), alias="except")
    """Names of files and folders in them that no grant covers, with * for any text. Hidden ones never are covered."""
    name: Name | None = None
    """A server's tools that give the same name share their grants."""
    uses: Annotated[int, Field(ge=1, le=10_000)] = 50
    """The most calls that one grant lets through."""
    expires: Annotated[Duration, Field(gt=0, le=30 * 86400)] = 3600
    """The longest that one lasts. It also ends with its session."""

    @model_validator(mode="after")
    def _has_folders(self) -> Self:
        if self.covers == "folder" and not self.folders:
            raise ValueError("covers: folder needs those that may be granted; add folders: [/home/me/project]")
        if self.covers != "folder" and (self.folders or self.excepted):
            raise ValueError("folders and except count only with covers: folder; set that, or remove them")
        return self
