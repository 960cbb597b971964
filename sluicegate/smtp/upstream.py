"""Hands one mail to the mail service, over verified TLS: to all of its recipients, or to none."""

import asyncio
import base64
import contextlib
import re
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sluicegate.enforcer import Login
from sluicegate.payloads import Envelope
from sluicegate.payloads.encodings import pieces

_REPLY_LINE = re.compile(rb"([2-5]\d\d)(?:([ -])(.*?))?\r?\n")
_ENHANCED_CODE = re.compile(rb"[245]\.\d+\.\d+")
_MOST_REPLY_LINES = 100
_STEP_TIMEOUT = 60
_DATA_TIMEOUT = 240


class SmtpReply(NamedTuple):
    code: int
    lines: tuple[bytes, ...]


class NotDelivered(Exception):
    """`step` is in our own words. `reply` is the service's, unscrubbed, and None if it gave none.

    `change` says how to change a mail that this service will never take as it is.
    """

    def __init__(
        self, step: str, reply: SmtpReply | None = None, *, maybe_sent: bool = False, change: str | None = None
    ) -> None:
        super().__init__(step)
        self.step = step
        self.reply = reply
        self.maybe_sent = maybe_sent
        self.change = change


@dataclass(frozen=True, slots=True)
class Service:
    host: str
    """The name that its certificate has to bear."""
    implicit_tls: bool
    tls: ssl.SSLContext


async def deliver(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, service: Service, login: Login | None, mail: Envelope
) -> SmtpReply:
    """Speaks SMTP on a fresh connection, and closes it. Returns the reply that accepted the mail."""
    client = _Client(reader, writer)
    try:
        await client.secure(service)
        if login:
            await client.log_in(login)
        receipt = await client.send(mail)
    except ssl.SSLCertVerificationError as error:
        raise NotDelivered(f"has a certificate that isn't trusted ({error.verify_message})") from None
    except (OSError, EOFError, ValueError):
        if client.handed_over:
            raise NotDelivered(
                "took the mail but didn't confirm it, so it may have been sent", maybe_sent=True
            ) from None
        raise NotDelivered("closed the connection, timed out or didn't speak SMTP") from None
    else:
        with contextlib.suppress(OSError, EOFError, ValueError):
            await client.ask(b"QUIT", timeout=1)
        return receipt
    finally:
        writer.transport.abort()


def stuffed(data: bytes) -> Iterator[bytes]:
    """The mail in pieces, with each dot that begins a line doubled."""
    before = b"\n"
    for piece in pieces(data):
        yield (before + piece).replace(b"\n.", b"\n..")[1:]
        before = piece[-1:]


def _says_too_many(reply: SmtpReply) -> bool:
    """Its code is a temporary one, but a mail goes to all of its recipients or to none, so a retry would fail too."""
    if enhanced := _ENHANCED_CODE.match(reply.lines[0]):
        return reply.code >= 400 and enhanced[0].endswith(b".5.3")
    return reply.code in (452, 552)


