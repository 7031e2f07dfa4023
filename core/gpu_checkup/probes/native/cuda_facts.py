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
    devices = [_device(driver, index) for index in range(driver.integer("cuDeviceGetCount"))]
    channel.fact("devices", devices)
    return f"CUDA sees {len(devices)} GPU{'s' if len(devices) > 1 else ''}."


def _device(driver: Driver, index: int) -> dict[str, Any]:
    device = driver.integer("cuDeviceGet", index)
    name, raw_uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    memory = ctypes.c_size_t()
    driver.call("cuDeviceGetName", name, len(name), device)
    driver.call("cuDeviceGetUuid", raw_uuid, device)
    driver.call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
    parts = (CAPABILITY_MAJOR, CAPABILITY_MINOR)
    return {
        "cuda_index": index,
        "name": name.value.decode(errors="replace"),
        "uuid": f"GPU-{uuid.UUID(bytes=raw_uuid.raw)}",
        "memory_total": memory.value,
        "capability": [driver.integer("cuDeviceGetAttribute", part, device) for part in parts],
    }
