"""What it costs to tell a stranger's text from the rest, in a result of 500 items and 100 KB.

Run from the repository root: python -m bench.provenance
"""

import json
import secrets
import statistics
import time

from sluicegate.policy.actions import Call
from sluicegate.policy.decide import decide
from sluicegate.policy.provenance.review import reviewer_for
from tests.support.rules import context, policy_of, session

RULES = """
version: 1
sessions: {check_text: %s}
servers:
  mail:
    mcp:
      command: [mail-server]
      tools:
        inbox:
          effect: read_only
          output:
            items: $.mails[*]
            trusted_when: {$.sender: {in: [corp.example]}}
            show: {$.id: identifier, $.date: time}
            otherwise: %s
"""


def inbox(senders):
    """Every tenth sender is a stranger. Each is new, so that no address comes from a cache."""
    name = secrets.token_hex(2)
    mails = [
        {
            "id": f"18c{number:013x}",
            "date": "2030-01-31T17:00:00Z",
            "sender": f"{name}{number % senders}@{'corp' if number % 10 else 'other'}.example",
            "body": "The figures for the quarter are attached, and we meet on Friday to go through all of them.",
        }
        for number in range(500)
    ]
    return {"content": [{"type": "text", "text": json.dumps({"mails": mails})}]}


def milliseconds(reviewer, result):
    start = time.process_time()
    review = reviewer.review(result, str)
    assert review.taints or review.hidden
    return (time.process_time() - start) * 1000


def main():
    for check_text, otherwise in ("false", "taint"), ("false", "hide"), ("true", "hide"):
        policy, asked = policy_of(RULES % (check_text, otherwise)), context("mail", session())
        call = Call("inbox", {})
        reviewer = reviewer_for(policy, asked, call, decide(policy, asked, call))
        for senders in 50, 500:
            results = [inbox(senders) for _ in range(51)]
            took = statistics.median(milliseconds(reviewer, each) for each in results)
            size = len(results[0]["content"][0]["text"]) / 1000
            print(f"{size:.0f} KB, {senders} senders, otherwise: {otherwise}, check_text: {check_text}: {took:.1f} ms")


if __name__ == "__main__":
    main()
