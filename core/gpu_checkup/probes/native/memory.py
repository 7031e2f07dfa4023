"""GPU buffers with guard bands, so that a write outside one is caught."""

import ctypes
from contextlib import ExitStack
from functools import cache

from gpu_checkup.probes.native.driver import Driver
from gpu_checkup.probes.portable.channel import Failure

GUARD_BYTES = 4096
_GUARD_FILL = 0xA5
_NAN_FILL = 0xFF  # NaN in fp32, fp16 and bf16, so an element that was never written cannot pass
# Allocating waits for a lock that all processes share, so tests reuse blocks. Only cuBLAS's fill the second.
_BLOCK_BYTES = (6 * 2**20, 28 * 2**20)


def _allocate(driver: Driver, size: int) -> int:
    address = ctypes.c_uint64()
    driver.call("cuMemAlloc_v2", ctypes.byref(address), size)
    return address.value


@cache
def _shared_block(driver: Driver, size: int) -> int:
    return _allocate(driver, size)


class Buffers(ExitStack):
    """The buffers of one test, freed together. One test runs at a time."""

    def __init__(self, driver: Driver) -> None:
        super().__init__()
        self._driver = driver
        self._buffers: dict[int, tuple[str, int]] = {}
        self._used = dict.fromkeys(_BLOCK_BYTES, 0)

    def empty(self, name: str, size: int) -> int:
        padded = (-(-size // GUARD_BYTES) + 2) * GUARD_BYTES  # keeps the next buffer aligned
        if block := next((each for each, used in self._used.items() if used + padded <= each), None):
            base = _shared_block(self._driver, block) + self._used[block]
            self._used[block] += padded
        else:
            base = _allocate(self._driver, padded)
            self.callback(self._driver.status_of, "cuMemFree_v2", base)
        address = base + GUARD_BYTES
        self._buffers[address] = (name, size)
        for band in (base, address + size):
            self._driver.call("cuMemsetD8_v2", band, _GUARD_FILL, GUARD_BYTES)
        return address

    def output(self, size: int) -> int:
        address = self.empty("output", size)
        self._driver.call("cuMemsetD8_v2", address, _NAN_FILL, size)
        return address

    def upload(self, name: str, data: bytes) -> int:
        address = self.empty(name, len(data))
        self._driver.call("cuMemcpyHtoD_v2", address, data, len(data))
        return address

    def result(self, address: int, after: str) -> bytes:
        """Waits for the call named `after`, checks every guard band, and reads one buffer."""
        self._driver.synchronize(after)
        for start, (name, size) in self._buffers.items():
            for side, band in (("before", start - GUARD_BYTES), ("after", start + size)):
                if self._driver.download(band, GUARD_BYTES).count(_GUARD_FILL) != GUARD_BYTES:
                    raise Failure(f"{after} wrote {side} the {name} buffer.", "GUARD_OVERWRITTEN")
        return self._driver.download(address, self._buffers[address][1])
