"""Answers with the view that ran, and with the query and the body as Django read them."""

import json
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import JsonResponse
from django.urls import path, re_path


def answer(request, handler, **_):
    body = json.loads(request.body) if request.content_type == "application/json" else request.POST.dict()
    read = {"method": request.method, "query": request.GET.dict(), "body": body}
    return JsonResponse(read, headers={"X-Handler": handler})


urlpatterns = [
    path("purge/<id>", answer, {"handler": "guarded"}),
    # The pattern that Django REST framework's router makes.
    re_path(r"^admin(?:\.(?P<format>[a-z0-9]+))?/?$", answer, {"handler": "guarded"}),
    re_path("", answer, {"handler": "other"}),
]

if __name__ == "__main__":
    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], USE_I18N=False)
    server = make_server("127.0.0.1", 0, get_wsgi_application())
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
