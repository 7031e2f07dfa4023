"""Readings of one GPU through NVML. Whatever cannot be read is None."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import pynvml

_HARDWARE_SLOWDOWN = 0x08  # set along with its reason, where the GPU knows one
_LIMITERS = {"clock-setting": 0x02, "power-cap": 0x04, "heat": 0x20 | 0x40, "power-brake": 0x80}
_RECENT_SECONDS = 1


def attempt(function: str, *arguments: object) -> Any:
    try:
        return getattr(pynvml, function)(*arguments)
    except Exception:  # besides its own, pynvml has other errors for a driver older than itself
        return None


class Meter:
    def __init__(self, handle: object) -> None:
        self._handle = handle

    @classmethod
    def of(cls, uuid: str) -> "Meter":
        """One that reads nothing where NVML does not start, or does not know this GPU, as with MIG."""
        attempt("nvmlInit")
        return cls(attempt("nvmlDeviceGetHandleByUUID", uuid))

    def read(self, what: str, *arguments: object) -> Any:
        return None if self._handle is None else attempt(f"nvmlDeviceGet{what}", self._handle, *arguments)

    def watts(self, what: str) -> int | None:
        milliwatts = self.read(what)
        return round(milliwatts / 1000) if milliwatts else None

    def clock_mhz(self) -> int | None:
        return self.read("ClockInfo", pynvml.NVML_CLOCK_SM) or None

    def load(self) -> int | None:
        rates = self.read("UtilizationRates")
        return None if rates is None else int(rates.gpu)

    def limiters(self) -> list[str] | None:
        """Why the clock is below its highest. Being idle is not among the reasons."""
        reasons = self.read("CurrentClocksEventReasons")
        if reasons is None:  # its name before driver 535
            reasons = self.read("CurrentClocksThrottleReasons")
        if reasons is None:
            return None
        named = [name for name, bits in _LIMITERS.items() if reasons & bits]
        if reasons & _HARDWARE_SLOWDOWN and not {"heat", "power-brake"} & set(named):
            named.append("power-brake")
        return named

    def under_load(self) -> dict[str, Any]:
        return {
            "clock_mhz": self.clock_mhz(),
            "memory_clock_mhz": self.read("ClockInfo", pynvml.NVML_CLOCK_MEM) or None,
            "celsius": self.read("Temperature", pynvml.NVML_TEMPERATURE_GPU) or None,
            "watts": self.watts("PowerUsage"),
            "limiters": self.limiters(),
        }

    def processes(self) -> dict[int, int | None] | None:
        """Each one's GPU memory, which Windows does not tell."""
        lists = [self.read("ComputeRunningProcesses"), self.read("GraphicsRunningProcesses")]
        if lists == [None, None]:
            return None
        return {process.pid: process.usedGpuMemory for each in lists for process in each or ()}

    def process_loads(self) -> dict[int, int]:
        """The processes that ran kernels in the last moments. Empty too where the driver does not say."""
        since = int((time.time() - _RECENT_SECONDS) * 1e6)
        samples = sorted(self.read("ProcessUtilization", since) or (), key=lambda each: each.timeStamp)
        return {each.pid: each.smUtil for each in samples if each.pid and each.smUtil <= 100}


def about_process(pid: int, read: Callable[[Any], Any]) -> Any:
    """None if it has gone, or belongs to another container."""
    import psutil

    with contextlib.suppress(psutil.Error):
        return read(psutil.Process(pid))
    return None


def process_name(pid: int, unseen: object = None) -> object:
    name = about_process(pid, lambda process: process.name())
    return unseen if name is None else name
