"""Which GPUs there are, and which of them a model should run on."""

import logging
from collections.abc import Sequence

from driftline.domain.errors import ModelError
from driftline.inference.cuda.driver import Driver, DriverError, Gpu
from driftline.inference.hub import Manifest

log = logging.getLogger(__name__)

WITHOUT_GPU = "set `kind` in its `instance_group` to KIND_AUTO, with no `gpus`"
"""Advice that suits a manifest and a `config.pbtxt` alike."""


def find_gpus(driver: Driver | None = None) -> list[Gpu]:
    """The GPUs that CUDA can see: none where there is no driver. Does not import torch."""
    try:
        return (driver or Driver()).gpus()
    except DriverError as error:
        log.debug("No CUDA: %s", error)
        return []


def wanted_devices(manifest: Manifest) -> set[str]:
    return {group.device for group in manifest.instances} or {"auto"}


def demands_gpu(manifest: Manifest) -> bool:
    """Whether falling back to the CPU would go against what the user wrote."""
    return any(device.startswith("cuda") for device in wanted_devices(manifest))


def may_use_gpu(manifest: Manifest) -> bool:
    return demands_gpu(manifest) or (
        "auto" in wanted_devices(manifest) and manifest.backend != "openvino"
    )


def choose_gpus(manifest: Manifest, present: Sequence[Gpu]) -> list[Gpu]:
    if not may_use_gpu(manifest):
        return []
    wanted = wanted_devices(manifest)
    known = [gpu.device for gpu in present]
    missing = sorted(wanted - {"auto", "cpu", *known} - ({"cuda"} if present else set()))
    if missing:
        raise ModelError(
            f"Model {manifest.name} asks for the device {missing[0]}, but CUDA sees "
            f"{', '.join(known) or 'no GPU'}. Check the driver, or {WITHOUT_GPU}."
        )
    return [gpu for gpu in present if wanted & {"auto", "cuda", gpu.device}]
