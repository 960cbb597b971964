"""What is valid, but gives something up or is unlikely to be meant. `check` prints these as warnings."""

from collections.abc import Iterator

from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.rules import Rules
from sluicegate.policy.problems import Problem


def cautions(rules: Rules, now: float) -> Iterator[Problem]:
    if rules.mode == "observe":
        yield Problem(rules.origin, "mode is observe, so what these rules would refuse is only recorded")
    for name, server in rules.servers.items():
        if server.mode == "observe":
            yield Problem(server.origin, f"{name} is only observed, so what it would be refused is only recorded")
        if server.mcp and server.mcp.unsafe_command:
            yield Problem(server.mcp.origin, f"{name} runs unconfined (unsafe_command); use command where you can")
        if server.mcp and server.mcp.lock and not server.mcp.lock.exists():
            yield Problem(server.mcp.origin, f"{name} is halted until its lock file exists; run sluicegate pins lock")
    for name, destination in rules.destinations.items():
        tcp, recipients = destination.tcp, destination.recipients
        if tcp and tcp.output == "untrusted" and tcp.effect is not Effect.READ_ONLY and rules.sessions.gate != "never":
            text = f"{name} writes and is untrusted, so outside a tool call its first reply closes it; set its labels"
            yield Problem(tcp.origin, text)
        for entry in (*recipients.allow, *recipients.ungated, *recipients.keep_bcc) if recipients else ():
            if entry.lapses <= now:
                yield Problem(entry.origin, f"this entry lapsed on {entry.until}; remove it, or move its until")
