"""Basic or Digest, whichever the camera asks for.

httpx's own Digest encodes the realm again as UTF-8, but a camera hashes the bytes that it sent.
"""

import base64
import hashlib
import re
import secrets
from email.utils import quote
from urllib.parse import unquote

import httpx

from driftline.media.challenges import method_of, split_challenges, unsupported
from driftline.media.sources import Source

_METHODS = ("Digest SHA-256", "Digest MD5", "Basic")
"""The safest first."""
_FIELD = re.compile(r'(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,\s]*))')
_BYTES = "latin-1"
"""Gives each byte a character, and back."""


class HttpLogin:
    """Sends the password only once it is asked for, and from then on with every request."""

    def __init__(self, source: Source) -> None:
        assert source.address is not None
        user, _, password = source.address.login.partition(":")
        self._source = source
        self._user = unquote(user, _BYTES)
        self._password = unquote(password, _BYTES)
        self._method: str | None = None
        self._fields: dict[str, str] = {}
        self._uses = 0

    def send(self, client: httpx.Client, request: httpx.Request) -> httpx.Response:
        """As `client.send(auth=...)`, which would read a refusal's body however long it is."""
        reply = client.send(self._signed(request), stream=True)
        reply.headers.encoding = _BYTES
        offered = split_challenges(reply.headers.get_list("WWW-Authenticate"))
        # A Digest challenge expires, so a refusal of an old one says nothing of the password.
        if reply.status_code != 401 or not offered or self._method == "Basic":
            return reply
        reply.close()
        self.accept(offered)
        client.cookies.set_cookie_header(request)
        return client.send(self._signed(request), stream=True)

    def accept(self, offered: list[str]) -> None:
        """Answer the safest of these challenges from now on."""
        challenges = {method_of(challenge): challenge for challenge in offered}
        method = next((method for method in _METHODS if method in challenges), None)
        if method is None:
            raise unsupported(self._source, offered)
        found = _FIELD.findall(challenges[method])
        fields = {name.lower(): re.sub(r"\\(.)", r"\1", text or word) for name, text, word in found}
        has_auth = "auth" in re.split(r"[,\s]+", fields.get("qop") or "auth")
        if method != "Basic" and not (has_auth and fields.keys() >= {"realm", "nonce"}):
            raise unsupported(self._source, [challenges[method]])
        self._method = method
        self._fields = fields
        self._uses = 0

    def authorization(self, method: str, path: str) -> str | None:
        """The header for a request of HTTP or RTSP. None until a login has been asked for."""
        if self._method == "Basic":
            login = f"{self._user}:{self._password}".encode(_BYTES)
            return f"Basic {base64.b64encode(login).decode()}"
        return self._digest(method, path) if self._method else None

    def _signed(self, request: httpx.Request) -> httpx.Request:
        request.headers.encoding = _BYTES
        if answer := self.authorization(request.method, request.url.raw_path.decode()):
            request.headers["Authorization"] = answer
        return request

    def _digest(self, method: str, path: str) -> str:
        """The answer of RFC 7616, or of RFC 2069 to a challenge without `qop`."""
        fields = self._fields
        algorithm = fields.get("algorithm") or "MD5"
        self._uses += 1
        count = f"{self._uses:08x}"
        own_nonce = secrets.token_hex(8)
        secret = self._hash(self._user, fields["realm"], self._password)
        if algorithm.lower().endswith("-sess"):
            secret = self._hash(secret, fields["nonce"], own_nonce)
        fresh = (count, own_nonce, "auth") if fields.get("qop") else ()
        response = self._hash(secret, fields["nonce"], *fresh, self._hash(method, path))
        texts = {"username": self._user, "realm": fields["realm"], "nonce": fields["nonce"]}
        texts |= {"uri": path, "response": response}
        if fields.get("opaque"):
            texts["opaque"] = fields["opaque"]
        parts = [f'{name}="{quote(text)}"' for name, text in texts.items()]
        parts.append(f"algorithm={algorithm}")
        if fresh:
            parts.append(f'qop=auth, nc={count}, cnonce="{own_nonce}"')
        return f"Digest {', '.join(parts)}"

    def _hash(self, *parts: str) -> str:
        name = "sha256" if self._method == "Digest SHA-256" else "md5"
        return hashlib.new(name, ":".join(parts).encode(_BYTES)).hexdigest()
