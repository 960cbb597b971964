"""The cluster's images, built by a Docker engine that ends before the cluster is used."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from tests.support.base_images import copy_repository, node_image, python_image
from tests.support.engine import ROOT, TOOLS, Engine
from tests.support.namespaces import Namespace

_DOCKERFILES = {
    "pause:1": 'FROM python:3.13-slim\nENTRYPOINT ["sleep", "infinity"]',
    "mailer:1": 'FROM node:22-slim\nCOPY server.mjs /\nRUN rm /usr/bin/sh\nCMD ["node", "/server.mjs"]',
    # It speaks stdio, has no shell, and asks for Sluicegate's own user.
    "fetcher:1": """FROM python:3.13-slim
        COPY wheels /wheels
        RUN python -m pip install --quiet --no-index --find-links /wheels mcp-server-fetch && rm /usr/bin/sh
        USER 10001
        ENTRYPOINT ["python", "-m", "mcp_server_fetch"]""",
}


def build_images(archive):
    with Namespace() as network, Engine(network) as engine, ThreadPoolExecutor() as pool:
        bases = [pool.submit(make, engine) for make in (python_image, node_image)]
        repository, context = engine.folder / "repository", engine.folder / "context"
        copy_repository(repository)
        shutil.copytree(TOOLS / "fetcher-wheels", context / "wheels")
        shutil.copy(ROOT / "compose/mailer/server.mjs", context)
        builds = {"sluicegate:1": (repository / "compose/Dockerfile", repository)}
        for name, text in _DOCKERFILES.items():
            (context / name).write_text(text)
            builds[name] = (context / name, context)
        for base in bases:
            base.result()

        def build(name):
            engine.docker("build", "--network=none", "--tag", name, "--file", *builds[name])

        list(pool.map(build, builds))
        engine.docker("save", "--output", archive, "python:3.13-slim", *builds)
