"""Telling apart the reasons for which CUDA does not start. Most of them give error 100."""

import pytest

from gpu_checkup.model.gpu import DriverApi
from gpu_checkup.model.results import TestResult
from gpu_checkup.model.system import Adapter, DeviceNode, System
from gpu_checkup.model.unknown import NOT_RECORDED
from tests.diagnose.cases.gpu_and_driver import DRIVER, FAULTS, GPU, NO_MODULE, STUB, WSL, adapter
from tests.diagnose.reading import advice, evidence, first, named, only, wording
from tests.support.machines import changed, commands, library, not_starting

UNEXPLAINED = ["test-failed, error"]
NOT_LOADED = DriverApi(9)  # NVML's answer without the kernel module
UUID = "GPU-5d1c3a0e-7b42-4f6a-9c1e-0a2b3c4d5e6f"


def fault(name, **fields):
    return changed(FAULTS[name][1], **fields)


def nodes(**errors):
    names = ("nvidia0", "nvidiactl", "nvidia-uvm")
    return tuple(DeviceNode(f"/dev/{name}", errors.get(name.replace("-", "_"))) for name in names)


def test_driver_installed_on_a_linux_without_a_card_does_not_suggest_one():
    finding = only(not_starting(100, adapters=(Adapter(0x8086, 1),), gpus=()), "no-nvidia-gpu")
    assert finding.title == "This computer has no NVIDIA GPU"


def test_driver_that_hangs_is_not_taken_for_an_absent_gpu():
    hung = TestResult("driver.init", None, "timed-out", detail="No answer within 20 s.")
    facts = not_starting(100, adapters=(), gpus=(), tests=(hung,), driver__cuda__status=NOT_RECORDED)
    assert named(facts) == UNEXPLAINED


def test_variable_is_not_blamed_where_the_driver_has_no_gpu_to_hide():
    facts = not_starting(100, gpus=(), system__variables={"CUDA_VISIBLE_DEVICES": ""})
    assert named(facts) == UNEXPLAINED
    assert only(changed(facts, driver__nvml=DriverApi(load_error="not found")), "gpu-hidden")


def test_choice_of_the_second_card_is_not_blamed_for_a_missing_module():
    facts = fault(
        "kernel update",
        adapters=adapter() * 2,
        driver__nvml=NOT_LOADED,
        system__variables={"CUDA_VISIBLE_DEVICES": "1"},
    )
    assert "not built for the running kernel" in only(facts, "driver-missing").explanation


@pytest.mark.parametrize(
    ("value", "cause"),
    [(UUID, "container-without-gpu"), (UUID[:12], "container-without-gpu"), ("GPU-ffffffff", "gpu-hidden")],
)
def test_variable_may_name_a_gpu_by_its_uuid(value, cause):
    gpus = (changed(GPU, cuda_index=None, uuid=UUID),)
    only(fault("lost access", gpus=gpus, system__variables={"CUDA_VISIBLE_DEVICES": value}), cause)


def test_slurm_is_not_blamed_while_the_job_may_open_its_gpu():
    assert named(not_starting(100, system__variables={"SLURM_JOB_ID": "7"})) == UNEXPLAINED


def test_mig_is_not_blamed_for_another_error():
    only(not_starting(999, gpus=(changed(GPU, cuda_index=None, mig_enabled=True),)), "uvm-unavailable")


def test_container_under_wsl_has_its_gpu_as_dxg():
    facts = not_starting(
        None, system__container="docker", system__wsl=2, kernel__device_nodes=(DeviceNode("/dev/dxg"),)
    )
    assert "no GPU device" not in evidence(only(facts, "container-without-gpu"))


def test_module_is_not_blamed_while_the_driver_runs_a_gpu():
    """The second card is too old for the open module, and the first has lost its memory module."""
    both = adapter("nvidia") + adapter(None, 0x1B80)
    log = ("NVRM: installed in this system is not supported by open nvidia.ko",)
    only(not_starting(999, adapters=both, kernel__log=log), "uvm-unavailable")


def test_proprietary_module_suits_a_card_before_blackwell():
    assert named(not_starting(100, gpus=(), kernel__module_flavour="proprietary")) == UNEXPLAINED


@pytest.mark.parametrize(
    ("line", "confidence"),
    [
        ("Lockdown: modprobe: unsigned module loading is restricted", "proven"),
        ("nvidia: module license 'NVIDIA' taints kernel.", "likely"),
    ],
)
def test_only_a_refusal_in_the_log_proves_secure_boot(line, confidence):
    finding = only(fault("secure boot", kernel__log=(line,)), "driver-blocked")
    assert (finding.confidence, line in evidence(finding)) == (confidence, confidence == "proven")


