"""Basic or Digest, whichever the camera asks for."""

import re
from urllib.parse import unquote_to_bytes

import httpx

from driftline.media.challenges import method_of, split_challenges, unsupported
from driftline.media.sources import Source

_METHODS = ("Digest SHA-256", "Digest MD5", "Basic")
"""The safest first."""
_FIELD = re.compile(r'(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[^,\s]*)')


class Login:
    """Sends the password only once it is asked for, and from then on with every request."""

    def __init__(self, source: Source) -> None:
        assert source.address is not None
        user, _, password = source.address.login.partition(":")
        self._source = source
        self._credentials = unquote_to_bytes(user), unquote_to_bytes(password)
        self._accepted: httpx.Auth | None = None

    def send(self, client: httpx.Client, request: httpx.Request) -> httpx.Response:
        """As `client.send(auth=...)`, which would read a refusal's body however long it is."""
        signed = next(self._accepted.auth_flow(request)) if self._accepted else request
        reply = client.send(signed, stream=True)
        offered = split_challenges(reply.headers.get_list("WWW-Authenticate"))
        # A Digest challenge expires, so a refusal of an old one says nothing of the password.
        if reply.status_code != 401 or not offered or isinstance(self._accepted, httpx.BasicAuth):
            return reply
        reply.close()
        return client.send(self._answer(request, reply, offered), stream=True)

    def _answer(
        self, request: httpx.Request, reply: httpx.Response, offered: list[str]
    ) -> httpx.Request:
        challenges = {method_of(challenge): challenge for challenge in offered}
        method = next((method for method in _METHODS if method in challenges), None)
        if method is None:
            raise unsupported(self._source, offered)
        if method == "Basic":
            self._accepted = httpx.BasicAuth(*self._credentials)
            return next(self._accepted.auth_flow(request))
        self._accepted = httpx.DigestAuth(*self._credentials)
        flow = self._accepted.auth_flow(request)
        next(flow)
        reply.headers["WWW-Authenticate"] = _tidied(challenges[method])
        try:
            return flow.send(reply)
        except (httpx.ProtocolError, NotImplementedError, ValueError):
            raise unsupported(self._source, [challenges[method]]) from None


def _tidied(challenge: str) -> str:
    """httpx needs commas between the fields and names in lower case, and takes no empty `qop`."""
    fields = (f"{name.lower()}={value}" for name, value in _FIELD.findall(challenge))
    return "Digest " + ", ".join(field for field in fields if field != 'qop=""')
