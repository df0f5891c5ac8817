"""One connection to an MQTT broker. Everything is sent at QoS 1."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from driftline.domain.destinations import Recipient
from driftline.outputs.delivery import TIMEOUT_S, DeliveryError, unreachable

_KEEPALIVE_S = 30
_INCOMING_LIMIT = 100

# The library's own lines repeat the errors that it raises.
_SILENT = logging.Logger("mqtt", logging.CRITICAL + 1)


class Broker:
    """Every method raises `DeliveryError` once the connection is lost."""

    def __init__(self, client: aiomqtt.Client, target: Recipient) -> None:
        self._client = client
        self._target = target

    async def publish(self, topic: str, payload: bytes, *, retain: bool = False) -> None:
        """Returns once the broker has acknowledged it."""
        await _checked(self._client.publish(topic, payload, qos=1, retain=retain), self._target)

    async def subscribe(self, topic: str) -> None:
        await _checked(self._client.subscribe(topic, qos=1), self._target)

    async def receive(self) -> aiomqtt.Message:
        """The next message on any subscribed topic."""
        try:
            return await anext(self._client.messages)
        except aiomqtt.MqttError:
            raise DeliveryError(
                f"The connection to {self._target.origin} was lost. See the broker's log."
            ) from None


@asynccontextmanager
async def connect(
    target: Recipient,
    tls: ssl.SSLContext | None,
    client_id: str,
    will: tuple[str, bytes] | None = None,
) -> AsyncIterator[Broker]:
    """However the connection ends, the broker then retains the `will`: a topic and a payload."""
    address = urlsplit(target.url)
    client = _Client(
        address.hostname or "",
        address.port or (8883 if tls else 1883),
        username=target.username,
        password=target.password,
        identifier=client_id,
        will=will and aiomqtt.Will(*will, qos=1, retain=True),
        tls_context=tls,
        timeout=TIMEOUT_S,
        keepalive=_KEEPALIVE_S,
        max_queued_incoming_messages=_INCOMING_LIMIT,
        socket_options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)],
        logger=_SILENT,
    )
    # It connects on a thread that cannot be cancelled, so it is left to finish and then closed.
    opening = asyncio.ensure_future(client.__aenter__())
    try:
        await _checked(asyncio.shield(opening), target)
        yield Broker(client, target)
    finally:
        opening.add_done_callback(client.hang_up)


class _Client(aiomqtt.Client):
    def hang_up(self, opening: "asyncio.Future[_Client]") -> None:
        """Close the socket at once, and without the goodbye that would cancel the will.

        aiomqtt's own exit waits for a broker that may be hung, and its failed entry leaves the
        socket open, where a late answer would bring a second session to life.
        """
        self._client._sock_close()
        for outcome in (opening, self._disconnected):
            if outcome.done() and not outcome.cancelled():
                outcome.exception()


async def _checked(call: Awaitable[object], target: Recipient) -> None:
    try:
        await call
    except MqttConnectError as error:
        raise DeliveryError(
            f"{target.origin} turned the connection down: {str(error).partition('] ')[2]}. "
            "Check the username and password."
        ) from None
    except (aiomqtt.MqttError, OSError) as error:
        raise unreachable(target, error) from None
    # Before Python 3.12, `wait_for` swallows a cancellation that comes with the answer.
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
