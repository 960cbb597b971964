# The context is the repository's root: docker build -f compose/Dockerfile .
ARG PYTHON_IMAGE=python:3.13-slim
FROM ${PYTHON_IMAGE}

RUN command -v nft || { \
        apt-get update && apt-get install --yes --no-install-recommends nftables && rm -rf /var/lib/apt/lists/*; \
    }
RUN echo "sluicegate:x:10001:10001::/tmp:/usr/sbin/nologin" >>/etc/passwd \
    && echo "sluicegate:x:10001:" >>/etc/group \
    && install -d -o 10001 -g 10001 -m 711 /var/lib/sluicegate /run/keys \
    && install -d -o 10001 -g 10001 -m 755 /var/lib/sluicegate/public

COPY . /src
RUN if [ -d /src/compose/wheels ]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=/src/compose/wheels; fi \
    && python -m venv --without-pip /opt/sluicegate \
    && python -m pip --python /opt/sluicegate install --quiet --no-cache-dir -c /src/constraints.txt "/src[all]" \
    && install /src/compose/bin/* /usr/local/bin

ENV SLUICEGATE_RULES=/etc/sluicegate/rules \
    SLUICEGATE_STATE=/var/lib/sluicegate \
    SLUICEGATE_ADMIN=127.0.0.1:8081 \
    SLUICEGATE_TRANSPARENT=0.0.0.0:8443 \
    SLUICEGATE_DNS=0.0.0.0:5353
HEALTHCHECK --interval=3s --timeout=10s --start-period=120s CMD ["sluicegate-ready"]
# Root sets the firewall, and then becomes user 10001 for good.
ENTRYPOINT ["sluicegate-start"]
