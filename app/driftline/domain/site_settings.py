"""What holds for a site as a whole, and can be changed while it runs."""

from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from driftline.domain.events import Event


@dataclass(frozen=True, slots=True)
class SiteSettings:
    public_url: str | None = None
    """Where a phone opens the dashboard. It has no slash at its end."""
    time_zone: str | None = None
    """An IANA name. None is this machine's own."""
    disarmed_at: float | None = None

    @property
    def armed(self) -> bool:
        return self.disarmed_at is None

    def with_arming(self, armed: bool, now: float) -> "SiteSettings":
        return self if armed == self.armed else replace(self, disarmed_at=None if armed else now)

    def silences(self, at: float) -> bool:
        """What happened while it was still armed is told, however late that is confirmed."""
        return self.disarmed_at is not None and at >= self.disarmed_at

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, ZoneInfo(self.time_zone) if self.time_zone else None)

    def link(self, event: Event | None = None) -> str | None:
        """To the event's moment in its visit on the Review page, or else to that page."""
        query = ""
        if event and event.visit:
            later = {} if event.id == event.visit else {"event": event.id}
            query = f"?{urlencode({'visit': event.visit, **later})}"
        return self.public_url and f"{self.public_url}/#/review{query}"
