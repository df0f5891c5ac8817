"""Run the app inside the caller's event loop.

with listen(settings) as listener:  # First, so that a busy port is found before models load.
    ...
    async with serve(listener, site, store, settings) as link:
        print(link)
        await stopped.wait()
"""

import asyncio
import errno
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from driftline.api.app import create_app
from driftline.api.settings import ServerSettings
from driftline.api.v2.rpc_server import serve_grpc
from driftline.api.v2.service import Service
from driftline.domain.errors import ConfigError
from driftline.domain.site import Site
from driftline.serving.repository import Repository
from driftline.storage.store import Store

_GRACE_S = 2
_SOCKET_MESSAGE_BYTES = 64 * 1024


def listen(settings: ServerSettings) -> socket.socket:
    """Check the TLS files and take the port, or raise `ConfigError`."""
    _check_tls(settings)
    host = settings.host
    port = settings.port
    if not 0 <= port <= 65535:
        raise ConfigError(f"{port} is not a port. Give --port a number from 1 to 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
        # asyncio leaves Nagle on for such a socket, and a body then waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None)
    if code == errno.EADDRINUSE:
        raise ConfigError(
            f"Port {port} on {host} is already in use. "
            "Stop the program that has it, or choose another with --port."
        )
    if code == errno.EACCES:
        raise ConfigError(f"This user may not open port {port}. Choose a --port above 1023.")
    raise ConfigError(
        f"Cannot listen on {host!r}. Give --host one of this machine's addresses, or 0.0.0.0."
    )


@asynccontextmanager
async def serve(
    listener: socket.socket,
    site: Site,
    store: Store,
    settings: ServerSettings,
    models: Repository | None = None,
) -> AsyncIterator[str]:
    """Serve until the block ends. Yields the link that logs a browser in as an admin."""
    v2 = Service(models, settings.v2) if models else None
    app = create_app(site, store, settings, v2)
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        forwarded_allow_ips=list(settings.trusted_proxies) or None,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        timeout_graceful_shutdown=_GRACE_S,
        ws_max_size=_SOCKET_MESSAGE_BYTES,
    )
    server = _EmbeddedServer(config)
    # Entered here, because uvicorn answers a failed start-up by exiting the process.
    async with app.router.lifespan_context(app), serve_grpc(v2, app.state.context.access, settings):
        link = f"{_base_url(listener, settings)}/login#token={app.state.login_secret}"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            while not server.started and not serving.done():
                await asyncio.sleep(0.01)
            if serving.done():
                serving.result()
            yield link
        finally:
            app.state.context.closing.set()
            server.should_exit = True
            await serving


class _EmbeddedServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to whoever owns the event loop."""
        yield


def _base_url(listener: socket.socket, settings: ServerSettings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    scheme = "https" if settings.tls_cert else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _check_tls(settings: ServerSettings) -> None:
    cert = settings.tls_cert
    key = settings.tls_key
    if cert is None:
        if key is not None:
            raise ConfigError("A TLS key was given without its certificate. Give both.")
        return
    try:
        # The empty password stops OpenSSL from prompting for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password="")
    except OSError as error:
        raise ConfigError(
            f"Cannot load the TLS certificate {cert} and its key: {error.strerror}. "
            "Give a PEM certificate and its unencrypted PEM key."
        ) from None
