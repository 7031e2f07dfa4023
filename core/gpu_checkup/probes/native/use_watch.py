"""Reads the GPUs a few times a second while the user's command runs, until it is ended.

It makes no context, and reports readings only: `collect.performance.use` adds them up.
"""

import contextlib
import time
from typing import Any

import psutil
import pynvml

from gpu_checkup.probes.native.sensors import Meter, about_process, attempt, process_name
from gpu_checkup.probes.portable.channel import Channel

# Until the command is seen on a GPU, often enough to catch the shortest-lived context.
_SEEKING_SECONDS, _FOLLOWING_SECONDS = 0.1, 0.25
_FAMILY_SECONDS = 0.5  # listing a process's descendants reads all of /proc
_FULL = 0.96
_HOT_CLOCK = 0.7  # of its highest


class Family:
    """The command's processes, with those that have since left it or ended."""

    def __init__(self, root: int) -> None:
        self._cpu_seconds = {root: 0.0}
        self._root = root
        self._counted_at = -_FAMILY_SECONDS
        self._memory = 0

    def holds(self, pid: int) -> bool:
        if pid not in self._cpu_seconds:
            ancestors = about_process(pid, lambda process: [parent.pid for parent in process.parents()])
            if self._cpu_seconds.keys() & set(ancestors or ()):
                self._cpu_seconds[pid] = 0.0
        return pid in self._cpu_seconds

    def usage(self, now: float) -> tuple[float, int]:
        """CPU seconds so far, and the memory of its largest process: forked ones share theirs."""
        if now - self._counted_at >= _FAMILY_SECONDS:
            self._counted_at, self._memory = now, 0
            members = about_process(self._root, lambda root: [root, *root.children(recursive=True)])
            for member in members or ():
                with contextlib.suppress(psutil.Error), member.oneshot():
                    self._cpu_seconds[member.pid] = sum(member.cpu_times()[:2])
                    self._memory = max(self._memory, member.memory_info().rss)
        return sum(self._cpu_seconds.values()), self._memory


def watch_use(channel: Channel) -> None:
    attempt("nvmlInit")
    count = attempt("nvmlDeviceGetCount") or 0
    meters = [Meter(attempt("nvmlDeviceGetHandleByIndex", index)) for index in range(count)]
    if not meters:
        return
    channel.fact("before", {"gpus": [_read(meter, None) for meter in meters]})
    family = Family(channel.job()["pid"])
    started, pause = time.monotonic(), _SEEKING_SECONDS
    while True:
        time.sleep(pause)
        now = time.monotonic() - started
        gpus = [_read(meter, family) for meter in meters]
        cpu_seconds, memory = family.usage(now)
        channel.fact("during", {"at": now, "cpu_seconds": cpu_seconds, "host_memory": memory, "gpus": gpus})
        if any(process["own"] for gpu in gpus for process in gpu["processes"]):
            pause = _FOLLOWING_SECONDS


def _read(meter: Meter, family: Family | None) -> dict[str, Any]:
    memory, load, listed = meter.read("MemoryInfo"), meter.load(), meter.processes()
    own = {pid for pid in listed or () if family and family.holds(pid)}
    loads = meter.process_loads() if load and len(listed or ()) > max(1, len(own)) else {}
    is_full = memory is not None and memory.free < (1 - _FULL) * memory.total
    # This call takes 20 ms, and is only of interest where memory may be spilling.
    kilobytes = meter.read("PcieThroughput", pynvml.NVML_PCIE_UTIL_RX_BYTES) if is_full and load else None
    return {
        "total": memory.total if memory else 0,
        "used": memory.total - memory.free if memory else None,
        "full": is_full,
        "inflow": 1000 * (kilobytes or 0),
        "load": load,
        "hot": bool(load) and _is_slowed_for_heat(meter),
        "lists_processes": listed is not None,
        "processes": [
            {
                "pid": pid,
                "own": pid in own,
                "name": None if pid in own else process_name(pid),
                "memory": held,
                "load": loads.get(pid),
            }
            for pid, held in (listed or {}).items()
        ],
    }


def _is_slowed_for_heat(meter: Meter) -> bool:
    if "heat" not in (meter.limiters() or ()):
        return False
    clock, highest = meter.clock_mhz(), meter.read("MaxClockInfo", pynvml.NVML_CLOCK_SM)
    return bool(clock and highest and clock < _HOT_CLOCK * highest)
