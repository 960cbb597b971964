# mcp-server-fetch as it is, with nothing added for Sluicegate: docker build -t localhost/mcp-server-fetch .
ARG PYTHON_IMAGE=python:3.13-slim
FROM ${PYTHON_IMAGE}

COPY . /src
RUN if [ -d /src/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/src/wheels; fi \
    && python -m venv --without-pip /opt/server \
    && python -m pip --python /opt/server install --quiet --no-cache-dir mcp-server-fetch==2026.10.24

ENTRYPOINT ["/opt/server/bin/mcp-server-fetch"]
