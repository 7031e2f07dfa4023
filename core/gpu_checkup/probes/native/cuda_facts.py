"""What CUDA itself sees. It interprets CUDA_VISIBLE_DEVICES, so we never have to."""

import contextlib
import ctypes
import uuid
from typing import Any

from gpu_checkup.compat.errors import Cuda, cuda_error_name
from gpu_checkup.probes.native.driver import CAPABILITY_MAJOR, CAPABILITY_MINOR, Driver
from gpu_checkup.probes.native.library import CallFailure
from gpu_checkup.probes.portable.channel import Channel, Failure, Step


def report_cuda(channel: Channel) -> None:
    channel.run([Step("driver.init", lambda: _start(channel))])


def _start(channel: Channel) -> str:
    try:
        driver = Driver()
    except Failure as failure:
        channel.fact("load_error", str(failure))
        raise
    channel.report_loaded()  # now, in case cuInit never returns
    version = 0
    with contextlib.suppress(Failure):
        version = driver.integer("cuDriverGetVersion")
    if version:
        channel.fact("cuda_version", [version // 1000, version % 1000 // 10])

    status = driver.status_of("cuInit", 0)
    if status == 0 and driver.integer("cuDeviceGetCount") == 0:
        status = Cuda.NO_DEVICE.value
    channel.fact("status", status)
    if status:
        raise CallFailure("cuInit", status, cuda_error_name(status))
    devices = _devices(driver)
    channel.fact("devices", devices)
    return f"CUDA sees {len(devices)} GPU{'s' if len(devices) > 1 else ''}."


def _device(index: int, name: bytes, raw_uuid: bytes, memory: int, major: int, minor: int) -> dict[str, Any]:
    return {
        "cuda_index": index,
        "name": name.partition(b"\0")[0].decode(errors="replace"),
        "uuid": f"GPU-{uuid.UUID(bytes=raw_uuid)}",
        "memory_total": memory,
        "capability": [major, minor],
    }


def _devices(driver: Driver) -> list[dict[str, Any]]:
    devices = []
    for index in range(driver.integer("cuDeviceGetCount")):
        device = driver.integer("cuDeviceGet", index)
        name, raw_uuid, memory = (
            ctypes.create_string_buffer(256),
            ctypes.create_string_buffer(16),
            ctypes.c_size_t(),
        )
        driver.call("cuDeviceGetName", name, len(name), device)
        driver.call("cuDeviceGetUuid", raw_uuid, device)
        driver.call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
        major, minor = (
            driver.integer("cuDeviceGetAttribute", attribute, device)
            for attribute in (CAPABILITY_MAJOR, CAPABILITY_MINOR)
        )
        devices.append(_device(index, name.raw, raw_uuid.raw, memory.value, major, minor))
    return devices
