"""GPUs do not reach each other, or there are fewer than there should be."""

from collections.abc import Iterator, Sequence

from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.links import links_of, nccl_settings, shared_memory_of
from gpu_checkup.diagnose.search_path import unset
from gpu_checkup.model.actions import Run, SetVariable
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.results import TestResult
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, counted, later, listed

COMMUNICATION = Kind(
    "multi-gpu-communication",
    None,
    lambda case, seen: _from_text(case, seen.variant),
    lies_in="use",  # one computer's test says nothing of the network between several
    to_confirm=later(
        "Run it again with NCCL_DEBUG=WARN, and read the first rank's error: when one rank stops, the others "
        "report NCCL errors. `gpu-checkup check` tests the GPUs of one computer."
    ),
    summary=later("Programs that use NCCL or several GPUs will not work as things are."),
)
MISSING = Kind("gpu-missing", "gpu", summary=later("CUDA sees fewer GPUs than there should be."))

_INTERFACE = "NCCL_SOCKET_IFNAME"
_NCCL_FAILS = later(
    "NCCL carries data between GPUs for distributed training and for models that are split over several."
)


def _switch(case: Case, summary: str, *settings: str, note: str = "") -> list[Fix]:
    """The fix that makes those settings, unless they are made already."""
    pairs = (setting.partition("=")[::2] for setting in settings)
    actions = [SetVariable(name, value) for name, value in pairs if case.system.variables.get(name) != value]
    return [fix(summary, *actions, note=note)] if actions else []


def _without_direct_copies(case: Case) -> list[Fix]:
    return _switch(
        case,
        later("Let NCCL go through the computer's memory"),
        "NCCL_P2P_DISABLE=1",
        note=later("It costs some speed. The usual reason is the IOMMU, or ACS on a PCIe switch."),
    )


def _in_the_firmware() -> Fix:
    return fix(
        "Let the GPUs reach each other directly",
        note="On a physical computer, switch off ACS and the IOMMU (VT-d, AMD-Vi) in its firmware, or start "
        "Linux with iommu=pt. Virtual machines that are given devices need both, so there ask the host's "
        "administrator.",
    )


def _larger_shared_memory(case: Case) -> list[Fix]:
    larger = fix(
        "Give /dev/shm more room",
        note="Start a container with --shm-size=1g or --ipc=host. In Kubernetes, mount an emptyDir with "
        "medium Memory there.",
    )
    return [larger, *_switch(case, later("Let NCCL do without shared memory"), "NCCL_SHM_DISABLE=1")]


def _another_interface(case: Case) -> list[Fix]:
    on_loopback = _switch(
        case,
        later("Let NCCL's ranks meet on this computer's own address"),
        f"{_INTERFACE}=lo",
        note=later("For a job on several computers, name the interface that joins them instead."),
    )
    return [*([unset(_INTERFACE)] if _INTERFACE in case.system.variables else []), *on_loopback]


def _general_switches(case: Case) -> list[Fix]:
    return [
        *_switch(case, later("Keep NCCL off InfiniBand"), "NCCL_IB_DISABLE=1"),
        *_switch(
            case,
            later("Keep NCCL to the older ways of sharing GPU memory"),
            *("NCCL_NVLS_ENABLE=0", "NCCL_CUMEM_ENABLE=0", "NCCL_CUMEM_HOST_ENABLE=0"),
        ),
    ]


def _from_text(case: Case, variant: str) -> Finding:
    explain = fix("Have NCCL say what failed", SetVariable("NCCL_DEBUG", "WARN", temporary=True))
    fixes = {
        "interface": _another_interface(case),
        "direct": [*_without_direct_copies(case), _in_the_firmware()],
    }.get(variant) or [explain, *_without_direct_copies(case), *_general_switches(case)[:1]]
    return COMMUNICATION.finding("The GPUs could not exchange data", _NCCL_FAILS, *fixes)


def _nccl_fixes(case: Case, failures: Sequence[TestResult], copies_fail: bool) -> list[Fix]:
    """The likeliest first, since only the first few are tried."""
    direct = _without_direct_copies(case) if case.facts.visible_gpus[1:] else []
    if copies_fail and direct:
        return direct
    said = " ".join(test.detail for test in failures)
    if "/dev/shm" in said:
        return _larger_shared_memory(case)
    if "socket interface" in said:
        return _another_interface(case)
    own = [name for name in nccl_settings(case.facts) if name.startswith("NCCL_") and "DEBUG" not in name]
    remove = (SetVariable(name, None) for name in own)
    defaults = [fix("Go back to NCCL's defaults: remove {names}", *remove, names=listed(own))] if own else []
    return [*defaults, *direct, *_general_switches(case)]


