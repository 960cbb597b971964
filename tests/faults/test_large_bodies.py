"""Long data is worked on a piece at a time, so that other connections go on. The seams mustn't hide anything."""

import pytest

from secrets_broker import fields
from secrets_broker.errors import ForeignCredential


@pytest.mark.parametrize("separator", [b"&", b";", b"&++"])
def test_a_strangers_token_is_found_wherever_it_stands_in_a_long_form(separator):
    for length in range(fields._WINDOW - 30, fields._WINDOW + 5):
        start = b"a=".ljust(length, b"x")
        for end in (b"", b"&b=1"):
            fields.check_form_token(start + separator + b"access_token=ours" + end, "ours")
            fields.check_form_token(start + b"access_token=text" + end, "ours")
            with pytest.raises(ForeignCredential):
                fields.check_form_token(start + separator + b"access_token=ours-not" + end, "ours")
