"""The Linux kernel's side of the driver, as far as it can be read without root."""

import contextlib
import os
import re
import sys
from typing import Literal

from gpu_checkup.collect.files import matching, read_bytes, read_text, text_or_empty, why_not
from gpu_checkup.collect.machine.adapters import has_nvswitch
from gpu_checkup.compat.xids import parse_xids
from gpu_checkup.model.system import DeviceNode, Kernel, System
from gpu_checkup.model.unknown import Unknown, known

_GPU_MODULE = re.compile(r"^(nvidia\w*|nouveau|nova\w*|vfio_pci) ", re.MULTILINE)
_ABOUT_GPU = re.compile(r"NVRM:|nvidia.*(?:verification|signature|rejected)|unsigned module", re.IGNORECASE)
_SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_KEPT_LOG_LINES = 40
_NODES = ("dev/nvidia*", "dev/dxg", "dev/nvmap")  # the last is a Jetson's
_LOG_FILE_BYTES = 4 * 2**20


def read_kernel(system: System, root: str = "/") -> Kernel:
    if system.os != "linux":
        return Kernel()
    release = known(system.kernel) or ""
    banner = read_text(os.path.join(root, "proc/driver/nvidia/version"))
    modules = read_text(os.path.join(root, "proc/modules"))
    suspends = read_text(os.path.join(root, "sys/power/suspend_stats/success"))
    log = _log(root)
    return Kernel(
        modules=modules if isinstance(modules, Unknown) else tuple(_GPU_MODULE.findall(modules)),
        module_version=_module_version(banner, root),
        module_flavour=_flavour(banner),
        module_on_disk=_module_on_disk(root, release),
        module_version_on_disk=_version_built_by_dkms(root, release),
        secure_boot=_secure_boot(root),
        device_nodes=tuple(map(_device_node, matching(root, *_NODES))),
        log=log if isinstance(log, Unknown) else tuple(log[-_KEPT_LOG_LINES:]),
        xids=log if isinstance(log, Unknown) else parse_xids(log),
        suspended_since_boot=suspends if isinstance(suspends, Unknown) else suspends != "0",
        nvswitch=has_nvswitch(root),
        headers=_has_headers(root, release),
    )


def _module_version(banner: str | Unknown, root: str) -> str | Unknown:
    if isinstance(banner, str) and (match := re.search(r"\s(\d{3}\.\d+(?:\.\d+)?)\s", banner)):
        return match[1]
    return text_or_empty(os.path.join(root, "sys/module/nvidia/version")) or Unknown(
        "the module is not loaded"
    )


def _flavour(banner: str | Unknown) -> Literal["open", "proprietary"] | Unknown:
    if isinstance(banner, Unknown):
        return Unknown("the module is not loaded")
    return "open" if "Open Kernel Module" in banner else "proprietary"


def _module_on_disk(root: str, release: str) -> bool | Unknown:
    listing = read_text(os.path.join(root, "lib/modules", release, "modules.dep"))
    if isinstance(listing, Unknown):
        return listing
    return re.search(r"/nvidia(?:-current(?:-open)?|-tesla[-\d]*)?\.ko[.\w]*:", listing) is not None


def _has_headers(root: str, release: str) -> bool | Unknown:
    folder = os.path.join(root, "lib/modules", release)
    if not os.path.isdir(folder):  # as in a container
        return Unknown("the running kernel's modules are not here")
    return os.path.isfile(os.path.join(folder, "build", "Makefile"))


def _version_built_by_dkms(root: str, release: str) -> str | Unknown:
    for link in matching(root, f"var/lib/dkms/nvidia*/kernel-{release}-*"):
        if match := re.search(r"/(\d{3}\.[\d.]+)/", os.path.realpath(link)):
            return match[1]
    return Unknown("DKMS has not built it for this kernel")


def _secure_boot(root: str) -> bool | Unknown:
    value = read_bytes(os.path.join(root, _SECURE_BOOT))
    return value if isinstance(value, Unknown) else value.endswith(b"\x01")


def _device_node(path: str) -> DeviceNode:
    # Opening a node starts the GPU, which can hang. access() applies the container's device rules too.
    usable = os.path.isdir(path) or os.access(path, os.R_OK | os.W_OK)
    name = "/dev/" + os.path.basename(path)
    return DeviceNode(name) if usable else DeviceNode(name, "EACCES", _group_with_access(path))


def _group_with_access(path: str) -> str | None:
    if sys.platform != "win32":
        import grp

        with contextlib.suppress(OSError, KeyError):
            status = os.stat(path)
            # If its mode lets everyone in, something else denies it.
            if status.st_gid and status.st_mode & 0o066 == 0o060:
                return grp.getgrgid(status.st_gid).gr_name
    return None


def _log(root: str) -> list[str] | Unknown:
    """This boot's lines about the GPU driver."""
    path = os.path.join(root, "dev/kmsg")
    try:
        lines = _kmsg_lines(path)
    except OSError as error:
        try:
            lines = _lines_since_boot(os.path.join(root, "var/log/kern.log"))
        except OSError:
            return why_not(path, error)
    return [line.strip() for line in lines if _ABOUT_GPU.search(line)]


def _kmsg_lines(path: str) -> list[str]:
    lines: list[str] = []
    if sys.platform != "win32":
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as log:
            while True:
                try:
                    records = log.read(16384)
                except BrokenPipeError:  # the ring buffer overtook us
                    continue
                if not records:  # or there is no more for now
                    break
                lines += (line.partition(";")[2] for line in records.decode(errors="replace").splitlines())
    return lines


def _lines_since_boot(path: str) -> list[str]:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _LOG_FILE_BYTES))
        return file.read().decode(errors="replace").rpartition("Linux version ")[2].splitlines()
