"""What the rules let one session read and send."""

import time

from fastapi import APIRouter, Response

from sluicegate.admin.console.diagram import diagram_of, place_of
from sluicegate.admin.console.frame import render
from sluicegate.admin.console.logins import SignedIn
from sluicegate.admin.deps import TheEnforcer
from sluicegate.explain.trifecta import trifecta

router = APIRouter(prefix="/console")


@router.get("/trifecta")
async def trifecta_page(enforcer: TheEnforcer, login: SignedIn) -> Response:
    policy = enforcer.policy
    survey = trifecta(policy, time.time())
    values = {"survey": survey, "diagram": diagram_of(survey), "digest": policy.digest}
    return await render(enforcer, login, "trifecta", **values, place_of=place_of)
