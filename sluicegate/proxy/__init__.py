"""The adapter for HTTP, tcp and DNS, and the only code that uses mitmproxy."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from importlib import import_module

from sluicegate.instance import Instance
from sluicegate.proxy.embedding import bare_master, listening

type Listening = AbstractAsyncContextManager[Mapping[str, tuple[str, int]]]


def serve(instance: Instance) -> Listening:
    if instance.settings.web:
        with_web: Listening = import_module("sluicegate.proxy.web").serve(instance)
        return with_web
    return listening(bare_master(instance.settings), instance.enforcer, instance.settings)
