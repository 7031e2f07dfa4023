"""The GPU has reported a fault of its own."""

from collections.abc import Iterator

from gpu_checkup.compat import errors
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.gpu_memory import turned_away
from gpu_checkup.diagnose.evidence import evidenced, gpu_label
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.gpu import Gpu
from gpu_checkup.model.results import TestResult
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, counted

HARDWARE = Kind("hardware-fault", "gpu", lambda case, seen: _finding())

# Xids that programs cause (13, 31, 43, 45) are left out. The second set also follows driver bugs.
_FAULT_XIDS = {48, 64, 79, 95, 140}
_SUSPECT_XIDS = {61, 62, 74, 119, 120, 143}


def _finding() -> Finding:
    return HARDWARE.finding(
        "The GPU has reported a hardware fault",
        "This does not come from your program or its packages, and reinstalling them will not help.",
        fix("Switch the computer off and on again", note="On a rented machine, ask for another one."),
        fix(
            "If it comes back, undo any overclock, and check the card's power cables, seating and cooling",
            note="If that does not help, send this report to the card's supplier.",
        ),
    )


@reports(HARDWARE)
def hardware(case: Case) -> Iterator[Cause]:
    corrupted = [test for test in case.failing("wrong-result") if test.id == "driver.memory"]
    telling = [*case.failing("uncorrectable"), *corrupted]
    signs = [sign for gpu in case.facts.gpus for sign in _signs_of_fault(gpu)]
    evidence = [*signs, *_reported_by_the_system(case)]
    if not evidence and not telling:
        return
    # A fault that breaks the driver's own tests explains the rest; an old error count explains nothing.
    broken = {test.gpu for test in (*_failures_of_the_driver(case), *telling)}
    failures = [
        test
        for test in case.failures
        if test.gpu in broken and (test.gpu is not None or test.group == "driver")
    ]
    yield evidenced(
        _finding(),
        failures,
        *evidence,
        confidence="proven" if signs else "likely",
        severity="error" if failures else "warning",
    )


def _failures_of_the_driver(case: Case) -> list[TestResult]:
    ordinary = turned_away(case)
    return [test for test in case.failures_in("driver") if test not in ordinary]


def _signs_of_fault(gpu: Gpu) -> Iterator[str]:
    if gpu.lost:
        yield _("GPU {index} has dropped off the bus.", index=gpu.nvml_index)
    if count := known(gpu.uncorrected_ecc_errors):
        errors = counted("{count} uncorrected memory error", "{count} uncorrected memory errors", count)
        yield _("{gpu} has had {errors} since the driver started.", gpu=gpu_label(gpu), errors=errors)
    if known(gpu.row_remap_failed):
        yield _("{gpu} could not replace a faulty row of its memory.", gpu=gpu_label(gpu))


def _reported_by_the_system(case: Case) -> Iterator[str]:
    if case.facts.driver.nvml.status == errors.NVML_GPU_IS_LOST:
        yield _("The driver has lost contact with the GPU.")
    codes = _FAULT_XIDS | _SUSPECT_XIDS if _failures_of_the_driver(case) else _FAULT_XIDS
    # A container can read what the host logged about other people's GPUs.
    ours = [address for gpu in case.facts.gpus if case.system.container and (address := known(gpu.address))]
    for xid in known(case.facts.kernel.xids) or ():
        if xid.code in codes and (not ours or any(address.startswith(xid.address) for address in ours)):
            yield xid.line
