"""Step 1: whether whoever acts is known, and has a session that may do this."""

from collections.abc import Iterator

from sluicegate.policy.actions import Action, Call, Context
from sluicegate.policy.models.labels import Effect
from sluicegate.policy.models.sessions import Profile
from sluicegate.policy.patterns.names import fits_any
from sluicegate.policy.plan import Plan
from sluicegate.policy.policy import Policy
from sluicegate.reasons import Finding, Reason


def caller_findings(policy: Policy, context: Context, action: Action) -> Iterator[Finding]:
    if context.server not in policy.rules.servers and not (isinstance(action, Call) and action.kind == "host_tool"):
        yield Finding(
            Reason.UNKNOWN_SERVER,
            "No server in the rules connects from this address.",
            "Ask the operator to add the address to a server's addresses.",
        )
    if context.bad_token:
        yield Finding(
            Reason.BAD_TOKEN,
            "The session token is unknown, has expired, or its session has ended.",
            "Start a new session, and send its token.",
        )


def session_findings(
    policy: Policy, context: Context, action: Action, plan: Plan, *, start_up: bool
) -> Iterator[Finding]:
    if not plan.parts:
        return
    if risky := [part for part in plan.parts if not (part.rule.harmless or start_up)]:
        if context.calls == ():
            yield Finding(
                Reason.NO_OPEN_CALL,
                "The server did this outside any tool call.",
                "If it needs this in order to start, ask the operator to give a route for just this at_start: true."
                if context.starting
                else "Outside a call, a route needs effect: read_only, output: trusted and private: false.",
                risky[0].origin,
            )
        elif policy.rules.sessions.gate != "never" and not context.sessions.any_live(context.now):
            yield Finding(
                Reason.NO_SESSION,
                "This needs a session, and none was named or is bound to the server.",
                "Send a session's token in X-Sluicegate-Session or as the proxy password, or bind one to the server.",
                risky[0].origin,
            )
    for name in {session.profile for session in context.sessions.sessions if session.profile}:
        profile = policy.rules.profiles.get(name)
        if profile is None or not _within(profile, context, action, plan):
            yield Finding(
                Reason.OUTSIDE_PROFILE,
                f"The session's profile, {name}, doesn't include this.",
                f"Don't retry. It needs a session with another profile, or the operator to add it to profiles.{name}.",
                profile.origin if profile else None,
            )


def _within(profile: Profile, context: Context, action: Action, plan: Plan) -> bool:
    if isinstance(action, Call):
        listed = "*" in profile.tools or fits_any(action.name, profile.tools_of(context.server))
    else:
        listed = plan.place is not None and not profile.destinations.isdisjoint({"*", plan.place.name})
    return listed and all(
        (profile.writes or part.rule.effect is Effect.READ_ONLY) and (profile.private_reads or not part.rule.private)
        for part in plan.parts
    )
