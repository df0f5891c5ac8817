import base64
import itertools
import json
import time
from contextlib import aclosing

import pytest

from driftline.config.destinations import signing_key
from driftline.outputs.delivery import DeliveryError, event_json
from driftline.outputs.webhook import Webhook, signature
from tests.support.alerts import destination, event
from tests.support.receiver import Receiver, certificate, home_made_certificate


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started


async def send(receiver, sent=None, snapshot=None, timeout_s=60, **settings):
    target = destination(**receiver.settings, **settings).target
    async with aclosing(Webhook(target, timeout_s)) as webhook:
        await webhook.send(event_json(sent or event()), snapshot)


def test_the_signature_is_that_of_the_reference_libraries():
    key = signing_key("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signed = signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", 1614265330, b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


async def test_a_request_is_signed_now_and_goes_through_no_proxy(receiver, monkeypatch):
    truck = event("Hof ü", "zone", at=86400.5, attributes={"type": "truck"}, place="yard")
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        await send(receiver, truck, b"jpeg", username="u", password="p", headers={"X-Key": "k"})
    (request,) = receiver.taken
    assert request.is_signed and not proxy.requests
    assert abs(int(request.headers["webhook-timestamp"]) - time.time()) < 300
    assert (request.headers["authorization"], request.headers["x-key"]) == ("Basic dTpw", "k")
    body = json.loads(request.body)
    assert (body["type"], body["timestamp"]) == ("event.zone", "1970-01-02T00:00:00.500Z")
    assert request.headers["webhook-id"] == request.data["id"] == truck.id
    assert (request.data["camera"], request.data["text"]) == ("Hof ü", "A truck entered the yard")
    assert base64.b64decode(request.data["snapshot"]) == b"jpeg"


async def test_a_redirect_is_not_followed(receiver):
    with Receiver() as other:
        head = f"HTTP/1.1 307 -\r\nlocation: {other.url}\r\ncontent-length: 0\r\n\r\n"
        receiver.reply = lambda _: [head.encode()]
        with pytest.raises(DeliveryError, match="Redirects are not followed"):
            await send(receiver)
    assert not other.requests


async def test_a_failure_says_when_to_retry_and_quotes_neither_path_nor_reply(receiver):
    receiver.reply = lambda _: [
        b"HTTP/1.1 429 hush\r\nretry-after: 7\r\ncontent-length: 4\r\n\r\nhush"
    ]
    with pytest.raises(DeliveryError, match="429 Too Many Requests") as busy:
        await send(receiver)
    assert (busy.value.retry_after_s, busy.value.refused) == (7, False)
    receiver.reply = lambda _: [b"hush hush\r\n\r\n"]
    with pytest.raises(DeliveryError, match="connection broke") as garbled:
        await send(receiver)
    with receiver.stopped(), pytest.raises(DeliveryError, match="was refused") as away:
        await send(receiver)
    assert not any("hush" in str(raised.value) for raised in (busy, garbled, away))


async def test_an_endless_reply_is_cut_short(receiver):
    receiver.reply = lambda _: itertools.chain(
        [b"HTTP/1.1 200 -\r\n\r\n"], itertools.repeat(b"x" * 9999)
    )
    await send(receiver)

    def trickle(_):
        yield b"HTTP/1.1 200 -\r\nx: "
        while True:
            time.sleep(0.02)
            yield b"x"

    receiver.reply = trickle
    with pytest.raises(DeliveryError, match="did not answer in time"):
        await send(receiver, timeout_s=0.2)


async def test_an_event_too_large_with_its_snapshot_goes_without(receiver):
    receiver.reply = lambda request: 413 if "snapshot" in request.data else 204
    await send(receiver, snapshot=b"jpeg")
    assert (len(receiver.requests), len(receiver.taken)) == (2, 1)


async def test_a_certificate_must_be_trusted(tmp_path):
    with Receiver(tls := certificate(tmp_path)) as receiver:
        with pytest.raises(DeliveryError, match="certificate is not trusted"):
            await send(receiver)
        await send(receiver, ca_certificate=tls[0].read_text())
    assert len(receiver.taken) == 1


async def test_a_home_made_authority_is_trusted_for_its_own_certificates_only(tmp_path):
    tls, authority = home_made_certificate(tmp_path)
    with Receiver(tls) as receiver:
        await send(receiver, ca_certificate=authority.read_text())
    assert len(receiver.taken) == 1
    with (
        Receiver(certificate(tmp_path)) as stranger,
        pytest.raises(DeliveryError, match="certificate is not trusted"),
    ):
        await send(stranger, ca_certificate=authority.read_text())
