import pytest

from sluicegate.errors import OperatorError
from tests.support.rules import policy_of

RULES = """
version: 1
destinations:
  api: {%s, secret: key, recipients: {allow: ["*"]}}
secrets:
  key: {placeholder: the-placeholder, value: {env: KEY}%s}
"""


@pytest.mark.parametrize("preset", ["twilio", "mailjet", "ses"])
def test_half_a_login_is_refused_when_the_rules_are_read(preset):
    with pytest.raises(OperatorError, match="only half a login; add key_id"):
        policy_of(RULES % (f"preset: {preset}", ""))
    assert policy_of(RULES % (f"preset: {preset}", ", key_id: public")).rules.secrets["key"].key_id == "public"


def test_a_listed_user_name_does_for_key_id():
    policy = policy_of(RULES % ("preset: twilio, credential: {basic_user: ACreal}", ""))
    assert policy.rules.destinations["api"].credential.basic_user == ("ACreal",)
