"""A field that no rule reads is found in any spelling, and in a body of any length."""

import pytest

from sluicegate.payloads.limits import QUICK
from sluicegate.payloads.overrides import stray_field
from tests.support.payloads import FORM, JSON, post


@pytest.mark.parametrize("padding", ["", "x" * QUICK], ids=["short", "long"])
@pytest.mark.parametrize(
    ("kind", "body"),
    [
        *((FORM, f"a=PAD&{name}=PUT") for name in ("_method", ".METHOD", "%5Fmethod", "_me%74hod")),
        *((JSON, f'{{"a":"PAD","{name}":"PUT"}}') for name in ("_Method", r"\u005fmethod", r"_metho\u0064")),
    ],
)
def test_the_field_is_found(kind, body, padding):
    assert stray_field(post(body.replace("PAD", padding).encode(), kind), "_method") == ["PUT"]


@pytest.mark.parametrize("body", [b'{"a": ', b'{"payment_method": ', b'{"100%": ', b'{"\\u00e9": '])
def test_a_body_that_doesnt_name_it_may_be_malformed(body):
    assert stray_field(post(body, JSON), "_method") == []
