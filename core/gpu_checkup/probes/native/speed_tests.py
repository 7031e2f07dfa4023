"""Timed copies and arithmetic, with their results checked and the sensors read meanwhile.

It reports readings only: `collect.performance.speed` makes the facts of them.
"""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from gpu_checkup.probes.native.device import Device, call, cuda, noise, pieces
from gpu_checkup.probes.native.sensors import Meter, process_name
from gpu_checkup.probes.native.speed_arithmetic import Products, Work, multiply_adds
from gpu_checkup.probes.portable.channel import Channel, Failure, Skip, Step

# Two of the first are within the memory limit, and together larger than any GPU's cache.
COPY_BYTES, HOST_COPY_BYTES = 96 * 2**20, 32 * 2**20
_COPY_SECONDS, _ARITHMETIC_SECONDS = 0.2, 0.6
# Longer than the driver's time slices, so that sharing the GPU shows in every batch.
_BATCH_SECONDS = 0.04
_LONGEST_BATCH = 1000  # launches beyond the driver's queue would block


class SpeedTests:
    def __init__(self, channel: Channel, job: Mapping[str, Any]) -> None:
        self._channel = channel
        self._job = job
        self._readings: list[dict[str, Any]] = []
        self._links: list[tuple[int | None, int | None]] = []

    def prepare(self) -> None:
        self._device = device = Device(self._job["gpu"])
        self._meter = meter = Meter.of(device.uuid)
        self._design = {
            "multiprocessors": device.attribute("MULTIPROCESSOR_COUNT"),
            "clock_mhz": device.attribute("CLOCK_RATE") // 1000,
            "memory_clock_mhz": device.attribute("MEMORY_CLOCK_RATE") // 1000,
            "bus_bits": device.attribute("GLOBAL_MEMORY_BUS_WIDTH"),
            "integrated": bool(device.attribute("INTEGRATED")),
        }
        self._channel.fact("design", self._design)
        # Twice, a while apart: the first reading may still hold the tests that ran before this one.
        earlier = meter.load()
        self._products = Products(device, self._job["files"], self._design)
        self._channel.fact("loads_before", [earlier, meter.load()])
        self._channel.fact("rivals", self._rivals())
        self._channel.fact("power_source", _power_source())
        self._channel.fact("limit_watts", meter.watts("EnforcedPowerLimit"))
        self._channel.fact("default_limit_watts", meter.watts("PowerManagementDefaultLimit"))
        self._channel.fact("best_link", [meter.read("MaxPcieLinkGeneration"), meter.read("MaxPcieLinkWidth")])
        device.enter()

    def memory(self) -> None:
        data = noise(1)
        with self._device.memory(COPY_BYTES) as source, self._device.memory(COPY_BYTES) as target:
            self._device.fill(source, COPY_BYTES, data)
            copy = partial(call, cuda.cuMemcpyDtoDAsync, target, source, COPY_BYTES, 0)
            rate = self._rate(Work(copy, 2 * COPY_BYTES), _COPY_SECONDS)  # each byte is read and written
            self._device.expect(target, COPY_BYTES, data, "Data copied within the GPU arrived changed.")
        self._channel.fact("memory", [rate, "driver"])

    def host_copy(self, kind: str) -> None:
        size, data = HOST_COPY_BYTES, noise(2)
        with self._device.memory(size) as on_gpu, self._device.pinned_memory(size) as on_host:
            if kind == "to-gpu":
                for offset, piece in pieces(data, size):
                    ctypes.memmove(on_host + offset, piece, len(piece))
                copy = partial(call, cuda.cuMemcpyHtoDAsync, on_gpu, on_host, size, 0)
            else:
                ctypes.memset(on_host, 0, size)
                self._device.fill(on_gpu, size, data)
                copy = partial(call, cuda.cuMemcpyDtoHAsync, on_host, on_gpu, size, 0)
            rate = self._rate(Work(copy, size), _COPY_SECONDS, self._read_link)
            self._device.expect(on_gpu, size, data, "Data copied to the GPU arrived changed.")
            if any(ctypes.string_at(on_host + at, len(piece)) != piece for at, piece in pieces(data, size)):
                raise Failure("Data copied from the GPU arrived changed.", "WRONG_RESULT")
        self._channel.fact("links", self._links)
        self._channel.fact(kind, [rate, "driver"])

    def arithmetic(self, kind: str) -> str | None:
        """Any driver can run our own fp32 kernel, so the GPU is put under load even with no cuBLAS."""
        try:
            with self._products.prepared(kind) as work:
                rate = self._rate(work, _ARITHMETIC_SECONDS, self._read_sensors)
            through, remark = "cublas", None
        except Skip as skip:
            if kind != "fp32":
                raise
            with multiply_adds(self._device, self._design["multiprocessors"]) as work:
                rate = self._rate(work, _ARITHMETIC_SECONDS, self._read_sensors)
            through, remark = "driver", f"{skip} Plain multiply-adds were timed instead."
        self._channel.fact("readings", self._readings)
        self._channel.fact(kind, [rate, through])
        return remark

    def _rate(self, work: Work, seconds: float, meanwhile: Callable[[], object] = lambda: None) -> float:
        """The median over batches. The first two calls load the kernel and size the batch."""
        self._device.seconds_for(work.launch, 1, lambda: None)
        once = max(self._device.seconds_for(work.launch, 1, lambda: None), 1e-6)
        rates: list[float] = []
        spent, give_up_at = 0.0, time.monotonic() + 1.5 * seconds
        while not rates or (spent < seconds and time.monotonic() < give_up_at):
            times = max(1, min(round(_BATCH_SECONDS / once), _LONGEST_BATCH))
            # An idle GPU's clocks and link take a moment to rise, so the first batch is not read.
            batch = self._device.seconds_for(work.launch, times, meanwhile if rates else lambda: None)
            once = max(batch / times, 1e-6)
            rates.append(work.amount / once)
            spent += batch
        return statistics.median(rates)

    def _read_link(self) -> None:
        self._links.append(
            (self._meter.read("CurrPcieLinkGeneration"), self._meter.read("CurrPcieLinkWidth"))
        )

    def _read_sensors(self) -> None:
        self._readings.append(self._meter.under_load())

    def _rivals(self) -> list[dict[str, object]]:
        """Asked before we have a context: in a container, NVML would list us under another id."""
        loads = self._meter.process_loads()
        return [
            {"pid": pid, "name": process_name(pid), "memory": memory, "load": loads.get(pid)}
            for pid, memory in (self._meter.processes() or {}).items()
            if pid != os.getpid()
        ]


def _power_source() -> str | None:
    import psutil

    try:
        battery = psutil.sensors_battery()
    except (OSError, ValueError):
        return None
    if battery is None:
        return None
    return "battery" if battery.power_plugged is False else "mains"


def steps(channel: Channel, job: Mapping[str, Any]) -> list[Step]:
    tests = SpeedTests(channel, job)
    # Copies first: their memory is free again before cuBLAS takes its own.
    return [
        Step("speed.start", tests.prepare, required=True),
        Step("speed.memory", tests.memory),
        *(Step(f"speed.{kind}", partial(tests.host_copy, kind)) for kind in ("to-gpu", "from-gpu")),
        *(Step(f"speed.{kind}", partial(tests.arithmetic, kind)) for kind in ("fp32", "fp16")),
    ]
