"""Every call to NVIDIA's driver and to NVML, and no decision.

Follows the CUDA Driver API reference, "Green Contexts", and the signatures in `cuda.bindings`.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from typing import Any

_TEXT_BYTES = 256
_DIE_SENSOR = 0  # NVML_TEMPERATURE_GPU, whose name differs between versions of the bindings.


class DriverError(Exception):
    """The driver is absent, too old for a call, or refused it."""


@dataclass(frozen=True, slots=True)
class Gpu:
    index: int
    name: str
    sm_count: int
    capability: tuple[int, int]
    memory_bytes: int
    pci_bus_id: str
    driver_version: int
    is_stand_in: bool = False
    """The CPU plays its part: see `stand_in.py`."""

    @property
    def device(self) -> str:
        return f"cuda:{self.index}"


@dataclass(frozen=True, slots=True, eq=False)
class SmGroup:
    """Multiprocessors that no other group of the same split has."""

    sm_count: int
    resource: object


@dataclass(frozen=True, slots=True, eq=False)
class GreenStream:
    handle: int
    context: object


@dataclass(frozen=True, slots=True)
class GpuReading:
    """A figure is None where the card does not report it."""

    utilisation: float | None
    memory_used_bytes: int | None
    temperature_c: int | None
    power_w: float | None


class Driver:
    def gpus(self) -> list[Gpu]:
        """Also readies them for FFmpeg, which shares only a context that waits by blocking."""
        _call("cuInit", 0)
        indices = range(_call("cuDeviceGetCount"))
        for index in indices:
            with suppress(DriverError):  # Only decoding needs it, and that says so if it fails.
                blocking = int(_api().CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC)
                _call("cuDevicePrimaryCtxSetFlags", _call("cuDeviceGet", index), blocking)
        return [self._describe(index) for index in indices]

    def split(self, gpu: Gpu, sms_each: int) -> tuple[list[SmGroup], SmGroup]:
        """As many equal groups of at least `sms_each` as there can be, and what is left over."""
        kind = _api().CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM
        whole = _call("cuDeviceGetDevResource", _call("cuDeviceGet", gpu.index), kind)
        most = gpu.sm_count // sms_each
        groups, made, rest = _call("cuDevSmResourceSplitByCount", most, whole, 0, sms_each)
        return [SmGroup(g.sm.smCount, g) for g in groups[:made]], SmGroup(rest.sm.smCount, rest)

    def green_stream(self, gpu: Gpu, groups: Sequence[SmGroup], priority: int) -> GreenStream:
        """A stream confined to `groups`, which must come from one split."""
        api = _api()
        described = _call("cuDevResourceGenerateDesc", [g.resource for g in groups], len(groups))
        flags = api.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
        context = _call("cuGreenCtxCreate", described, _call("cuDeviceGet", gpu.index), flags)
        try:
            non_blocking = api.CUstream_flags.CU_STREAM_NON_BLOCKING
            stream = _call("cuGreenCtxStreamCreate", context, non_blocking, priority)
        except DriverError:
            _call("cuGreenCtxDestroy", context)
            raise
        return GreenStream(int(stream), context)

    def destroy(self, stream: GreenStream) -> None:
        _call("cuStreamDestroy", stream.handle)
        _call("cuGreenCtxDestroy", stream.context)

    def plain_stream(self, gpu: Gpu, priority: int) -> int:
        import torch

        return int(torch.cuda.Stream(gpu.index, priority).cuda_stream)  # type: ignore[no-untyped-call]

    def use_stream(self, gpu: Gpu, handle: int) -> AbstractContextManager[object]:
        """Makes the stream and its device current for torch, on this thread.

        Leaving waits for its kernels, so that their time is counted and another stream may follow.
        """
        import torch

        stream = torch.cuda.ExternalStream(handle, gpu.index)  # type: ignore[no-untyped-call]
        with ExitStack() as leaving:
            leaving.enter_context(torch.cuda.stream(stream))
            done = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
            leaving.callback(done.synchronize)
            leaving.callback(done.record, stream)
            return leaving.pop_all()

    def read(self, gpu: Gpu) -> GpuReading:
        try:
            from cuda.bindings import nvml

            nvml.init_v2()
        except Exception as error:  # Old bindings, a missing library and NVML's errors all differ.
            raise DriverError(f"NVML is not available: {error}") from error

        def ask(function: Any, *arguments: object) -> Any:
            try:
                # NVML numbers cards its own way, and ignores CUDA_VISIBLE_DEVICES.
                return function(nvml.device_get_handle_by_pci_bus_id_v2(gpu.pci_bus_id), *arguments)
            except (nvml.NvmlError, RuntimeError):
                return None

        try:
            rates = ask(nvml.device_get_utilization_rates)
            memory = ask(nvml.device_get_memory_info_v2)
            milliwatts = ask(nvml.device_get_power_usage)
            return GpuReading(
                None if rates is None else rates.gpu / 100,
                None if memory is None else memory.used,
                ask(nvml.device_get_temperature_v, _DIE_SENSOR),
                None if milliwatts is None else milliwatts / 1000,
            )
        finally:
            nvml.shutdown()

    def _describe(self, index: int) -> Gpu:
        device = _call("cuDeviceGet", index)

        def attribute(name: str) -> int:
            which = getattr(_api().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_call("cuDeviceGetAttribute", which, device))

        def text(function: str) -> str:
            return bytes(_call(function, _TEXT_BYTES, device)).partition(b"\0")[0].decode()

        return Gpu(
            index,
            text("cuDeviceGetName"),
            attribute("MULTIPROCESSOR_COUNT"),
            (attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")),
            int(_call("cuDeviceTotalMem", device)),
            text("cuDeviceGetPCIBusId"),
            int(_call("cuDriverGetVersion")),
        )


def _api() -> Any:
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise DriverError("the cuda-bindings package is not installed") from error
    return driver


def _call(function: str, *arguments: object) -> Any:
    """The bindings return a status and then their results, and raise if a function is missing."""
    try:
        status, *results = getattr(_api(), function)(*arguments)
    except (AttributeError, RuntimeError) as error:
        raise DriverError(f"{function} is not available: {error}") from error
    if int(status):
        raise DriverError(f"{function} failed with {status.name}")
    return results[0] if len(results) == 1 else results
