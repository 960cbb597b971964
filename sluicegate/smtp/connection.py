"""One client's connection. aiosmtpd speaks the commands; the mail's own bytes are read here."""

import asyncio
import base64
import ssl
from collections.abc import Sequence
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, LoginPassword, Session, TLSSetupException

from sluicegate.enforcer import Caller
from sluicegate.payloads import MAX_BODY, Envelope
from sluicegate.quotas import Quota, Share
from sluicegate.reasons import Reason, Refused
from sluicegate.smtp.relay import Relay

MAX_RECIPIENTS = 1000
_IDLE_SECONDS = 600
_READS_PER_TURN = 256
_STOPPING = b"421 4.3.2 Sluicegate is stopping"
_END = b"\r\n.\r\n"


class Connections:
    """The open connections, and what they may take, so that no client starves another."""

    def __init__(self) -> None:
        self.open: set[Connection] = set()
        self.busy: dict[Connection, asyncio.Task[None]] = {}
        self.stopping = False
        self.seats = Quota(total=1000, each=100)
        self.handshakes = Quota(total=400, each=100)
        self.memory = Quota(total=256 << 20, each=96 << 20)

    async def drain(self, seconds: float) -> None:
        """Mail that is under way may finish. No other may begin, since it could be cut off after it was sent."""
        self.stopping = True
        for connection in self.open - self.busy.keys():
            connection.hang_up(_STOPPING)
        if self.busy:
            await asyncio.wait(self.busy.values(), timeout=seconds)
        for connection in list(self.open):
            connection.hang_up(_STOPPING)


class _Hooks:
    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Any, address: str, options: list[str]) -> str:
        if len(envelope.rcpt_tos) >= MAX_RECIPIENTS:
            return f"452 4.5.3 A mail takes {MAX_RECIPIENTS} recipients at most"
        envelope.rcpt_tos.append(address)
        return "250 OK"


def _note_login(server: SMTP, session: Session, envelope: Any, mechanism: str, login: LoginPassword) -> AuthResult:
    """Any login is noted. It is judged with the mail, when the session and the recipients are known too."""
    return AuthResult(success=True, auth_data=login)


class Connection(SMTP):
    line_length_limit = 64 * 1024

    def __init__(
        self, relay: Relay, connections: Connections, *, starttls: ssl.SSLContext | None, caller: Caller | None = None
    ) -> None:
        """With no `caller`, the client is known by its address."""
        super().__init__(
            _Hooks(),
            data_size_limit=MAX_BODY,
            enable_SMTPUTF8=True,
            hostname="sluicegate.localhost",
            ident="ESMTP Sluicegate",
            tls_context=starttls,
            timeout=_IDLE_SECONDS,
            auth_require_tls=False,  # The password is only a placeholder.
            authenticator=_note_login,
            loop=asyncio.get_running_loop(),
        )
        self._relay = relay
        self._connections = connections
        self._caller = caller or Caller("", 0)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self in self._connections.open:
            return  # STARTTLS
        if self._caller.workload is None:
            self._caller = Caller(*transport.get_extra_info("peername")[:2])
        self._connections.open.add(self)
        self._seat = Share(self._connections.seats, self._caller.owner)
        if self._connections.stopping:
            self.hang_up(_STOPPING)
        elif not self._seat.take(1):
            self.hang_up(b"421 4.7.0 Too many connections")

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.open.discard(self)
        self._seat.release()
        super().connection_lost(error)

    async def handle_exception(self, error: Exception) -> str:
        if not isinstance(error, TLSSetupException):
            return "501 5.5.2 That can't be read"
        self._relay.handshake_failed(self._caller, error.__cause__)
        return "454 4.7.0 TLS failed"

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def hang_up(self, reply: bytes) -> None:
        if self.transport is not None and self._handler_coroutine is not None and not self._writer.is_closing():
            self._handler_coroutine.cancel()
            self._writer.write(reply + b"\r\n")
            self.transport.close()

    async def push(self, status: str | bytes) -> None:
        await asyncio.sleep(0)  # A client that sends ahead doesn't get the loop to itself.
        await super().push(status)  # type: ignore[type-var]

    def _getparams(self, params: Sequence[str]) -> dict[str, str | bool] | None:
        """A server that offers AUTH has to take it as a parameter of MAIL too (RFC 4954). It isn't passed on."""
        return super()._getparams([param for param in params if not param.startswith("AUTH=")])

    async def auth_XOAUTH2(self, _: SMTP, args: list[str]) -> AuthResult:
        answer = base64.b64decode(args[1], validate=True) if len(args) > 1 else await self.challenge_auth("")
        if not isinstance(answer, bytes):
            return AuthResult(success=False)
        token = answer.partition(b"\1auth=Bearer ")[2].partition(b"\1")[0]
        return AuthResult(success=True, auth_data=LoginPassword(b"", token))

    async def smtp_DATA(self, arg: str) -> None:
        assert self.envelope is not None and self.session is not None
        if arg or not self.envelope.rcpt_tos:
            await self.push("501 Syntax: DATA" if arg else "503 Error: need RCPT command")
            return
        sender = "" if self.envelope.mail_from == "<>" else self.envelope.mail_from or ""
        login = self.session.auth_data
        password = login.password.decode(errors="replace") if login else None
        task = asyncio.create_task(self._take(sender, tuple(self.envelope.rcpt_tos), password))
        self._connections.busy[self] = task
        self._set_post_data_state()  # type: ignore[no-untyped-call]
        try:
            await task
        finally:
            del self._connections.busy[self]
        if self._connections.stopping:
            self.hang_up(_STOPPING)

    async def _take(self, sender: str, recipients: tuple[str, ...], password: str | None) -> None:
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        held = Share(self._connections.memory, self._caller.owner)
        try:
            mail = Envelope(sender, recipients, await self._read(held))
            reply = await self._relay.submit(self._caller, mail, password)
        except Refused as refused:
            reply = await self._relay.refuse(self._caller, refused)
        finally:
            held.release()
        await self.push(reply)

    async def _read(self, held: Share) -> bytes:
        """The mail, still dot-stuffed. Only CRLF.CRLF ends it, and past a limit it is read to its end and dropped."""
        data, over, reads = bytearray(b"\r\n"), None, 0
        while not data.endswith(_END):
            if (reads := reads + 1) % _READS_PER_TURN == 0:
                await asyncio.sleep(0)
            try:
                piece = await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as overrun:
                piece = await self._reader.readexactly(overrun.consumed)
            data += piece
            if over := over or _over_limit(len(data) - len(_END), held, len(piece)):
                del data[: -len(_END)]
                held.release()
        if over:
            raise over
        return bytes(memoryview(data)[2:-3])


def _over_limit(size: int, held: Share, more: int) -> Refused | None:
    if size > MAX_BODY:
        return Refused(Reason.TOO_LARGE, f"The mail is larger than {MAX_BODY >> 20} MB.", "Send a smaller one.")
    if not held.take(more):
        message = "The memory for mail that is under way is at its limit."
        return Refused(Reason.RATE_LIMITED, message, "Send fewer large mails at once.")
    return None
