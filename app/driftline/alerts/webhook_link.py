"""A sender's way to a webhook."""

import time
import uuid
from contextlib import aclosing

from driftline.alerts.sender import Deliver
from driftline.concurrency.tasks import in_thread
from driftline.domain.destinations import Recipient
from driftline.outputs.delivery import event_json, trial_json
from driftline.outputs.webhook import Webhook


class WebhookLink:
    def __init__(self, target: Recipient) -> None:
        self._target = target

    async def run(self, deliver: Deliver) -> None:
        async with aclosing(await in_thread(Webhook, self._target)) as webhook:
            await deliver(lambda event, snapshot: webhook.send(event_json(event), snapshot))

    async def test(self) -> str:
        async with aclosing(await in_thread(Webhook, self._target)) as webhook:
            await webhook.send(trial_json(uuid.uuid4().hex, time.time()))
        which = "a signed" if self._target.secret else "an unsigned"
        return f"{self._target.origin} took {which} test message."

    async def withdraw(self) -> None:
        """A webhook keeps nothing."""
