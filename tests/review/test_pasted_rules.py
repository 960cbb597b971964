"""Rules that were copied from a web page or a chat."""

import pytest

from sluicegate.policy.load.problems import BadRules
from tests.support.rules import policy_of

RULES = "version: 1\nservers:\n  app:\n    addresses: [127.0.0.1]\n"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (RULES + "\xa0\xa0\xa0\xa0mode: observe", ":5: there is a no-break space"),
        (RULES.replace("version: 1", "version:\xa01"), "there is a no-break space"),
        (f"```yaml\n{RULES}```", ":1: .* remove the ``` lines"),
        (RULES.replace("1", '"1"', 1), ":1: version has to be a number; remove the quotes"),
        (RULES + "mode:", ":5: mode is empty; use one of enforce, observe"),
    ],
    ids=["indent", "after a colon", "fence", "quoted version", "no value"],
)
def test_the_message_names_the_cause(text, says):
    with pytest.raises(BadRules, match=says):
        policy_of(text)
