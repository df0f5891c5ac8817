"""Whether a camera is sending and seeing, without the blips that nobody wants to be told of."""

from collections.abc import Mapping

from driftline.domain.cameras import CameraState
from driftline.domain.frames import PictureFault

ONLINE = "online"
OFFLINE = "offline"
CLEAR = "clear"

FAILED_S = 5.0
"""Longer than a reconnection, or than the dark moment in which a camera turns to infrared."""
MENDED_S = 2.0  # So that one good moment does not split an outage in two.


class CameraHealth:
    def __init__(self, remembered: Mapping[str, str]) -> None:
        self._settled = {"link": ONLINE, "picture": CLEAR, **remembered}
        self._changing: dict[str, tuple[str, float]] = {}

    def to_json(self) -> dict[str, str]:
        return dict(self._settled)

    def settle_offline(self) -> bool:
        """For a camera that nothing reads. False if it was known to be offline."""
        was_offline = self._settled["link"] == OFFLINE
        self._settled["link"] = OFFLINE
        return not was_offline

    def changes(self, state: CameraState, fault: PictureFault | None, now_s: float) -> list[str]:
        """The states that have just settled. Call it about once a second."""
        if state is CameraState.CONNECTING:
            return []
        seen = {"link": ONLINE, "picture": fault or CLEAR}
        if state in (CameraState.OFFLINE, CameraState.PAUSED):
            seen = {"link": OFFLINE} if state is CameraState.OFFLINE else {}
        was_changing = self._changing
        self._changing = {}
        settled = []
        for part, value in seen.items():
            if value == self._settled[part]:
                continue
            other, since_s = was_changing.get(part, (value, now_s))
            since_s = since_s if other == value else now_s
            if now_s - since_s >= (MENDED_S if value in (ONLINE, CLEAR) else FAILED_S):
                self._settled[part] = value
                settled.append(value)
            else:
                self._changing[part] = value, since_s
        return settled
