"""One GPU through cuda-bindings, for the speed and peer tests."""

import contextlib
import ctypes
import random
import uuid
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from cuda.bindings import driver as cuda

from gpu_checkup.compat.errors import Cuda, cuda_error_name
from gpu_checkup.probes.native.driver import Driver
from gpu_checkup.probes.native.library import CallFailure
from gpu_checkup.probes.portable.channel import Failure, Skip

__all__ = ["Device", "call", "cuda", "noise", "pieces"]

_FIRST_FOR_BINDINGS = 12000
_NAN_FILL = 0xFF
_NOISE_PERIOD = 262_147  # a prime, so that a misplaced page lands on other bytes


def call(function: Callable[..., Any], *arguments: object) -> Any:
    """The function's result, if it has one besides its status."""
    status, *results = function(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise CallFailure(function.__name__, int(status), cuda_error_name(int(status)))
    return results[0] if results else None


def noise(seed: int) -> bytes:
    return random.Random(seed).randbytes(_NOISE_PERIOD)


def pieces(unit: bytes, size: int) -> Iterator[tuple[int, bytes]]:
    """The unit, repeated to fill that size, with each one's offset. Large buffers are slow to make."""
    return ((offset, unit[: size - offset]) for offset in range(0, size, len(unit)))


class Device:
    """Makes no context, and so takes no GPU memory, until `enter`."""

    def __init__(self, index: int) -> None:
        self.index = index
        self._driver = Driver()
        if self._driver.integer("cuDriverGetVersion") < _FIRST_FOR_BINDINGS:
            raise Skip("This test needs driver 525 or later.")
        call(cuda.cuInit, 0)
        self.handle = call(cuda.cuDeviceGet, index)

    @property
    def uuid(self) -> str:
        return f"GPU-{uuid.UUID(bytes=call(cuda.cuDeviceGetUuid, self.handle).bytes)}"

    @cached_property
    def context(self) -> Any:
        """The primary one, which cuBLAS and NCCL share."""
        return call(cuda.cuDevicePrimaryCtxRetain, self.handle)

    def attribute(self, name: str) -> int:
        attribute = getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call(cuda.cuDeviceGetAttribute, attribute, self.handle))

    def enter(self) -> None:
        call(cuda.cuCtxSetCurrent, self.context)

    def wait(self) -> None:
        self.enter()
        call(cuda.cuCtxSynchronize)

    @contextlib.contextmanager
    def memory(self, size: int) -> Iterator[int]:
        """Filled with NaN, so that what was never written cannot pass."""
        self.enter()
        address = _allocate(cuda.cuMemAlloc, size, "The GPU has too little free memory for this test.")
        try:
            self.spoil(address, size)
            yield address
        finally:
            cuda.cuCtxSetCurrent(self.context)
            cuda.cuMemFree(address)

    @contextlib.contextmanager
    def pinned_memory(self, size: int) -> Iterator[int]:
        address = _allocate(cuda.cuMemAllocHost, size, "The computer has too little free memory to pin.")
        try:
            yield address
        finally:
            cuda.cuMemFreeHost(address)

    def spoil(self, address: int, size: int) -> None:
        call(cuda.cuMemsetD8, address, _NAN_FILL, size)
        self.wait()

    def fill(self, address: int, size: int, unit: bytes) -> None:
        self.enter()
        for offset, piece in pieces(unit, size):
            call(cuda.cuMemcpyHtoD, address + offset, piece, len(piece))
        self.wait()

    def download(self, address: int, size: int) -> bytes:
        data = bytearray(size)
        call(cuda.cuMemcpyDtoH, data, address, size)
        return bytes(data)

    def expect(self, address: int, size: int, unit: bytes, complaint: str) -> None:
        self.wait()
        if any(self.download(address + offset, len(piece)) != piece for offset, piece in pieces(unit, size)):
            raise Failure(complaint, "WRONG_RESULT")

    @cached_property
    def _events(self) -> tuple[Any, Any]:
        return call(cuda.cuEventCreate, 0), call(cuda.cuEventCreate, 0)

    def seconds_for(self, work: Callable[[], object], times: int, meanwhile: Callable[[], object]) -> float:
        """By the GPU's own clock, which `meanwhile` cannot hold up."""
        start, end = self._events
        call(cuda.cuEventRecord, start, 0)
        for _ in range(times):
            work()
        call(cuda.cuEventRecord, end, 0)
        cuda.cuEventQuery(end)  # Windows holds work back until it is asked about
        meanwhile()
        call(cuda.cuEventSynchronize, end)
        # cuda-bindings 13 asks for a version of this function that drivers before 570 lack.
        milliseconds = ctypes.c_float()
        self._driver.call("cuEventElapsedTime", ctypes.byref(milliseconds), int(start), int(end))
        return milliseconds.value / 1000


def _allocate(function: Callable[..., Any], size: int, excuse: str) -> int:
    try:
        return int(call(function, size))
    except CallFailure as failure:
        if failure.status == Cuda.OUT_OF_MEMORY:
            raise Skip(excuse, failure.error) from None
        raise
