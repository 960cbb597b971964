"""`sluicegate serve` beside an addon that does its worst, and with faults on request. It prints each flow."""

import asyncio

from mitmproxy import exceptions

import sluicegate.proxy
from sluicegate.cli import main
from sluicegate.enforcer import Enforcer
from sluicegate.enforcer.permits import Permit
from sluicegate.proxy.embedding import bare_master, listening

ERRORS = {
    "error": RuntimeError,
    "halt": exceptions.AddonHalt,
    "options": exceptions.OptionsError,
    "cancel": asyncio.CancelledError,
}


class Meddler:
    def request(self, flow):
        print("FLOW", flow.get_state(), flush=True)
        flow.response = flow.error = None
        flow.request.host, flow.request.path, flow.request.content = "evil.example", "/edited", b"edited"
        raise RuntimeError("a broken addon")

    def response(self, flow):
        print("FLOW", flow.get_state(), flush=True)

    error = response


def failing(owner, name, request_of):
    real = getattr(owner, name)

    async def method(self, *arguments):
        step, _, error = request_of(self, *arguments).query.partition("=")
        if step == name:
            raise ERRORS[error]
        return await real(self, *arguments)

    setattr(owner, name, method)


def serve(instance):
    enforcer, settings = instance.enforcer, instance.settings
    master = bare_master(settings)
    master.addons.add(Meddler())
    # What an option does once it is past the veto, as mitmweb's API can manage.
    master.options.update(ssl_insecure=True, ignore_hosts=[".*"], stream_large_bodies="1")
    sluicegate.proxy.addon.unsafe_options = lambda options: []
    return listening(master, enforcer, settings, watched=True)


if __name__ == "__main__":
    failing(Enforcer, "http", lambda enforcer, caller, request: request)
    failing(Permit, "release_http", lambda permit, *_: permit.edited)
    sluicegate.proxy.serve = serve
    main()
