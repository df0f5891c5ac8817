"""A sender's way to a webhook."""

import time
import uuid
from contextlib import aclosing
from functools import partial

from driftline.alerts.live_settings import LiveSettings
from driftline.alerts.sender import Deliver
from driftline.concurrency.tasks import in_thread
from driftline.domain.destinations import Recipient
from driftline.outputs.delivery import alert_json, trial_json
from driftline.outputs.webhook import Webhook
from driftline.storage.outbox import OutboxEntry


class WebhookLink:
    stays_connected = False

    def __init__(self, target: Recipient, site: LiveSettings) -> None:
        self._site = site
        self._target = target

    async def run(self, deliver: Deliver) -> None:
        async with aclosing(await in_thread(Webhook, self._target)) as webhook:
            await deliver(partial(self._send, webhook))

    async def test(self) -> str:
        async with aclosing(await in_thread(Webhook, self._target)) as webhook:
            await webhook.send(trial_json(uuid.uuid4().hex, time.time()))
        which = "a signed" if self._target.secret else "an unsigned"
        return f"{self._target.origin} took {which} test message."

    async def withdraw(self) -> None:
        """A webhook keeps nothing."""

    async def _send(self, webhook: Webhook, entry: OutboxEntry, snapshot: bytes | None) -> None:
        await webhook.send(alert_json(entry.event, self._site.now, notify=entry.notify), snapshot)
