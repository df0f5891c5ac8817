"""Still pictures, each made once however many pages ask for it."""

from starlette.concurrency import run_in_threadpool

from driftline.api.video.drawing import painted
from driftline.domain.site import Site
from driftline.media.pictures import encode_jpeg
from driftline.outputs.metrics import Metrics

_KEPT = 128
_SMALLEST_LEGIBLE_PX = 480


class Snapshots:
    def __init__(self, site: Site, metrics: Metrics) -> None:
        self._site = site
        self._encoded = metrics.encoded.labels("snapshot")
        self._made: dict[tuple[str, int, bool], tuple[int, bytes]] = {}

    async def jpeg(self, camera: str, longest_px: int, boxes: bool) -> bytes | None:
        """The newest analysed frame, or None before the first."""
        # Labels have a fixed size, and would bury a smaller picture.
        size_px = max(longest_px, _SMALLEST_LEGIBLE_PX) if boxes else longest_px
        if (latest := await self._site.view(camera, size_px)) is None:
            return None
        frame, result = latest
        key = (camera, longest_px, boxes)
        made = self._made.pop(key, None)
        if made is None or made[0] != frame.arrived_ns:
            objects = result.objects if boxes else ()
            jpeg = await run_in_threadpool(
                lambda: encode_jpeg(painted(frame.picture, objects, size_px), 78)
            )
            made = (frame.arrived_ns, jpeg)
            self._encoded.inc()
        self._made[key] = made
        if len(self._made) > _KEPT:
            del self._made[next(iter(self._made))]
        return made[1]
