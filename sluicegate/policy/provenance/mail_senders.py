"""Who sent a mail, as far as the service that received it could tell."""

import re
from typing import Any

from sluicegate.payloads import parse_addresses

# A sender chooses some of the text in the earlier results, such as its envelope address. The service writes DMARC's
# result after those, and Gmail then only DARA's.
_ENDS_IN_A_PASS = re.compile(
    r"; dmarc=pass (?:\([\w= ]*\) )?header\.from=([\w.-]+)(?:; dara=\w+ header\.i=@[\w.-]+)?\Z", re.ASCII
)


def authenticated_sender(headers: Any, service: str) -> str | None:
    """`headers` is a list of {name, value}, from the top. Raises Refused for a From that can't be read."""
    if not isinstance(headers, list) or not all(map(_is_header, headers)):
        return None
    results, senders = (
        [" ".join(each["value"].split()) for each in headers if each["name"].strip().lower() == name]
        for name in ("authentication-results", "from")
    )
    # Any header below the topmost may have come with the mail.
    passed = _ENDS_IN_A_PASS.search(results[0]) if results and results[0].startswith(f"{service};") else None
    addresses = [target.value for sender in senders for target in parse_addresses(sender)]
    if passed and len(senders) == len(addresses) == 1 and addresses[0].endswith(f"@{passed[1].lower()}"):
        return addresses[0]
    return None


def _is_header(header: Any) -> bool:
    return isinstance(header, dict) and all(isinstance(header.get(key), str) for key in ("name", "value"))
