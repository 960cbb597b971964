"""GitHub links to a list's other pages by the repository's id, which the rules may know only by its name."""

import re

from secrets_broker.http import Headers, Request

_BY_NAME = re.compile(r"((?:/api/v3)?)/repos/[\w.-]+/[\w.-]+(/[\w./-]+)", re.ASCII)


def with_named_pages(request: Request, headers: Headers) -> Headers:
    """The response's headers, with each link to a page of the same list spelled as the request was."""
    if not (named := _BY_NAME.fullmatch(request.path)):
        return headers
    by_id = re.compile(rf"<{re.escape(request.origin + named[1])}/repositories/[0-9]+{re.escape(named[2])}\?")
    by_name = f"<{request.origin}{request.path}?"
    return tuple((name, by_id.sub(by_name, value) if name.lower() == "link" else value) for name, value in headers)
