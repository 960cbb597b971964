"""The adapter for HTTP, tcp and DNS, and the only code that uses mitmproxy."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from importlib import import_module

from sluicegate.certificates import Authority
from sluicegate.enforcer import Enforcer
from sluicegate.proxy.embedding import bare_master, listening
from sluicegate.settings import Settings

type Listening = AbstractAsyncContextManager[Mapping[str, tuple[str, int]]]


def serve(enforcer: Enforcer, settings: Settings, authority: Authority) -> Listening:
    if settings.web:
        with_web: Listening = import_module("sluicegate.proxy.web").serve(enforcer, settings, authority)
        return with_web
    return listening(bare_master(settings), enforcer, settings)