class _Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._extensions: dict[bytes, list[bytes]] = {}
        self.handed_over = False

    async def secure(self, service: Service) -> None:
        if service.implicit_tls:
            await self._start_tls(service)
        await self._expect(None, "refused the connection")
        await self._hello()
        if not service.implicit_tls:
            if b"STARTTLS" not in self._extensions:
                raise NotDelivered("doesn't offer STARTTLS")
            await self._expect(b"STARTTLS", "refused STARTTLS")
            await self._start_tls(service)
            await self._hello()

    async def _start_tls(self, service: Service) -> None:
        # Whatever is waiting came in the clear, and would be read later as if the service had said it under TLS.
        if self._reader._buffer:  # type: ignore[attr-defined]  # noqa: SLF001
            raise NotDelivered("sent data ahead of the TLS handshake")
        await self._writer.start_tls(service.tls, server_hostname=service.host, ssl_handshake_timeout=_STEP_TIMEOUT)

    async def _hello(self) -> None:
        reply = await self._expect(b"EHLO sluicegate.localhost", "refused EHLO")
        offers = (line.upper().replace(b"=", b" ").split() for line in reply.lines[1:])
        self._extensions = {words[0]: words[1:] for words in offers if words}

    async def log_in(self, login: Login) -> None:
        offered = self._extensions.get(b"AUTH", [])
        if login.is_token:
            mechanism, answers = b"XOAUTH2", [f"user={login.user}\1auth=Bearer {login.password}\1\1"]
        elif b"PLAIN" in offered:
            mechanism, answers = b"PLAIN", [f"\0{login.user}\0{login.password}"]
        else:
            mechanism, answers = b"LOGIN", [login.user, login.password]
        if mechanism not in offered:
            raise NotDelivered(f"doesn't offer AUTH {'XOAUTH2' if login.is_token else 'PLAIN or LOGIN'}")
        reply = await self.ask(b"AUTH " + mechanism)
        for answer in answers:
            if reply.code == 334:
                reply = await self.ask(base64.b64encode(answer.encode()))
        if reply.code != 235:
            # Its words are left out: they may quote the login, and the fault isn't the client's.
            raise NotDelivered(f"refused Sluicegate's login with code {reply.code}")

    async def send(self, mail: Envelope) -> SmtpReply:
        # In observe mode, an address that the rules would refuse gets this far.
        if not all(address.isprintable() for address in (mail.sender, *mail.recipients)):
            raise NotDelivered("can't be given an address with a control character", change="Correct the address.")
        await self._expect(f"MAIL FROM:<{mail.sender}>".encode() + self._parameters(mail), "refused the sender")
        for number, recipient in enumerate(mail.recipients, 1):
            reply = await self.ask(f"RCPT TO:<{recipient}>".encode())
            if number > 1 and _says_too_many(reply):
                step = f"takes only {number - 1} recipients in a mail, so nothing was sent"
                raise NotDelivered(step, reply, change="Divide the recipients among several mails.")
            if reply.code // 100 != 2:
                raise NotDelivered(f"refused recipient {number}, so nothing was sent", reply)
        await self._expect(b"DATA", "refused the mail", kind=3)
        async with asyncio.timeout(_DATA_TIMEOUT):
            for piece in stuffed(mail.data):
                self._writer.write(piece)
                await self._writer.drain()
            self.handed_over = True
            end = b"." if mail.data.endswith(b"\r\n") else b"\r\n."
            return await self._expect(end, "refused the mail", timeout=_DATA_TIMEOUT)

    def _parameters(self, mail: Envelope) -> bytes:
        parameters = b""
        if b"SIZE" in self._extensions:
            parameters += b" SIZE=%d" % len(mail.data)
        if not all(address.isascii() for address in (mail.sender, *mail.recipients)):
            self._require(b"SMTPUTF8", "addresses", "Use addresses in ASCII, with any domain in its xn-- form.")
            parameters += b" SMTPUTF8"
        elif not mail.data.partition(b"\r\n\r\n")[0].isascii():
            self._require(b"SMTPUTF8", "headers", "Write other text in headers as encoded words (RFC 2047).")
            parameters += b" SMTPUTF8"
        if not mail.data.isascii():
            self._require(b"8BITMIME", "mail", "Encode its parts as quoted-printable or base64.")
            parameters += b" BODY=8BITMIME"
        return parameters

    def _require(self, extension: bytes, what: str, change: str) -> None:
        if extension not in self._extensions:
            raise NotDelivered(f"takes ASCII {what} only, as it doesn't offer {extension.decode()}", change=change)

    async def _expect(
        self, line: bytes | None, step: str, *, kind: int = 2, timeout: float = _STEP_TIMEOUT
    ) -> SmtpReply:
        reply = await self.ask(line, timeout=timeout)
        if reply.code // 100 != kind:
            raise NotDelivered(step, reply)
        return reply

    async def ask(self, line: bytes | None, *, timeout: float = _STEP_TIMEOUT) -> SmtpReply:
        async with asyncio.timeout(timeout):
            if line is not None:
                self._writer.write(line + b"\r\n")
                await self._writer.drain()
            lines = []
            while match := _REPLY_LINE.fullmatch(await self._reader.readline()):
                lines.append(match[3] or b"")
                if match[2] != b"-":
                    return SmtpReply(int(match[1]), tuple(lines))
                if len(lines) == _MOST_REPLY_LINES:
                    break
            raise EOFError
