"""Answers with the endpoint that ran, and with the query and the body as Starlette read them."""

import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


def answer(handler):
    async def endpoint(request):
        if request.headers.get("content-type") == "application/json":
            body = await request.json()
        else:
            async with request.form() as form:
                body = {name: value for name, value in form.items() if isinstance(value, str)}
        read = {"method": request.method, "query": dict(request.query_params), "body": body}
        return JSONResponse(read, headers={"X-Handler": handler})

    return endpoint


if __name__ == "__main__":
    routes = [
        Route("/purge/{id}", answer("guarded")),
        Route("/admin", answer("guarded"), methods=METHODS),
        Route("/{rest:path}", answer("other"), methods=METHODS),
    ]
    uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=0, access_log=False)
