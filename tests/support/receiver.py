"""A webhook receiver on loopback, which checks signatures as the specification tells it to."""

import base64
import hmac
import json
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.rtsp import free_port

KEY = bytes(range(32))
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def data(self):
        return json.loads(self.body)["data"]

    @property
    def is_signed(self):
        parts = self.headers["webhook-id"], self.headers["webhook-timestamp"], self.body.decode()
        expected = base64.b64encode(hmac.digest(KEY, ".".join(parts).encode(), "sha256"))
        return self.headers.get("webhook-signature") == f"v1,{expected.decode()}"


class Receiver:
    """Use as a context manager. `reply` takes a request, and gives a status or raw chunks."""

    def __init__(self, tls=None):
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hooks/hush-hush"
        self.settings = {"url": self.url, "secret": SECRET}
        self.requests, self.taken = [], []
        self.reply = lambda request: 204
        self._tls, self._server, self._connections = tls, None, []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def ids(self):
        return [request.headers["webhook-id"] for request in list(self.taken)]

    def start(self):
        self._server = server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        server.receiver, server.connections = self, self._connections
        server.handle_error = lambda *_: None
        if self._tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()
        while self._connections:
            with suppress(OSError):
                self._connections.pop().shutdown(socket.SHUT_RDWR)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        self.server.connections.append(self.request)
        super().setup()

    def do_POST(self):
        receiver, size = self.server.receiver, int(self.headers["content-length"])
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, self.rfile.read(size))
        if len(request.body) < size:
            return
        receiver.requests.append(request)
        reply = receiver.reply(request)
        if isinstance(reply, int):
            receiver.taken += [request] * (reply < 300)
            reply = [f"HTTP/1.1 {reply} -\r\ncontent-length: 0\r\n\r\n".encode()]
        for chunk in reply:
            self.wfile.write(chunk)


def home_made_certificate(folder):
    """One for 127.0.0.1 and its key, and the authority that signed it, as tutorials make them."""
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for arguments in (
        f"req -x509 {key} -subj /CN=home -keyout ca.key -out ca.pem",
        f"req {key} -subj /CN=test -keyout key.pem -out request.pem",
        "x509 -req -in request.pem -CA ca.pem -CAkey ca.key -extfile names -out cert.pem",
    ):
        subprocess.run(["openssl", *arguments.split()], check=True, capture_output=True, cwd=folder)
    return (folder / "cert.pem", folder / "key.pem"), folder / "ca.pem"


def certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    paths = folder / "cert.pem", folder / "key.pem"
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    arguments = [*command.split(), "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(arguments, check=True, capture_output=True)
    return paths