@reports(COMMUNICATION)
def communication(case: Case) -> Iterator[Cause]:
    yield from _following_from_another(case)
    copies = [test for test in case.failures if test.id.startswith("peer.copy")]
    nccl = [test for test in case.failures_in("nccl") if test.id != "nccl.load"]
    if not copies and not nccl:
        return
    fixes = _nccl_fixes(case, nccl, bool(copies)) if nccl else []
    if copies:
        finding = COMMUNICATION.finding(
            "Copies between the GPUs hang"
            if all(test.status == "timed-out" for test in copies)
            else "Copies between the GPUs do not arrive intact",
            "Programs that use several GPUs then hang, or compute with wrong data and give no error. "
            "Programs that use one GPU are not affected.",
            *(fixes or _without_direct_copies(case)),
            _in_the_firmware(),
        )
    else:
        finding = COMMUNICATION.finding(
            "NCCL hangs" if any(test.status == "timed-out" for test in nccl) else "NCCL does not work",
            _NCCL_FAILS,
            *fixes,
        )
    nccl_passes = any(test.id == "nccl.all_reduce" and test.status == "passed" for test in case.tests)
    has_way_round = nccl_passes or not (case.facts.visible_gpus[1:] or case.facts.command)
    yield evidenced(finding, [*copies, *nccl], *_set_up(case), severity="warning" if has_way_round else None)


def _set_up(case: Case) -> Iterator[str]:
    for name, value in nccl_settings(case.facts).items():
        yield _("{name} is {value}.", name=name, value=value)
    if links := links_of(case.facts):
        yield _("Links between the GPUs: {links}.", links=links)
        if size := shared_memory_of(case.facts):
            yield _("/dev/shm holds {size}.", size=size)


def _following_from_another(case: Case) -> Iterator[Cause]:
    """A build without code for this GPU, or a driver too old for it, takes its NCCL down too."""
    errors = (each for each in case.causes if each.finding.severity == "error")
    root = next(
        (each for each in errors if each.explains or case.kinds[each.finding.id].replaces_build), None
    )
    of_cuda = [
        test for test in case.failures_in("nccl") if test.error in ("ncclUnhandledCudaError", "LOAD_FAILED")
    ]
    if of_cuda and root:
        yield Cause(root.finding, of_cuda, root.consumer)


@reports(MISSING)
def fewer_than_expected(case: Case) -> Iterator[Cause]:
    facts = case.facts
    expected, seen = facts.expected_gpus or 0, len(facts.visible_gpus)
    if seen >= expected or (not seen and case.causes):  # with none, the reason is already given
        return
    in_driver = sum(not gpu.lost for gpu in facts.gpus)
    on_bus = len(case.nvidia_adapters)
    hidden_by = case.system.variables.get("CUDA_VISIBLE_DEVICES") if in_driver > seen else None
    finding = MISSING.finding(
        "CUDA sees {seen} of the {expected} GPUs that are expected",
        *_where_they_went(
            case, hidden_by is not None, on_bus > in_driver or any(gpu.lost for gpu in facts.gpus)
        ),
        seen=seen,
        expected=expected,
    )
    evidence = (
        counted("The driver has {count} GPU.", "The driver has {count} GPUs.", in_driver),
        counted("The PCI bus has {count} NVIDIA GPU.", "The PCI bus has {count} NVIDIA GPUs.", on_bus)
        if known(facts.adapters)
        else None,
        None if hidden_by is None else _('CUDA_VISIBLE_DEVICES is "{value}".', value=hidden_by),
    )
    yield evidenced(finding, (), *evidence, confidence="proven")


def _where_they_went(case: Case, is_hidden: bool, is_on_bus: bool) -> tuple[str, Fix]:
    if "SLURM_JOB_ID" in case.system.variables:  # removing the variable would take other people's GPUs
        return later("Slurm shows a job only the GPUs that it asked for."), fix(
            "Ask Slurm for them all, with --gres=gpu:{count}", count=case.facts.expected_gpus
        )
    if is_hidden:
        return later("CUDA_VISIBLE_DEVICES hides the others."), unset("CUDA_VISIBLE_DEVICES")
    if case.system.container:
        return later("A container sees only the GPUs that it was given."), fix(
            "Start the container with all of them, as with --gpus all", place="host"
        )
    if is_on_bus:
        log = [Run(("dmesg", "--level=err,warn"), as_root=True)] if case.system.os == "linux" else []
        return later("The computer has more, but the driver does not run them."), fix(
            "Look for the driver's complaint, then switch the computer off and on", *log
        )
    return later("The others are not on the PCI bus."), fix(
        "Switch the computer off, and check that each card is seated and has its power cables"
    )
