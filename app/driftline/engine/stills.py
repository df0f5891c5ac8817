"""A running camera's newest frame, with what its models need in order to learn from it."""

from driftline.camera.stage_results import detail
from driftline.concurrency.tasks import in_thread
from driftline.domain.stills import Still
from driftline.engine.running_camera import RunningCamera
from driftline.media.pictures import encode_jpeg

_QUALITY = 90
"""That of a question's picture."""


async def take_still(camera: RunningCamera) -> Still | None:
    if camera.meter.latest is None:
        return None
    frame, result = camera.meter.latest
    detected = camera.meter.detected if camera.pipeline.detect else None
    condition = camera.learning.conditions.bank.active

    def encode() -> Still:
        image = detail(frame)
        background = encode_jpeg(detected.background, _QUALITY) if detected else None
        size = image.shape[1], image.shape[0]
        return Still(encode_jpeg(image, _QUALITY), size, result, background, condition)

    return await in_thread(encode)
