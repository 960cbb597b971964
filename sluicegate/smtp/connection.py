"""One client's connection. aiosmtpd speaks the commands; the mail's own bytes are read here."""

import asyncio
import base64
import ssl
from collections import Counter
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult, LoginPassword, Session, TLSSetupException

from sluicegate.enforcer import Caller
from sluicegate.payloads import MAX_BODY, Envelope
from sluicegate.reasons import Reason, Refused
from sluicegate.smtp.relay import Relay

MAX_RECIPIENTS = 1000
_MAX_CONNECTIONS_PER_ADDRESS = 100
_MAX_BYTES_PER_ADDRESS = 4 * MAX_BODY
_IDLE_SECONDS = 600
_END = b"\r\n.\r\n"


class Connections:
    """The open connections, and the mail that each address has in memory, so that no client starves another."""

    def __init__(self) -> None:
        self.open: set[Connection] = set()
        self.held: Counter[str] = Counter()
        self.busy: set[asyncio.Task[None]] = set()

    async def drain(self, seconds: float) -> None:
        if self.busy:
            await asyncio.wait(self.busy, timeout=seconds)
        for task in self.busy:
            task.cancel()
        for connection in list(self.open):
            connection.hang_up(b"421 4.3.2 Sluicegate is stopping")


class _Hooks:
    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Any, address: str, options: list[str]) -> str:
        if len(envelope.rcpt_tos) >= MAX_RECIPIENTS:
            return f"452 4.5.3 A mail takes {MAX_RECIPIENTS} recipients at most"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_exception(self, error: Exception) -> str:
        return "454 4.7.0 TLS failed" if isinstance(error, TLSSetupException) else "501 5.5.2 That can't be read"


def _note_login(server: SMTP, session: Session, envelope: Any, mechanism: str, login: LoginPassword) -> AuthResult:
    """Any login is noted. It is judged with the mail, when the session and the recipients are known too."""
    return AuthResult(success=True, auth_data=login)


class Connection(SMTP):
    line_length_limit = 64 * 1024

    def __init__(self, relay: Relay, connections: Connections, *, starttls: ssl.SSLContext | None) -> None:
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
        self._caller = Caller("", 0)
        self._held = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self in self._connections.open:
            return  # STARTTLS
        self._caller = self._relay.caller_at(transport.get_extra_info("peername"))
        others = sum(other._caller.address == self._caller.address for other in self._connections.open)
        self._connections.open.add(self)
        if others >= _MAX_CONNECTIONS_PER_ADDRESS:
            self.hang_up(b"421 4.7.0 Too many connections from this address")

    def connection_lost(self, error: Exception | None) -> None:
        self._connections.open.discard(self)
        super().connection_lost(error)

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def hang_up(self, reply: bytes) -> None:
        if self.transport is not None and self._handler_coroutine is not None:
            self._handler_coroutine.cancel()
            self._writer.write(reply + b"\r\n")
            self.transport.close()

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
        self._connections.busy.add(task)
        task.add_done_callback(self._connections.busy.discard)
        self._set_post_data_state()  # type: ignore[no-untyped-call]
        await task

    async def _take(self, sender: str, recipients: tuple[str, ...], password: str | None) -> None:
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        try:
            reply = await self._relay.submit(self._caller, Envelope(sender, recipients, await self._read()), password)
        except Refused as refused:
            reply = await self._relay.refuse(self._caller, refused)
        finally:
            self._hold(0)
        await self.push(reply)

    async def _read(self) -> bytes:
        """The mail, still dot-stuffed. Only CRLF.CRLF ends it, and past a limit it is read to its end and dropped."""
        data, over = bytearray(b"\r\n"), None
        while not data.endswith(_END):
            try:
                data += await self._reader.readuntil(b".\r\n")
            except asyncio.LimitOverrunError as overrun:
                data += await self._reader.readexactly(overrun.consumed)
            if over := over or self._over_limit(len(data) - len(_END)):
                del data[: -len(_END)]
                self._hold(0)
        if over:
            raise over
        return bytes(memoryview(data)[2:-3])

    def _over_limit(self, size: int) -> Refused | None:
        if size > MAX_BODY:
            return Refused(Reason.TOO_LARGE, f"The mail is larger than {MAX_BODY >> 20} MB.", "Send a smaller one.")
        if self._hold(size) > _MAX_BYTES_PER_ADDRESS:
            message = f"This server has more than {_MAX_BYTES_PER_ADDRESS >> 20} MB of mail under way."
            return Refused(Reason.RATE_LIMITED, message, "Send fewer large mails at once.")
        return None

    def _hold(self, size: int) -> int:
        """Notes how much this connection has in memory, and returns how much its address has."""
        held, address = self._connections.held, self._caller.address
        held[address] += size - self._held
        self._held = size
        return held[address] or held.pop(address)
