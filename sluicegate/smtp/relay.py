"""Takes one mail through the enforcer to the mail service, and words the reply to the client."""

import asyncio
import re
import ssl
import textwrap
from dataclasses import replace

from sluicegate.enforcer import Caller, Enforcer, Permit, Refusal
from sluicegate.payloads import Envelope
from sluicegate.policy.actions import Mail
from sluicegate.policy.models.destinations import Smtp
from sluicegate.reasons import Reason, Refused
from sluicegate.settings import Address
from sluicegate.smtp.dialing import connect
from sluicegate.smtp.mail_data import split_tokens, unstuffed
from sluicegate.smtp.upstream import NotDelivered, Service, SmtpReply, deliver

_LARGE = 256 * 1024
_MOST_QUOTED = 1000
_LINE_WIDTH = 480
_TRY_LATER = frozenset(
    {
        Reason.APPROVAL_REQUIRED,
        Reason.INTERNAL_ERROR,
        Reason.RATE_LIMITED,
        Reason.SECRET_UNAVAILABLE,
        Reason.STORE_UNAVAILABLE,
        Reason.TOO_SLOW,
        Reason.UPSTREAM_FAILED,
    }
)


class Relay:
    def __init__(self, enforcer: Enforcer, service: tuple[str, int] | None = None) -> None:
        """`service` is the host and port that its clients dialled, if they were intercepted."""
        self._enforcer = enforcer
        self._service = service
        self._logging: set[asyncio.Task[Refusal]] = set()

    async def submit(self, caller: Caller, sent: Envelope, password: str | None) -> str:
        """The reply to the end of DATA. It is 250 only once the service has said so."""
        try:
            tokens, data = await self._unpack(caller, sent.data)
        except Exception as error:
            return await self.refuse(caller, error)
        mail = Mail(replace(sent, data=data), password, self._service)
        outcome = await self._enforcer.admit(replace(caller, tokens=tokens), mail)
        if isinstance(outcome, Refusal):
            return _refused(outcome)
        reply = None
        try:
            receipt = await self._deliver(outcome)
            reply = _reply(250, await self._released(outcome, receipt) or "2.0.0 Sent")
        except NotDelivered as failure:
            return await self._failed(outcome, failure)
        except Exception as error:
            return _refused(await outcome.fail(error))
        finally:
            self._enforcer.journal.ended(outcome.entry, reply)
        return reply

    async def refuse(self, caller: Caller, error: Exception) -> str:
        return _refused(await self._enforcer.refuse(caller, "smtp", "a mail that can't be read", error))

    def handshake_failed(self, caller: Caller, error: BaseException | None) -> None:
        """Logs it, as the proxy does, unless the client only hung up."""
        if isinstance(error, ssl.SSLError):
            fix = "Have it trust Sluicegate's CA certificate, public/ca.pem in the state folder."
            refused = Refused(Reason.TLS_REQUIRED, "The client broke off the TLS handshake.", fix, detail=str(error))
            action = f"a connection to {Address(*self._service) if self._service else 'the relay'}"
            self._logging.add(task := asyncio.create_task(self._enforcer.refuse(caller, "smtp", action, refused)))
            task.add_done_callback(self._logging.discard)

    async def _unpack(self, caller: Caller, sent: bytes) -> tuple[tuple[str, ...], bytes]:
        if len(sent) <= _LARGE:
            return _read(sent)
        server = self._enforcer.server_of(caller)
        return await self._enforcer.decoding.run(server, lambda: _read(sent))

    async def _deliver(self, permit: Permit) -> SmtpReply:
        assert isinstance(permit.rule, Smtp) and isinstance(permit.edited, Envelope)
        dial = await permit.dial()
        service = Service(dial.host, permit.rule.implicit_tls, self._enforcer.own_traffic.tls())
        return await deliver(*await connect(self._enforcer, dial), service, permit.login, permit.edited)

    async def _failed(self, permit: Permit, failure: NotDelivered) -> str:
        if not failure.maybe_sent:
            permit.undelivered()
        code = failure.reply.code if failure.reply and failure.reply.code >= 500 else 550 if failure.change else 451
        fix = failure.change or (
            "Don't retry it unchanged." if code >= 500 else "Try again later, or tell the operator."
        )
        detail = f"code {failure.reply.code}" if failure.reply else None
        refusal = await permit.fail(
            Refused(Reason.UPSTREAM_FAILED, f"The mail service {failure.step}.", fix, detail=detail)
        )
        said = await self._released(permit, failure.reply) if failure.reply else ""
        return _reply(code, refusal.text + (f" It said: {said}" if said else ""))

    async def _released(self, permit: Permit, reply: SmtpReply) -> str:
        """The service's own words, once the sessions are labelled. If they can't be, the words are left out."""
        try:
            words = await permit.release_text(b" ".join(reply.lines))
        except Exception:
            return ""
        return words[:_MOST_QUOTED].decode("latin-1").strip()


def _read(sent: bytes) -> tuple[tuple[str, ...], bytes]:
    return split_tokens(unstuffed(sent))


def _refused(refusal: Refusal) -> str:
    if refusal.reason in _TRY_LATER:
        return _reply(451, f"4.7.1 {refusal.text}")
    if refusal.reason is Reason.TOO_LARGE:
        return _reply(552, f"5.3.4 {refusal.text}")
    return _reply(550, f"5.7.1 {refusal.text}")


def _reply(code: int, text: str) -> str:
    """Printable ASCII in lines that SMTP allows, so that no text can start a reply of its own."""
    *first, last = textwrap.wrap(re.sub(r"[^ -~]", "?", text), _LINE_WIDTH, break_on_hyphens=False)
    return "".join(f"{code}-{line}\r\n" for line in first) + f"{code} {last}"
