"""The site's settings, at hand on the event loop."""

import asyncio
import logging
from collections.abc import Callable

from driftline.concurrency.tasks import in_thread
from driftline.domain.site_settings import SiteSettings
from driftline.storage.site_settings import StoredSettings

log = logging.getLogger(__name__)


class LiveSettings:
    def __init__(self, stored: StoredSettings) -> None:
        self.now = SiteSettings()
        self._stored = stored
        self._turn = asyncio.Lock()
        """So that a slow reading never replaces a later change."""

    async def refresh(self) -> None:
        async with self._turn:
            self.now = await in_thread(self._stored.read)

    async def change(self, edit: Callable[[SiteSettings], SiteSettings]) -> None:
        """Returns once it is stored. `edit` runs on another thread."""
        async with self._turn:
            was_armed = self.now.armed
            self.now = await in_thread(self._stored.change, edit)
            if self.now.armed != was_armed:
                log.info("The site is %s.", "armed" if self.now.armed else "disarmed")
