"""A client's GPU memory, reached through a CUDA IPC handle. Unverified on a GPU.

Tensors are copied through the host, so this spares them the socket and not the bus.
"""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from driftline.domain.serving import RequestError

_HANDLE_BYTES = 64
_LAZY_ENABLE_PEER_ACCESS = 1


class _Handle(ctypes.Structure):
    _fields_ = (("reserved", ctypes.c_ubyte * _HANDLE_BYTES),)


class _Device:
    """A device's primary context, which torch and ONNX Runtime use too."""

    def __init__(self, index: int) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise RequestError("This server has no CUDA. Use system shared memory.") from None
        device = ctypes.c_int()
        self._context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", ctypes.byref(device), min(index, 1 << 16))
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), device)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise RequestError(
                f"CUDA shared memory failed in {function}, with error {status}. "
                "Check the handle and device_id, and that their owner is still running."
            )

    @contextmanager
    def current(self) -> Iterator[None]:
        self.call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def close_handle(self, address: ctypes.c_uint64) -> None:
        with suppress(RequestError), self.current():
            self.call("cuIpcCloseMemHandle", address)


class CudaRegion:
    def __init__(self, handle: bytes, device_id: int, size: int) -> None:
        if len(handle) != _HANDLE_BYTES or device_id < 0:
            raise RequestError("This is no CUDA IPC handle. Send its 64 bytes, and its device.")
        self.size = size
        self.status: dict[str, Any] = {"device_id": device_id, "byte_size": size}
        self._device = device = _Device(device_id)
        address = ctypes.c_uint64()
        base = ctypes.c_uint64()
        length = ctypes.c_size_t()
        with device.current():
            given = _Handle.from_buffer_copy(handle)
            device.call(
                "cuIpcOpenMemHandle_v2", ctypes.byref(address), given, _LAZY_ENABLE_PEER_ACCESS
            )
            weakref.finalize(self, device.close_handle, address)
            device.call(
                "cuMemGetAddressRange_v2", ctypes.byref(base), ctypes.byref(length), address
            )
        self._address = address.value
        if self._address + size > base.value + length.value:
            raise RequestError(f"This CUDA memory has {length.value} bytes. Lower its byte_size.")

    def read(self, offset: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        source = ctypes.c_uint64(self._address + offset)
        with self._device.current():
            self._device.call("cuMemcpyDtoH_v2", buffer, source, ctypes.c_size_t(size))
        return buffer.raw

    def write(self, offset: int, data: bytes) -> None:
        target = ctypes.c_uint64(self._address + offset)
        with self._device.current():
            self._device.call("cuMemcpyHtoD_v2", target, data, ctypes.c_size_t(len(data)))
            # From pageable memory, the copy may return before the device has it all.
            self._device.call("cuStreamSynchronize", None)
