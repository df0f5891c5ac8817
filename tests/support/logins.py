"""A camera's password check, which counts the logins that it sees, and RTSP behind it."""

import base64
import hashlib
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.client import parse_headers
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.request import parse_http_list, parse_keqv_list

USER = "admin"
PASSWORD = "p@#/?%+ x"
_HASHES = {"MD5": hashlib.md5, "SHA-256": hashlib.sha256}


class Guard:
    """`methods` are `Basic`, or Digest algorithms, in the order in which they are offered."""

    def __init__(self, *methods):
        self.methods = methods
        self.password = PASSWORD
        self.nonce = "first"
        self.realm = "cam"
        """A character for each byte, as Python's HTTP server has its headers."""
        self.bad_logins = 0

    @property
    def challenges(self):
        digest = f'Digest realm="{self.realm}", nonce="{self.nonce}", qop="auth", algorithm='
        return ['Basic realm="cam"' if name == "Basic" else digest + name for name in self.methods]

    def admits(self, verb, path, header):
        if not header:
            return False
        scheme, _, given = header.partition(" ")
        if scheme == "Basic":
            expected = base64.b64encode(f"{USER}:{self.password}".encode()).decode()
            is_right = "Basic" in self.methods and given == expected
        else:
            fields = parse_keqv_list(parse_http_list(given))
            if fields["nonce"] != self.nonce:
                return False
            expected = (self.realm, self._digest(verb, path, fields))
            is_right = (fields["realm"], fields["response"]) == expected
        self.bad_logins += not is_right
        return is_right

    def before(self, serve):
        """For an `HttpCamera`: `serve` answers only those who have logged in."""

        def guarded(reply):
            if self.admits("GET", reply.path, reply.headers["Authorization"]):
                serve(reply)
                return
            reply.send_response(401)
            for challenge in self.challenges:
                reply.send_header("WWW-Authenticate", challenge)
            reply.end_headers()

        return guarded

    def _digest(self, verb, path, fields):
        def hashed(*parts):
            digest = _HASHES[algorithm.removesuffix("-sess")]
            return digest(":".join(parts).encode("latin-1")).hexdigest()

        algorithm = fields.get("algorithm", "MD5")
        secret = hashed(USER, self.realm, self.password.encode().decode("latin-1"))
        if algorithm.endswith("-sess"):
            secret = hashed(secret, self.nonce, fields["cnonce"])
        has_qop = any("qop" in challenge.lower() for challenge in self.challenges)
        fresh = (fields["nc"], fields["cnonce"], "auth") if has_qop else ()
        return hashed(secret, self.nonce, *fresh, hashed(verb, path))


@contextmanager
def guarded_rtsp(guard, port):
    """An address that asks for a login, and then leads to the RTSP server on `port`."""

    class Gate(StreamRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                while line := self.rfile.readline().decode():
                    verb, path, _ = line.split()
                    headers = parse_headers(self.rfile)
                    if guard.admits(verb, path, headers["Authorization"]):
                        self.relay(line + "".join(f"{k}: {v}\r\n" for k, v in headers.items()))
                        return
                    reply = f"RTSP/1.0 401 Unauthorized\r\nCSeq: {headers['CSeq']}\r\n"
                    reply += "".join(f"WWW-Authenticate: {one}\r\n" for one in guard.challenges)
                    self.wfile.write(f"{reply}\r\n".encode())

        def relay(self, request):
            with socket.create_connection(("127.0.0.1", port)) as server:
                server.sendall(f"{request}\r\n".encode())
                other = {server: self.request, self.request: server}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Gate) as gate:
        gate.daemon_threads = True
        threading.Thread(target=gate.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"rtsp://127.0.0.1:{gate.server_address[1]}/cam"
        finally:
            gate.shutdown()