def test_nouveau_is_blacklisted_only_once_nvidias_module_is_there():
    facts = not_starting(None, adapters=adapter("nouveau"), **NO_MODULE)
    assert "blacklist" in advice(only(facts, "driver-blocked"))
    assert "blacklist" not in advice(
        only(changed(facts, kernel__module_on_disk=NOT_RECORDED), "driver-missing")
    )


def test_card_that_nvidias_module_runs_does_not_lack_a_driver():
    assert named(not_starting(100, gpus=())) == UNEXPLAINED


@pytest.mark.parametrize(
    ("release", "tools", "builds"),
    [
        ("6.8.0-51-generic", {"dkms": "/usr/sbin/dkms"}, True),
        ("6.8.0-51-generic", {}, False),
        (NOT_RECORDED, {"dkms": "/usr/sbin/dkms"}, False),
    ],
)
def test_module_is_built_again_only_where_dkms_can(release, tools, builds):
    facts = fault("kernel update", kernel__headers=False, system__kernel=release, system__tools=tools)
    finding = only(facts, "driver-missing")
    assert "headers of the running kernel are not installed" in evidence(finding)
    assert ("linux-headers-6.8.0-51-generic" in wording(finding.fixes[0])) == builds
    assert ("dkms autoinstall" in advice(finding)) == builds


@pytest.mark.parametrize(
    ("devices", "is_at_fault"),
    [(nodes(), False), (NOT_RECORDED, False), (nodes()[:2], True), (nodes(nvidia_uvm="EIO"), True)],
)
def test_memory_modules_device_is_mentioned_only_if_it_is_at_fault(devices, is_at_fault):
    finding = only(not_starting(999, kernel__device_nodes=devices), "uvm-unavailable")
    assert ("/dev/nvidia-uvm" in evidence(finding)) == is_at_fault


@pytest.mark.parametrize("system", [System("windows"), System("linux", wsl=2)], ids=["Windows", "WSL"])
def test_modprobe_is_not_advised_without_a_linux_driver(system):
    facts = not_starting(999, system=system, libraries=(WSL,), driver__cuda__library=WSL.path)
    assert "modprobe" not in advice(only(facts, "test-failed"))


def test_fabric_manager_must_be_of_the_drivers_version():
    assert "exactly 580.95.05" in advice(only(fault("fabric"), "fabric-manager-down"))


def test_error_34_means_a_stub_whoever_owns_the_file():
    copy = library("/opt/app/libcuda.so.1")
    only(not_starting(34, libraries=(DRIVER, copy), driver__cuda__library=copy.path), "driver-stub")


def test_stub_gives_way_to_the_library_of_the_running_driver():
    stale = library("/opt/old/libcuda.so.550.54.14", "550.54.14", ("driver", "NVIDIA driver"), "libcuda.so.1")
    finding = only(fault("stub", libraries=(stale, DRIVER, STUB)), "driver-stub")
    assert "/usr/lib/x86_64-linux-gnu" in commands(finding)[0]
    assert "/opt/old" not in advice(finding)


def test_stub_in_wsl_gives_way_to_the_library_of_windows():
    finding = only(fault("stub", libraries=(DRIVER, WSL, STUB), system__wsl=2), "driver-stub")
    assert "/usr/lib/wsl/lib" in commands(finding)[0]


def test_linux_driver_in_wsl_is_removed_by_apt_only_where_there_is_apt():
    facts = fault("Linux driver in WSL", system__distribution=("fedora",))
    assert "apt-get" not in advice(only(facts, "wsl-linux-driver"))


def test_docker_desktops_copy_of_the_windows_library_is_no_linux_driver():
    mounted = changed(WSL, path="/usr/lib/x86_64-linux-gnu/libcuda.so.1")
    facts = not_starting(
        100,
        system__wsl=2,
        system__container="docker",
        libraries=(mounted,),
        driver__cuda__library=mounted.path,
    )
    assert named(facts) == UNEXPLAINED


def test_file_that_is_not_the_drivers_does_not_show_a_version_mismatch():
    shim = library("/opt/zluda/libcuda.so.1", "3.0")
    assert named(not_starting(100, libraries=(DRIVER, shim), driver__cuda__library=shim.path)) == UNEXPLAINED


def test_version_mismatch_quotes_the_kernels_complaint():
    complaint = "NVRM: API mismatch: the client has the version 580.95.05, but"
    log = (complaint, "nvidia-uvm: Loaded the UVM driver, major device number 511.")
    finding = first(fault("updated, not restarted", kernel__log=log), "driver-version-mismatch")
    assert [line for line in finding.evidence if line in log] == [complaint]
