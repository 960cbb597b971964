"""The tests that a rule file carries."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sluicegate.policy.models.base import Keyword, Model, Name, folded
from sluicegate.policy.models.destinations import Method, listed
from sluicegate.policy.patterns.urls import parse_url
from sluicegate.reasons import Reason


def _url(text: str) -> str:
    try:
        parse_url(text)
    except ValueError:
        raise ValueError(f"{text!r} isn't a URL; write one such as https://api.corp.example/things") from None
    return text


class SampleRequest(Model):
    method: Method = "GET"
    """Its method."""
    url: Annotated[str, AfterValidator(_url)]
    """Its whole URL."""
    headers: dict[str, str] = Field(default_factory=dict)
    """Any headers."""
    json_body: Any = Field(None, alias="json")
    """A JSON body."""
    form: dict[str, Any] | None = None
    """A URL-encoded body."""
    body: str | None = None
    """Any other body."""


class SampleCall(Model):
    tool: str
    """Its name."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Its arguments."""


class Expectation(Model):
    verdict: Literal["allow", "strip", "ask", "deny"] = "deny"
    """allow also accepts a send that lost its Bcc."""
    deny: Annotated[Reason, Keyword] | None = None
    """The reason that it is refused for."""


def _expectation(value: Any) -> Any:
    return {"verdict": folded(value)} if isinstance(value, str) else value


Expected = Annotated[
    Expectation,
    BeforeValidator(_expectation, json_schema_input_type=Literal["allow", "strip", "ask", "deny"] | Expectation),
]


class StepDuringCall(Model):
    request: SampleRequest
    """An HTTP request by the server at which the call is open."""
    expect: Expected
    """allow, strip, ask, deny or {deny: REASON}."""


class Step(Model):
    server: Name | None = None
    """Who acts. Left out, the call is to a host tool."""
    request: SampleRequest | None = None
    """An HTTP request."""
    call: SampleCall | None = None
    """A tool call."""
    expect: Expected
    """allow, strip, ask, deny or {deny: REASON}."""
    result: Any = None
    """What comes back, as JSON or as text, for rules that read it. Left out, a stranger is taken to have written it."""
    during: tuple[StepDuringCall, ...] = ()
    """What the server sends while the call is open, in order. Each request is held to the call."""
    grant: bool = False
    """For a call that asks: a person approves it, and gives the widest grant that the rules allow."""

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if (self.request is None) == (self.call is None):
            raise ValueError("a step needs either request or call")
        if self.request and not self.server:
            raise ValueError("a request needs the server that sends it; add server: NAME")
        if self.grant and not (self.call and self.expect.verdict == "ask"):
            raise ValueError("grant is for a call with expect: ask; add those, or remove it")
        if self.during and not (self.call and self.server and self.expect.verdict == "allow" and not self.expect.deny):
            raise ValueError("during is for a call to a server that is expected to be allowed; add those, or remove it")
        return self


class SampleSession(Model):
    tainted: bool = False
    """It starts tainted."""
    private: bool = False
    """It starts private."""
    profile: Name | None = None
    """Its profile."""
    values: dict[Name, Annotated[tuple[str, ...], BeforeValidator(listed, json_schema_input_type=str | list[str])]] = (
        Field(default_factory=dict)
    )
    """Its values, as `session new --set` gives them."""


class RuleTest(Model):
    name: str
    """What it shows."""
    session: SampleSession | None = Field(default_factory=SampleSession)
    """The one session of all its steps. With null, there is none."""
    steps: Annotated[tuple[Step, ...], Field(min_length=1)]
    """Run in order, each with the labels that the ones before it caused."""
