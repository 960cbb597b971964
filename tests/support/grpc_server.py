"""A grpcio server for rpc.example."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import grpc


@contextmanager
def grpc_server(handler, authority):
    """Yields its two ports: `secure`, with a certificate from the authority, and `plain`."""
    server, pem = grpc.server(ThreadPoolExecutor(16), [handler]), authority.issue(["rpc.example"])
    secure = server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(pem, pem)]))
    plain = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield SimpleNamespace(secure=secure, plain=plain)
    finally:
        server.stop(None).wait()
