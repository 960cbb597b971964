"""The head of an HTTP response, and what it says of its body's compression."""

import re
from collections.abc import Callable
from dataclasses import replace

from secrets_broker.decoding import can_decode
from secrets_broker.http import Headers, replacing, values_of, without
from secrets_broker.immutable import immutable
from sluicegate.reasons import Reason, Refused

_NO_CODING = ("", "identity", "chunked", "none", "utf-8")
"""The last two are slips that APIs make, for a body that is plain."""
_BYTE_RANGE = re.compile(r"\bbytes[\s=]*\d", re.IGNORECASE)
"""APIs also page with Content-Range, as in `items 0-9/100` or `0-9/*`. Such a body is whole."""
_OF_THE_ENCODED_BODY = ("content-encoding", "transfer-encoding", "content-md5", "content-digest", "digest")


@immutable
class ResponseHead:
    status: int
    phrase: str
    headers: Headers

    def __repr__(self) -> str:
        # Until it is released, its phrase and its headers may hold a real secret.
        return f"<ResponseHead {self.status}>"

    def text(self) -> bytes:
        lines = [self.phrase, *[f"{name}: {value}" for name, value in self.headers], ""]
        return "\r\n".join(lines).encode("latin-1", "replace")

    def with_each_field(self, change: Callable[[bytes], bytes]) -> "ResponseHead":
        def changed(text: str) -> str:
            return change(text.encode("latin-1", "replace")).decode("latin-1")

        headers = tuple((changed(name), changed(value)) for name, value in self.headers)
        return ResponseHead(self.status, changed(self.phrase), headers)

    def coding(self, *, strict: bool) -> str | None:
        """How to decode the body. None if it is plain, or if it can't be decoded and that isn't `strict`."""
        listed = ",".join(values_of(self.headers, "content-encoding") + values_of(self.headers, "transfer-encoding"))
        if not listed:
            return None
        codings = [coding for part in listed.lower().split(",") if (coding := part.strip()) not in _NO_CODING]
        if not codings:
            return None
        # A range of a compressed body can't be decoded on its own.
        if can_decode(codings) and not any(map(_BYTE_RANGE.search, values_of(self.headers, "content-range"))):
            return codings[0]
        if strict:
            raise unreadable("is in an encoding that can't be read")
        return None

    def names_content(self) -> bool:
        """Whether a header may hold text of the content's author. The others are the service's own."""
        return bool(values_of(self.headers, "content-disposition") or values_of(self.headers, "location"))

    def with_length(self, length: int) -> "ResponseHead":
        """For a body that came in chunks, and leaves whole."""
        chunked = values_of(self.headers, "transfer-encoding") == ["chunked"]
        headers = without(self.headers, ("transfer-encoding",)) if chunked else self.headers
        return replace(self, headers=replacing(headers, "Content-Length", str(length)))

    def decoded(self, length: int | None) -> "ResponseHead":
        """The head that goes with the body once it is decoded."""
        kept = without(self.headers, _OF_THE_ENCODED_BODY)
        if length is None:
            return replace(self, headers=without(kept, ("content-length",)))
        return replace(self, headers=replacing(kept, "Content-Length", str(length)))


def unreadable(how: str) -> Refused:
    return Refused(
        Reason.UNKNOWN_ENCODING,
        f"The request was sent, but the response {how}, so it can't be checked for secrets.",
        "Ask for identity, gzip, deflate, br or zstd in Accept-Encoding, and for no range of a compressed body.",
    )
