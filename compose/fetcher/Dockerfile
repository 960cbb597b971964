# A server that only speaks stdio. socat starts one process for each connection, and the gateway opens one a session.
ARG PYTHON_IMAGE=python:3.13-slim
FROM ${PYTHON_IMAGE}

RUN command -v socat || { \
        apt-get update && apt-get install --yes --no-install-recommends socat && rm -rf /var/lib/apt/lists/*; \
    }

COPY . /src
RUN if [ -d /src/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/src/wheels; fi \
    && python -m venv --without-pip /opt/server \
    && python -m pip --python /opt/server install --quiet --no-cache-dir mcp-server-fetch==2026.10.24

ENTRYPOINT ["socat", "TCP-LISTEN:8000,fork,reuseaddr,nodelay"]
# Every name resolves to Sluicegate's private address here. Sluicegate checks the real one.
CMD ["EXEC:/opt/server/bin/mcp-server-fetch --allow-private-ips"]
