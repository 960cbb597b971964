"""A caller of the library may hold its headers in something other than a tuple."""

import pytest

from secrets_broker.http import Request, without
from secrets_broker.key import Key
from secrets_broker.sigv4 import signed

HEADERS = (("Host", "email.example"), ("Accept", "*/*"))


@pytest.mark.parametrize("kind", [tuple, list, iter])
@pytest.mark.parametrize(("names", "kept"), [(["cookie"], HEADERS), (["accept"], HEADERS[:1])])
def test_the_headers_that_are_kept_come_as_a_tuple(kind, names, kept):
    assert without(kind(HEADERS), names) == kept


def test_a_request_with_a_list_of_headers_is_signed():
    request = Request("GET", "https", "email.example", 443, "/", list(HEADERS))
    headers = signed(request, Key("secret", "AKIAREAL"), "ses", "us-east-1").headers
    assert headers[:2] == HEADERS
    assert "Credential=AKIAREAL/" in dict(headers)["Authorization"]
