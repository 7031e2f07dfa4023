"""What NVML says of the driver and of each GPU. Old drivers lack functions, so each query may fail alone."""

import ctypes
from collections.abc import Callable
from typing import Any

import pynvml

from gpu_checkup.probes.native.sensors import process_name
from gpu_checkup.probes.portable.channel import Channel, Failure, Skip, Step

_COMPUTE_MODES = {0: "default", 1: "exclusive", 2: "prohibited", 3: "exclusive"}
_ROUTES = {0: "same-board", 10: "pcie-switch", 20: "pcie-switch", 30: "host-bridge", 40: "same-socket"}
_P2P_READ, _P2P_NVLINK, _P2P_OK = 0, 2, 0  # pynvml's constant for the first is a tuple


def report_nvml(channel: Channel) -> None:
    channel.run([Step("driver.nvml", lambda: _read(channel))])


def _read(channel: Channel) -> None:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            channel.fact("load_error", _reason(error))
            raise Skip("The driver's management library is not installed.") from None
        channel.fact("status", error.value)
        raise Failure(f"Failed to initialize NVML: {_reason(error)}", f"NVML_ERROR_{error.value}") from None
    channel.fact("status", 0)
    channel.fact("version", _query(pynvml.nvmlSystemGetDriverVersion))
    channel.fact("cuda_version", _query(_cuda_version))
    devices = []
    count = pynvml.nvmlDeviceGetCount()
    for index in range(count):
        devices.append(_device(index, count))
        channel.fact("devices", devices)  # as we go: a dying GPU can hang the next query


def _reason(error: Any) -> str:
    try:
        return str(error)
    except pynvml.NVMLError:  # nvmlErrorString itself is missing
        return f"NVML error {error.value}"


def _query(read: Callable[[], object]) -> object:
    try:
        return read()
    except pynvml.NVMLError as error:
        return {"unknown": f"NVML: {_reason(error)}"}
    except Exception as error:  # pynvml has other errors for a driver older than itself
        return {"unknown": f"NVML: {type(error).__name__}"}


def _cuda_version() -> list[int]:
    version = pynvml.nvmlSystemGetCudaDriverVersion()
    return [version // 1000, version % 1000 // 10]


def _device(index: int, count: int) -> dict[str, object]:
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    except pynvml.NVMLError as error:
        lost = error.value == pynvml.NVML_ERROR_GPU_IS_LOST
        return {"nvml_index": index, "name": {"unknown": f"NVML: {_reason(error)}"}, "lost": lost}
    queries: dict[str, Callable[[], object]] = {
        "name": lambda: pynvml.nvmlDeviceGetName(handle),
        "uuid": lambda: pynvml.nvmlDeviceGetUUID(handle),
        "address": lambda: _text(pynvml.nvmlDeviceGetPciInfo(handle).busId).lower()[-12:],
        "capability": lambda: pynvml.nvmlDeviceGetCudaComputeCapability(handle),
        "memory_total": lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).total,
        "memory_free": lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).free,
        "processes": lambda: _processes(handle),
        "ecc_enabled": lambda: bool(pynvml.nvmlDeviceGetEccMode(handle)[0]),
        "uncorrected_ecc_errors": lambda: pynvml.nvmlDeviceGetTotalEccErrors(
            handle, pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
        ),
        "row_remap_failed": lambda: bool(pynvml.nvmlDeviceGetRemappedRows(handle)[3]),
        "compute_mode": lambda: _COMPUTE_MODES.get(pynvml.nvmlDeviceGetComputeMode(handle), "default"),
        "mig_enabled": lambda: bool(pynvml.nvmlDeviceGetMigMode(handle)[0]),
        "fabric_ready": lambda: _fabric_ready(handle),
        "pcie_generation": lambda: pynvml.nvmlDeviceGetMaxPcieLinkGeneration(handle),
        "pcie_lanes": lambda: pynvml.nvmlDeviceGetCurrPcieLinkWidth(handle),
        "links": lambda: [_link(handle, other) for other in range(count) if other != index],
    }
    return {"nvml_index": index, **{fact: _query(read) for fact, read in queries.items()}}


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def _processes(handle: object) -> list[dict[str, object]]:
    running = pynvml.nvmlDeviceGetComputeRunningProcesses(handle)
    running += pynvml.nvmlDeviceGetGraphicsRunningProcesses(handle)
    hidden = {"unknown": "The driver does not report it."}
    unseen = {"unknown": "The process is not visible from here."}
    return [
        {"pid": pid, "name": process_name(pid, unseen), "memory": hidden if memory is None else memory}
        for pid, memory in {process.pid: process.usedGpuMemory for process in running}.items()
    ]


def _link(handle: object, other_index: int) -> dict[str, object]:
    other = pynvml.nvmlDeviceGetHandleByIndex(other_index)

    def allows(question: int) -> object:
        return _query(lambda: pynvml.nvmlDeviceGetP2PStatus(handle, other, question) == _P2P_OK)

    def route() -> str:
        if allows(_P2P_NVLINK) is True:
            return "nvlink"
        return _ROUTES.get(pynvml.nvmlDeviceGetTopologyCommonAncestor(handle, other), "other-socket")

    return {"to": other_index, "route": _query(route), "direct": allows(_P2P_READ)}


def _fabric_ready(handle: object) -> object:
    info = pynvml.c_nvmlGpuFabricInfo_t()
    pynvml.nvmlDeviceGetGpuFabricInfo(handle, ctypes.byref(info))
    if info.state == pynvml.NVML_GPU_FABRIC_STATE_NOT_SUPPORTED:
        return {"unknown": "This GPU is not on an NVSwitch fabric."}
    return info.state == pynvml.NVML_GPU_FABRIC_STATE_COMPLETED
