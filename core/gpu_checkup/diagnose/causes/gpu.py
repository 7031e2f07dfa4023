"""The GPU is absent or hidden."""

from collections.abc import Iterator

from gpu_checkup.compat import errors
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.other_vendors import WITHOUT_NVIDIA
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.search_path import unset
from gpu_checkup.model.actions import Run
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, counted, later

NO_GPU = Kind(
    "no-nvidia-gpu",
    "gpu",
    lambda case, seen: _from_text(seen.variant),
    summary=later("CUDA cannot run on this computer."),
)
HIDDEN = Kind("gpu-hidden", "gpu", lambda case, seen: _hidden(case, seen.variant == "job"))

_VENDORS = {0x1002: "AMD", 0x8086: "Intel"}


def _from_text(variant: str) -> Finding:
    if variant not in WITHOUT_NVIDIA:
        return _no_gpu()
    title, summary, note = WITHOUT_NVIDIA[variant]
    why = later("CUDA runs only on NVIDIA GPUs. Installing CUDA or an NVIDIA driver will not help.")
    return NO_GPU.finding(title, why, fix(summary, note=note))


def _no_gpu() -> Finding:
    return NO_GPU.finding(
        "This computer has no NVIDIA GPU",
        "CUDA runs only on NVIDIA GPUs, and this computer shows none. No driver or package can change that.",
        fix("Use a computer with an NVIDIA GPU, or run your program on the CPU"),
        fix(
            "If this computer should have one, check that it is switched on",
            note="On a laptop, leave the integrated-graphics or eco mode. On a desktop, check that the card "
            "is seated and powered. For a virtual machine, attach a GPU in its settings.",
        ),
    )


@reports(NO_GPU)
def no_gpu(case: Case) -> Iterator[Cause]:
    adapters, failures = known(case.facts.adapters), case.start_failures
    no_driver_sees_one = case.cuda_status in (None, errors.Cuda.NO_DEVICE, errors.Cuda.STUB_LIBRARY)
    if not failures or not no_driver_sees_one or case.facts.gpus or case.nvidia_adapters:
        return
    driver_got_stuck = any(test.status != "failed" for test in failures if test.id == "driver.init")
    if case.system.os == "other":
        seen = _("CUDA exists only for Linux and Windows.")
    elif adapters is None or driver_got_stuck:
        return
    elif adapters:
        names = (
            known(each.name) or _VENDORS.get(each.vendor_id, f"vendor {each.vendor_id:04x}")
            for each in adapters
        )
        seen = _("The graphics hardware is: {names}.", names=", ".join(names))
    else:
        seen = _("The PCI bus has no graphics hardware.")
    library = case.cuda_library
    if case.system.os == "windows" and case.cuda_status == errors.Cuda.NO_DEVICE:
        installed = _("NVIDIA's driver is installed: {path}.", path=library.path if library else "nvcuda.dll")
        yield Cause(evidenced(_switched_off(), (), seen, installed).finding, failures)
    else:
        yield Cause(evidenced(_no_gpu(), (), seen, confidence="proven").finding, failures)


def _switched_off() -> Finding:
    return NO_GPU.finding(
        "The NVIDIA GPU is switched off or unplugged",
        "Windows lists none now, but NVIDIA's driver is installed, so this computer has had one.",
        fix(
            "Switch it on",
            note="On a laptop, plug in the charger, and leave the eco or integrated-graphics mode in its "
            "maker's app, such as Armoury Crate, Lenovo Vantage or MSI Center.",
        ),
        fix("On a desktop, or with an external GPU, check that the card is seated and powered"),
    )


