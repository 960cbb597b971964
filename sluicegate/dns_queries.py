"""A DNS query and its answer, for the --dns listener and for a sandbox's resolver."""

from dataclasses import dataclass

from dns import flags, message, opcode, rdataclass, rdatatype, rrset
from dns.exception import DNSException
from dns.rcode import Rcode

from sluicegate.policy.patterns.hosts import normal_host

_TTL = 30
_MAX_QUERY = 1024


@dataclass(frozen=True, slots=True)
class Query:
    _message: message.Message

    @classmethod
    def read(cls, data: bytes) -> "Query | None":
        """None for what isn't a query."""
        try:
            parsed = message.from_wire(data[:_MAX_QUERY])
        except DNSException:
            return None
        return None if parsed.flags & flags.QR else cls(parsed)

    def host(self) -> str | Rcode:
        """The host that it asks about, or else the code to answer with."""
        query = self._message
        if query.edns > 0:
            return Rcode.BADVERS
        if query.opcode() != opcode.QUERY:
            return Rcode.NOTIMP
        if len(query.question) != 1:
            return Rcode.FORMERR
        if query.question[0].rdclass != rdataclass.IN:
            return Rcode.REFUSED
        try:
            return normal_host(query.question[0].name.to_text())
        except ValueError:
            return Rcode.NXDOMAIN

    def answer(self, outcome: str | Rcode) -> bytes:
        """`outcome` is the host's address, or why it has none."""
        response = message.make_response(self._message, recursion_available=True, our_payload=_MAX_QUERY, pad=0)
        if isinstance(outcome, Rcode):
            response.set_rcode(outcome)
        # Any other type, such as AAAA or HTTPS, has no records. To refuse it would fail some clients' whole look-up.
        elif response.question[0].rdtype == rdatatype.A and ":" not in outcome:
            response.answer.append(rrset.from_text(response.question[0].name, _TTL, "IN", "A", outcome))
        return response.to_wire(prefer_truncation=True)
