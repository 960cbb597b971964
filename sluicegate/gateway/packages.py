"""Where this machine keeps the packages that the rules name, so that the rules need none of its paths."""

import os
from pathlib import Path

from pydantic import BaseModel, ValidationError

from sluicegate.gateway.transports.links import Unreachable
from sluicegate.policy.models.mcp import Mcp
from sluicegate.policy.models.packages import Package


class Installed(BaseModel):
    """Written last, so a package that has one is whole."""

    programs: dict[str, list[str]]
    """What starts each of the package's programs."""
    share: list[Path]
    """The package and its interpreter."""


def packages_folder() -> Path:
    data = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")
    return Path(os.path.abspath(os.environ.get("SLUICEGATE_PACKAGES") or Path(data, "sluicegate", "packages")))


def record_of(package: Package) -> Path:
    folder = f"{package.name.replace('/', '+')}@{package.version}"
    return packages_folder() / package.registry / folder / "installed.json"


def installed(package: Package) -> Installed | None:
    """None also if its interpreter has gone, as after an upgrade of Node."""
    try:
        found = Installed.model_validate_json(record_of(package).read_bytes())
    except (OSError, ValidationError):
        return None
    return found if all(path.exists() for path in found.share) else None


def with_package(mcp: Mcp) -> Mcp:
    """With this machine's paths for its package, if it has one. Raises Unreachable."""
    if mcp.package is None:
        return mcp
    found = installed(Package.parse(mcp.package))
    if found is None:
        raise Unreachable(f"{mcp.package} isn't installed in {packages_folder()}; run sluicegate install")
    key = "command" if mcp.command else "unsafe_command"
    program, *arguments = mcp.command or mcp.unsafe_command
    if program not in found.programs:
        raise Unreachable(
            f"{mcp.package} has no program {program}; start {key} with one of {', '.join(found.programs)}"
        )
    return mcp.model_copy(update={key: (*found.programs[program], *arguments), "share": (*found.share, *mcp.share)})
