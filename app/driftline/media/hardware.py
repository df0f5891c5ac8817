"""Decoding on a GPU or a video engine, where PyAV offers one. Unverified on such hardware."""

import logging
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.video.codeccontext import VideoCodecContext

from driftline.domain.errors import SourceError

log = logging.getLogger(__name__)

SETTING = "DRIFTLINE_HWACCEL"
_DEVICES = ("vaapi", "cuda", "videotoolbox")
"""Those that FFmpeg's own decoders can use."""
_NVIDIA = Path("/dev/nvidiactl")
_LEAST_PIXELS = 1280 * 720
"""A smaller picture costs more to fetch back from the device than to decode."""


def accelerated(software: VideoCodecContext) -> VideoCodecContext | None:
    """A decoder for the same stream on the first device that takes it."""
    wanted = _wanted()
    if wanted not in ("auto", "off", *_DEVICES):
        raise SourceError(f"{SETTING} is {wanted!r}. Use auto, off, {', '.join(_DEVICES)}.")
    if software.width * software.height < _LEAST_PIXELS:
        return None
    for device in _DEVICES:
        if wanted in ("auto", device) and _opens(device, software.name):
            with suppress(av.FFmpegError, RuntimeError):
                return twin(software, _on(device))
    return None


def twin(software: VideoCodecContext, device: HWAccel | None) -> VideoCodecContext:
    codec = av.CodecContext.create(software.name, "r", hwaccel=device)
    assert isinstance(codec, VideoCodecContext)
    codec.extradata = software.extradata
    codec.thread_count = 1
    return codec


def _wanted() -> str:
    return os.environ.get(SETTING, "auto").strip().lower() or "auto"


@cache
def _opens(device: str, codec: str) -> bool:
    if device not in hwdevices_available():
        return False
    try:
        av.CodecContext.create(codec, "r", hwaccel=_on(device))
    except (av.FFmpegError, RuntimeError) as error:
        is_expected = _wanted() == device or (device == "cuda" and _NVIDIA.exists())
        level = logging.WARNING if is_expected else logging.DEBUG
        log.log(level, "%s cannot decode %s, which is left to the CPU: %s", device, codec, error)
        return False
    log.info("Large %s streams are decoded with %s.", codec, device)
    return True


def _on(device: str) -> HWAccel:
    # Each camera would otherwise get a CUDA context of its own, at hundreds of megabytes.
    # FFmpeg shares the one that torch uses only with the flag that `Driver.gpus` sets.
    options: dict[str, object] = {"primary_ctx": "1"} if device == "cuda" else {}
    return HWAccel(device, allow_software_fallback=False, options=options)