def _hidden(case: Case, is_job: bool = False) -> Finding:
    if (
        is_job or "SLURM_JOB_ID" in case.system.variables
    ):  # removing the variable would take other people's GPUs
        return HIDDEN.finding(
            "This job was given no GPU",
            "Slurm shows a job only the GPUs that it asked for.",
            fix(
                "Ask Slurm for a GPU",
                Run(("srun", "--gres=gpu:1", "--pty", "bash")),
                place="login-node",
                note="In a batch script, add the line #SBATCH --gres=gpu:1",
            ),
        )
    return HIDDEN.finding(
        "A setting hides the GPU from CUDA",
        "CUDA_VISIBLE_DEVICES lists the GPUs that programs may use, counting from 0. Its value names none "
        "that exists, so programs find no GPU.",
        unset("CUDA_VISIBLE_DEVICES"),
        fix("If a job scheduler or your own script sets it, request a GPU or correct the number there"),
        about=["CUDA_VISIBLE_DEVICES"],
    )


@reports(HIDDEN)
def hidden(case: Case) -> Iterator[Cause]:
    value, failures = case.system.variables.get("CUDA_VISIBLE_DEVICES"), case.start_failures
    if (
        value is None
        or not failures
        or case.cuda_status not in (errors.Cuda.NO_DEVICE, errors.Cuda.INVALID_DEVICE)
    ):
        return
    count = sum(not gpu.lost for gpu in case.facts.gpus)
    entries = [entry.strip() for entry in value.split(",")]
    names_one = _is_a_gpu(case, entries[0], count) and len(set(entries)) == len(entries)
    has_none_to_hide = not count and case.facts.driver.nvml.status in (0, errors.NVML_DRIVER_NOT_LOADED)
    if names_one or has_none_to_hide:
        return
    evidence = (
        _('CUDA_VISIBLE_DEVICES is "{value}".', value=value),
        counted("The driver has {count} GPU.", "The driver has {count} GPUs.", count) if count else None,
    )
    yield evidenced(_hidden(case), failures, *evidence, confidence="proven" if count else "likely")


def _is_a_gpu(case: Case, entry: str, count: int) -> bool:
    """By its number, or by the beginning of its UUID."""
    if entry.isdecimal():
        return int(entry) < max(1, count)
    uuids = filter(None, (known(gpu.uuid) for gpu in case.facts.gpus))
    return entry.startswith("GPU-") and any(uuid.startswith(entry) for uuid in uuids)


@reports(HIDDEN)
def withheld(case: Case) -> Iterator[Cause]:
    """Other ways in which a working driver shows CUDA no GPU."""
    if not case.start_failures or case.cuda_status != errors.Cuda.NO_DEVICE:
        return
    nodes = known(case.facts.kernel.device_nodes) or ()
    denied = [node.path for node in nodes if node.error and node.path[-1].isdigit()]
    if denied and "SLURM_JOB_ID" in case.system.variables:
        yield evidenced(_hidden(case), case.start_failures, _("Access to {path} is denied.", path=denied[0]))
    elif case.facts.gpus and all(gpu.mig_enabled is True for gpu in case.facts.gpus):
        gpu = ("-i", str(case.facts.gpus[0].nvml_index))
        finding = HIDDEN.finding(
            "The GPU is in MIG mode, and no slice of it is available",
            "In MIG mode, programs see only the instances that the GPU has been divided into.",
            fix(
                "Make one instance of the whole GPU",
                Run(("nvidia-smi", "mig", *gpu, "-cgi", "0", "-C"), True),
            ),
            fix("Or switch MIG off", Run(("nvidia-smi", *gpu, "-mig", "0"), True)),
        )
        yield evidenced(finding, case.start_failures, confidence="likely")


@reports(HIDDEN)
def switched_off(case: Case) -> Iterator[Cause]:
    """A framework's own switch."""
    for consumer in (each for each in case.frameworks if not each.cpu_only):
        for variable, value in frameworks()[consumer.name].hidden_by.items():
            if case.system.variables.get(variable, "").lower() != value:
                continue
            failures = [test for test in case.failures_in(consumer.name) if test.gpu is not None]
            finding = HIDDEN.finding(
                "A setting keeps {title} off the GPU",
                "{variable} tells it to use the CPU.",
                unset(variable),
                about=[variable],
                title=case.title_of(consumer),
                variable=variable,
            )
            yield evidenced(
                finding,
                failures,
                _("{name} is {value}.", name=variable, value=value),
                consumer=consumer.name,
                confidence="proven",
                severity="error" if failures else "warning",
            )
