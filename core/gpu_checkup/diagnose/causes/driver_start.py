"""The driver is absent, or lacks one of its services."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.compat import errors
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.driver_library import driver_libraries
from gpu_checkup.diagnose.causes.library_absent import OFF_PATH
from gpu_checkup.diagnose.distributions import as_root, family_of_system, system_install
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.search_path import put_first
from gpu_checkup.model.actions import ShellLine
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later

NO_DRIVER = Kind(
    "driver-missing",
    "driver",
    lambda case, seen: _missing(case, _NOT_RUNNING if seen.variant == "stopped" else _NOT_INSTALLED),
)
UVM = Kind("uvm-unavailable", "driver", lambda case, seen: _uvm(case), linux_only=True)
FABRIC = Kind("fabric-manager-down", "driver", lambda case, seen: _fabric(case), linux_only=True)

_NOT_INSTALLED: str = later(
    "CUDA needs NVIDIA's driver. The CUDA Toolkit and Python packages do not include it."
)
_NOT_BUILT = later(
    "The driver's libraries are there, but its kernel module was not built for the running kernel."
)
_NOT_RUNNING: str = later(
    "The driver's libraries are there, but it is not running the GPU. Restart first, if you just installed "
    "it."
)
_IN_PART = later("Only part of the driver is installed: its CUDA library is missing.")


@reports(OFF_PATH)
def library_off_the_path(case: Case) -> Iterator[Cause]:
    """The driver is there, but in a folder that the loader does not search."""
    copies = driver_libraries(case)[:1]
    if (
        case.start_failures
        and case.facts.driver.cuda.load_error
        and (fixes := put_first(case.system, copies))
    ):
        finding = OFF_PATH.finding(
            "The driver's library is installed, but programs do not find it",
            "Its folder is not among those that are searched for libraries.",
            *fixes,
        )
        seen = _("It is at {path}.", path=copies[0].path)
        yield evidenced(finding, case.start_failures, seen, confidence="likely", files=copies)


def _missing(case: Case, explanation: str) -> Finding:
    fixes = driver_fixes(case.system, case.capabilities)
    return NO_DRIVER.finding("No working NVIDIA driver is installed", explanation, *fixes)


def _on_jetson(case: Case) -> Finding:
    return NO_DRIVER.finding(
        "CUDA does not start on this Jetson",
        "Its driver comes with JetPack, and serves only the groups video and render.",
        fix("Join those groups, then log in again", ShellLine('sudo usermod -aG video,render "$USER"')),
        *driver_fixes(case.system, case.capabilities),
    )


@reports(NO_DRIVER)
def missing(case: Case) -> Iterator[Cause]:
    if case.system.jetson and case.start_failures and case.cuda_status is not None:
        yield evidenced(_on_jetson(case), case.start_failures, confidence="possible")
        return
    adapters, gpus = case.nvidia_adapters, case.facts.gpus
    unowned = adapters and not any(each.driver in ("nvidia", "nvlddmkm") for each in adapters)
    no_module = not gpus and case.cuda_status is not None and unowned
    if not case.start_failures or not (no_module or case.facts.driver.cuda.load_error is not None):
        return
    why = _IN_PART if gpus else _NOT_INSTALLED
    if no_module:
        why = _NOT_BUILT if case.facts.kernel.module_on_disk is False else _NOT_RUNNING
    hardware = [
        _(
            "NVIDIA GPU {name}: run by {driver}." if each.driver else "NVIDIA GPU {name}: no driver runs it.",
            name=known(each.name) or f"10de:{each.device_id:04x}",
            driver=each.driver,
        )
        for each in adapters
    ]
    finding, kernel = _missing(case, why), case.facts.kernel
    if why is _NOT_BUILT and kernel.headers is False:
        hardware.append(_("The headers of the running kernel are not installed."))
        finding = replace(finding, fixes=(*_build_with_headers(case), *finding.fixes))
    yield evidenced(
        finding, case.start_failures, *hardware, confidence=None if adapters or gpus else "likely"
    )


def _build_with_headers(case: Case) -> list[Fix]:
    """Only where DKMS has the driver's source to build."""
    release = known(case.system.kernel) or ""
    if not re.fullmatch(r"\d[\w.+-]*", release) or "dkms" not in case.system.tools:
        return []
    names = {"debian": f"linux-headers-{release}", "fedora": f"kernel-devel-{release}"}
    commands = system_install(family_of_system(case.system), **names)
    build = as_root("dkms autoinstall", "modprobe nvidia")
    return [fix("Install the kernel's headers, and build the module", *commands, *build)] if commands else []


def _uvm(case: Case) -> Finding:
    return UVM.finding(
        "The driver's memory module is not working",
        "CUDA needs the nvidia_uvm kernel module, though the display and nvidia-smi do not. It can fail to "
        "load at start-up, or stop working after the computer has slept.",
        fix(
            "Close the programs that use CUDA, and load the module again",
            *as_root("modprobe -r nvidia_uvm", "modprobe nvidia_uvm", "nvidia-modprobe -u -c 0"),
            place="host-if-contained",
            note="Then restart the container." if case.system.container else "",
        ),
        fix("Or restart the computer"),
    )


@reports(UVM)
def uvm(case: Case) -> Iterator[Cause]:
    is_native_linux = case.system.os == "linux" and not case.system.wsl
    status_fits = case.cuda_status in (errors.Cuda.UNKNOWN, errors.Cuda.OPERATING_SYSTEM)
    if not (case.start_failures and is_native_linux and status_fits and case.facts.gpus):
        return
    nodes = known(case.facts.kernel.device_nodes)
    usable = nodes is None or any(node.path == "/dev/nvidia-uvm" and not node.error for node in nodes)
    yield evidenced(
        _uvm(case),
        case.start_failures,
        _("NVML sees the GPU, but CUDA does not start."),
        None if usable else _("/dev/nvidia-uvm is missing or cannot be opened."),
        _("The computer has slept since it started.")
        if known(case.facts.kernel.suspended_since_boot)
        else None,
        confidence="likely",
    )


def _fabric(case: Case) -> Finding:
    return FABRIC.finding(
        "NVIDIA Fabric Manager is not running",
        "These GPUs are joined by NVSwitch, and CUDA waits until the Fabric Manager service has set it up.",
        fix(
            "Start the service",
            *as_root("systemctl enable --now nvidia-fabricmanager"),
            place="host-if-contained",
            note="If it is missing or stops at once, install the Fabric Manager package of exactly "
            "{version}.",
            version=case.driver_version or _("the driver’s version"),
        ),
    )


@reports(FABRIC)
def fabric(case: Case) -> Iterator[Cause]:
    if case.start_failures and case.cuda_status == errors.Cuda.SYSTEM_NOT_READY:
        signs = (
            _("The computer has NVSwitch.") if case.facts.kernel.nvswitch else None,
            _("The fabric is not set up.")
            if any(gpu.fabric_ready is False for gpu in case.facts.gpus)
            else None,
        )
        yield evidenced(
            _fabric(case), case.start_failures, *signs, confidence="proven" if any(signs) else "likely"
        )
