"""A simulated ONVIF camera's device and media services, with the faults of real ones on request."""

import base64
import hashlib
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote
from xml.etree import ElementTree

from tests.support import onvif_replies as replies
from tests.support.logins import PASSWORD, USER, Guard

_PREFIXES = {name: prefix for prefix, name in replies.NAMESPACES.items()}
_TOKEN_LIFE = timedelta(minutes=5)


class OnvifCamera:
    """A context manager. It admits `USER` with `PASSWORD`.

    `login` is `token`, a Digest algorithm, or None. It declines the calls that it `lacks`, such as
    `tds:GetServices`, and wants a login for all but the `public` ones. Its replies say that its
    services are at `claims`. If it `is_sloppy`, they break the schema.
    """

    def __init__(
        self,
        profiles,
        name="Front door",
        login="token",
        media=("trt", "tr2"),
        clock_ahead=timedelta(),
        lacks=(),
        public=("tds:GetSystemDateAndTime",),
        claims=None,
        is_sloppy=False,
        at=("127.0.0.1", 0),
    ):
        self.profiles = profiles
        self.scopes = [
            "onvif://www.onvif.org/Profile/Streaming",
            "onvif://www.onvif.org/hardware/SIM-1",
            f"onvif://www.onvif.org/name/{quote(name, safe='')}",
        ]
        self.exchanges = []
        """Each request's body, with its reply's."""
        self._login = login
        self._media = media
        self._clock_ahead = clock_ahead
        self._lacks = lacks
        self._public = public
        self._is_sloppy = is_sloppy
        self._guard = Guard(login)
        self._nonces = set()
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                camera.answer(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(at, Handler)
        self.port = self._server.server_address[1]
        self.address = f"{at[0]}:{self.port}"
        self._base = f"http://{claims or self.address}"
        self.url = f"{self._base}/onvif/device_service"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def bad_logins(self):
        return self._guard.bad_logins

    def answer(self, http):
        asked = http.rfile.read(int(http.headers["Content-Length"]))
        message = ElementTree.fromstring(asked)
        request = message.find("{*}Body")[0]
        namespace, operation = request.tag[1:].split("}")
        prefix = _PREFIXES[namespace]
        call = f"{prefix}:{operation}"
        if http.path != f"/onvif/{'device_service' if prefix == 'tds' else prefix}":
            http.send_error(404)
            return
        status = 400
        if call not in self._public and not self._admits(http, message):
            status = 400 if self._login == "token" else 401
            body = replies.fault("NotAuthorized")
        elif call in self._lacks or (content := self._content(call, request)) is None:
            body = replies.fault("ActionNotSupported")
        else:
            status = 200
            body = replies.tags(prefix, **{f"{operation}Response": content})
        reply = replies.envelope(replies.sloppy(body) if self._is_sloppy else body)
        self.exchanges.append((asked, reply))
        http.send_response(status)
        if status == 401:
            http.send_header("WWW-Authenticate", *self._guard.challenges)
        http.send_header("Content-Type", "application/soap+xml; charset=utf-8")
        http.send_header("Content-Length", len(reply))
        http.end_headers()
        http.wfile.write(reply)

    def _content(self, call, request):
        token = request.findtext("{*}ProfileToken")
        uri = next((profile.uri for profile in self.profiles if profile.name == token), None)
        return {
            "tds:GetSystemDateAndTime": replies.clock(self._now()),
            "tds:GetServices": replies.services(self._base, self._media),
            "tds:GetCapabilities": replies.capabilities(self._base),
            "tds:GetScopes": replies.scopes(self.scopes),
            "trt:GetProfiles": "".join(map(replies.profile_1, self.profiles)),
            "tr2:GetProfiles": "".join(map(replies.profile_2, self.profiles)),
            "trt:GetStreamUri": uri and replies.uri_1(uri),
            "tr2:GetStreamUri": uri and replies.uri_2(uri),
        }.get(call)

    def _now(self):
        return datetime.now(UTC) + self._clock_ahead

    def _admits(self, http, message):
        if self._login != "token":
            header = http.headers["Authorization"]
            return self._login is None or self._guard.admits("POST", http.path, header)
        token = message.find(".//{*}UsernameToken")
        if token is None:
            return False
        nonce = base64.b64decode(token.findtext("{*}Nonce"))
        created = token.findtext("{*}Created")
        digest = hashlib.sha1(nonce + created.encode() + PASSWORD.encode()).digest()
        is_right = (
            token.findtext("{*}Username") == USER
            and base64.b64decode(token.findtext("{*}Password")) == digest
            and abs(datetime.fromisoformat(created) - self._now()) < _TOKEN_LIFE
            and nonce not in self._nonces
        )
        self._nonces.add(nonce)
        self._guard.bad_logins += not is_right
        return is_right
