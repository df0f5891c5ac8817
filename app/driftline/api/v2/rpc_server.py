"""Runs the gRPC server inside the caller's event loop, if it has been given a port."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from driftline.api.access import Access
from driftline.api.request_check import Passes
from driftline.api.settings import ServerSettings
from driftline.api.v2.service import Service
from driftline.config.repository_files import NEEDS_TRITON
from driftline.domain.errors import ConfigError

_GRACE_S = 2
_MOST_CALLS = 2048


@asynccontextmanager
async def serve_grpc(
    service: Service | None, access: Access, settings: ServerSettings
) -> AsyncIterator[None]:
    """On the same host as HTTP, and with the same certificate. Raises `ConfigError`."""
    if service is None or (port := service.settings.grpc_port) is None:
        yield
        return
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        import grpc

        from driftline.api.v2.rpc import RpcFront
    except ImportError:
        raise ConfigError(f"--grpc-port needs tritonclient and grpcio. {NEEDS_TRITON}.") from None
    options = {
        "grpc.max_receive_message_length": service.settings.max_request_bytes,
        "grpc.max_send_message_length": -1,
        # Otherwise a second server would share the port, and get half the calls.
        "grpc.so_reuseport": 0,
    }
    server = grpc.aio.server(
        handlers=[RpcFront(service, Passes(access)).handler()],
        options=list(options.items()),
        maximum_concurrent_rpcs=_MOST_CALLS,
    )
    host = settings.host or "0.0.0.0"
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        if cert := settings.tls_cert:
            pair = (settings.tls_key or cert).read_bytes(), cert.read_bytes()
            server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise ConfigError(
            f"Cannot open port {port} on {host} for gRPC. "
            "Stop the program that has it, or choose another with --grpc-port."
        ) from None
    await server.start()
    try:
        yield
    finally:
        await server.stop(_GRACE_S)
