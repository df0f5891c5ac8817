"""Signed HTTP requests, after the Standard Webhooks specification."""

import asyncio
import base64
import hmac
import ssl
import time
from contextlib import suppress
from typing import Any

import httpx

from driftline import __version__
from driftline.config.destinations import signing_key
from driftline.domain.destinations import Recipient
from driftline.outputs.delivery import TIMEOUT_S, DeliveryError, encode, tls_context, unreachable

_REPLY_LIMIT_BYTES = 64 * 1024
_GONE = 410
_TOO_LARGE = 413
# Not 400: that is the usual reply to a wrong signature, which is no one event's fault.
_REFUSALS = (_TOO_LARGE, 422)


def signature(key: bytes, id: str, timestamp: int, body: bytes) -> str:
    digest = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


class Webhook:
    """Build it off the event loop."""

    def __init__(self, target: Recipient, timeout_s: float = TIMEOUT_S) -> None:
        self._target = target
        self._timeout_s = timeout_s
        self._key = signing_key(target.secret) if target.secret else None
        self._headers = httpx.Headers({"user-agent": f"Driftline/{__version__}"})
        if target.username:
            login = base64.b64encode(f"{target.username}:{target.password or ''}".encode())
            self._headers["authorization"] = f"Basic {login.decode()}"
        self._headers.update([*target.headers, ("content-type", "application/json")])
        # Unlike a client, a bare transport follows no redirect, takes no proxy from the
        # environment, keeps no cookie and logs no address.
        tls = tls_context(target) or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._transport = httpx.AsyncHTTPTransport(verify=tls)

    async def send(self, data: dict[str, Any], snapshot: bytes | None = None) -> None:
        """Returns once the receiver has taken the event. Raises `DeliveryError`."""
        picture = {"snapshot": base64.b64encode(snapshot).decode()} if snapshot else {}
        message = {"type": f"event.{data['kind']}", "timestamp": data["time"]}
        reply = await self._post(data["id"], encode(message | {"data": data | picture}))
        if reply.status_code == _TOO_LARGE and snapshot:
            await self.send(data)
        elif not reply.is_success:
            raise self._failure(reply)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _post(self, id: str, body: bytes) -> httpx.Response:
        now = int(time.time())
        headers = {**self._headers, "webhook-id": id, "webhook-timestamp": str(now)}
        if self._key:
            headers["webhook-signature"] = signature(self._key, id, now, body)
        try:
            request = httpx.Request("POST", self._target.url, headers=headers, content=body)
            # One limit for the whole exchange, since a reply can trickle for ever.
            async with asyncio.timeout(self._timeout_s):
                reply = await self._transport.handle_async_request(request)
        except (httpx.TransportError, httpx.InvalidURL, OSError, UnicodeError) as error:
            raise unreachable(self._target, error) from None
        await _discard_body(reply)
        return reply

    def _failure(self, reply: httpx.Response) -> DeliveryError:
        status = reply.status_code
        if 300 <= status < 400:
            advice = "Redirects are not followed. Give the final address."
        elif status in (400, 401, 403):
            advice = "Check the signing secret and the login."
        elif status == _GONE:
            advice = "That address has been closed."
        elif status in (404, 405):
            advice = "Check the address's path."
        else:
            advice = "See the receiver's log."
        wait = reply.headers.get("retry-after", "")
        named = f"{status} {httpx.codes.get_reason_phrase(status)}".strip()
        return DeliveryError(
            f"{self._target.origin} answered {named}. {advice}",
            retry_after_s=float(wait) if wait.isdecimal() else 0,
            refused=status in _REFUSALS,
            gone=status == _GONE,
        )


async def _discard_body(reply: httpx.Response) -> None:
    """The status has said it all. A short body is read only so that its connection is kept."""
    try:
        with suppress(httpx.TransportError, OSError):
            async with asyncio.timeout(1):
                async for _ in reply.aiter_raw():
                    if reply.num_bytes_downloaded > _REPLY_LIMIT_BYTES:
                        break
    finally:
        await reply.aclose()
