import pytest

from sluicegate.policy.load.loading import load_policy
from sluicegate.policy.load.problems import BadRules

RULES = """\
version: 1
destinations:
  api:
    hosts: [api.test]
    routes:
      - methods: [GET]
        remember: {links: {links_in: $}}
      - methods: [POST]
        %s
"""


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("output: trustd", "did you mean trusted"),
        ("output: {otherwize: hide}", "did you mean otherwise"),
        ("output: {otherwise: hid}", "did you mean hide"),
        ("output: {show: {$.subject: text}}", "identifier"),
        ("output: {trusted_when: {$.by: {absent: true}}}", "would trust an item with no author"),
        ("output: {trusted_when: {$.by: {}}}", "this test is empty"),
        ("ungated: [{remembered: link}]", "nothing remembers 'link'; did you mean links"),
        ("remember: {a: {}}", "exactly one of argument, result and links_in"),
    ],
)
def test_a_mistake_names_its_line_and_its_fix(tmp_path, line, said):
    (path := tmp_path / "rules.yaml").write_text(RULES % line)
    with pytest.raises(BadRules) as raised:
        load_policy(path)
    assert "rules.yaml:9" in str(raised.value)
    assert said in str(raised.value)
