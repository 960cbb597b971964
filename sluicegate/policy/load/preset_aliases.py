"""The other paths and hosts at which a preset's service answers. Only a preset's own file can name them."""

import re
from collections.abc import Collection
from typing import Annotated

from pydantic import BeforeValidator, Field

from sluicegate.policy.models.base import Model
from sluicegate.policy.models.destinations import Destination, Route, listed
from sluicegate.policy.patterns.hosts import patterns_for


class Aliases(Model):
    path_aliases: dict[str, Annotated[tuple[str, ...], BeforeValidator(listed)]] = Field(default_factory=dict)
    """Other spellings of some text in a path. Each applies to what those before it made too."""
    shared_hosts: tuple[str, ...] = ()
    """Hosts that serve other APIs too. The preset has one only if no other destination covers it."""

    def with_paths(self, preset: Destination) -> Destination:
        return preset.model_copy(update={"routes": tuple(map(self._widened, preset.routes))})

    def _widened(self, route: Route) -> Route:
        if "path" not in route.model_fields_set:
            return route
        paths = list(route.path)
        for text, others in self.path_aliases.items():
            # A plain /* must not be taken for the start of /**.
            place = re.compile(re.escape(text) + (r"(?!\*)" if text.endswith("*") else ""))
            paths += [place.sub(other, path, count=1) for path in paths for other in others]
        return route.model_copy(update={"path": tuple(dict.fromkeys(paths))})

    def free_hosts(self, taken: Collection[str]) -> tuple[str, ...]:
        return tuple(host for host in self.shared_hosts if not any(each in taken for each in patterns_for(host)))
