"""The driver is older than what the software was built with."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.compat import errors
from gpu_checkup.compat.architectures import last_toolkit, runs_on
from gpu_checkup.compat.drivers import cuda_of_ptx_isa, driver_for_toolkit, minimum_driver
from gpu_checkup.compat.gpu_code import containers_in
from gpu_checkup.compat.libraries import cuda_major_of
from gpu_checkup.compat.versions import dotted, pair
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.architecture import GPU_TOO_NEW, GPU_TOO_OLD, misfit_finding
from gpu_checkup.diagnose.causes.library_absent import OFF_PATH
from gpu_checkup.diagnose.evidence import evidenced, failure_lines
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.rebuilds import other_builds
from gpu_checkup.model.binary import GpuCode
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.gpu import Capability, CudaVersion
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.results import TestResult
from gpu_checkup.words import _, later

DRIVER_TOO_OLD = Kind(
    "driver-too-old",
    "driver",
    lambda case, seen: _too_old(case, seen.consumer, seen.consumer.cuda_major if seen.consumer else None),
    lies_in="software",
    replaces_build=True,
)
PTX_TOO_NEW = Kind("ptx-too-new", "driver", lambda case, seen: _ptx(case, None), lies_in="software")


def _driver_line(case: Case) -> str | None:
    cuda, version = case.driver_cuda, case.driver_version or _("(version unknown)")
    return cuda and _("Driver {version} supports CUDA up to {cuda}.", version=version, cuda=dotted(cuda))


def _too_old(case: Case, consumer: Consumer | None = None, major: int | None = None) -> Finding:
    minimum = minimum_driver(major, case.system.os) if major else None
    update = driver_fixes(case.system, case.capabilities, minimum)
    # A build needs no administrator or restart, but can be chosen only for a driver that is known.
    build = other_builds(case, consumer)[0]
    is_known = case.driver_version or case.driver_cuda
    explanation = later("{title} uses a newer CUDA than the driver supports.")
    if minimum:
        explanation = later("{title} uses CUDA {major}, which needs driver {minimum} or later.")
    elif major:
        explanation = later("{title} uses CUDA {major}, which needs a driver of a newer series.")
    return DRIVER_TOO_OLD.finding(
        "The NVIDIA driver is too old for {title}"
        if case.is_add_on(consumer)
        else "The NVIDIA driver is too old for this software",
        explanation,
        *(build, *update) if build.actions and is_known else (*update, build),
        title=case.title_of(consumer),
        major=major,
        minimum=minimum,
    )


@reports(DRIVER_TOO_OLD)
def too_old(case: Case) -> Iterator[Cause]:
    for consumer in case.facts.consumers:
        failures = [test for test in case.failures_for(consumer) if test.gpu is not None]
        major = case.cuda_major(consumer, failures)
        if not case.driver_cuda or not major or major <= case.driver_cuda[0]:
            continue
        # The build that fits the GPU is chosen to fit the driver too.
        is_replaced = case.found(GPU_TOO_OLD, GPU_TOO_NEW, consumer=consumer.name)
        if case.outcome(consumer) != "passed" and not consumer.standby and not is_replaced:
            uses = _("{title} uses CUDA {major}.", title=case.title_of(consumer), major=major)
            yield evidenced(
                _too_old(case, consumer, major), failures, _driver_line(case), uses, consumer=consumer.name
            )
    refused = case.start_failures if case.cuda_status == errors.Cuda.INSUFFICIENT_DRIVER else []
    if failures := [test for test in case.failing("driver-too-old") if not _fits(case, test)] or refused:
        yield evidenced(_too_old(case), failures, _driver_line(case))


def _fits(case: Case, test: TestResult) -> bool:
    """Whether the driver, which works, is new enough for the software that failed."""
    supported, consumer = case.driver_cuda, case.sufferer(test)
    major = case.cuda_major(consumer, [test]) if consumer else None
    return bool(supported and major and major <= supported[0] and case.cuda_status == 0)


@reports(OFF_PATH)
def driver_out_of_reach(case: Case) -> Iterator[Cause]:
    if failures := [test for test in case.failing("driver-too-old") if _fits(case, test)]:
        finding = OFF_PATH.finding(
            "{title} does not get the driver's library",
            "CUDA calls the driver too old, but it is new enough for this build. CUDA says the same when its "
            "process finds no driver library, or an old copy of one.",
            fix(
                "Start it through `gpu-checkup run`, to see which file it loads",
                note="Look for a copy of libcuda or nvcuda.dll in its folders and on its search path.",
            ),
            title=case.title_of(case.sufferer(failures[0])),
        )
        yield evidenced(finding, failures, _driver_line(case), confidence="possible")


@reports(DRIVER_TOO_OLD, GPU_TOO_OLD)
def idle_toolkit(case: Case) -> Iterator[Cause]:
    """The system's only toolkit cannot run here. That is no fault until something loads it."""
    files = [
        each for consumer in case.facts.consumers if consumer.kind == "system" for each in consumer.cuda_files
    ]
    major = min(filter(None, (cuda_major_of(each.name) for each in files)), default=None)
    if not major or any(run.given for run in case.facts.runs) or not case.facts.visible_gpus:
        return
    if case.driver_cuda and major > case.driver_cuda[0]:
        finding = _too_old(case, None, major)
    elif any(last and major > last[0] for last in map(last_toolkit, case.capabilities)):
        finding = misfit_finding(case, None, case.gpus[0], too_old=True)
    else:
        return
    finding = replace(
        finding,
        title=_("The installed CUDA {major} Toolkit cannot run here", major=major),
        explanation=_("That matters only to programs that are built with it or load its libraries."),
        subjects=("CUDA Toolkit",),
    )
    yield evidenced(
        finding, (), _("Installed: {path}", path=files[0].path), _driver_line(case), severity="info"
    )


def _ptx(case: Case, toolkit: CudaVersion | None) -> Finding:
    minimum = driver_for_toolkit(toolkit, case.system.os) if toolkit else None
    supported = case.driver_cuda
    return PTX_TOO_NEW.finding(
        "The driver is too old to finish compiling this GPU code",
        "The code comes in a portable form, PTX, which the driver compiles for the GPU. It was made by a "
        "newer {cuda} than the driver knows.",
        *driver_fixes(case.system, case.capabilities, minimum),
        fix(
            "Or use a build made with CUDA {limit}, or one that holds compiled code for this GPU",
            limit=_("{version} or older", version=dotted(supported))
            if supported
            else _("no newer than the driver"),
        ),
        cuda=f"CUDA ({dotted(toolkit)})" if toolkit else "CUDA",
    )


@reports(PTX_TOO_NEW)
def ptx_too_new(case: Case) -> Iterator[Cause]:
    versions = (run.notes.get("nvrtc_version") for run in case.facts.runs)
    nvrtc = next((pair(version) for version in versions if version), None)
    skipped = [
        test for test in case.facts.tests if test.status == "skipped" and "PTX_VERSION" in (test.error or "")
    ]
    if failures := case.failing("ptx-too-new"):
        toolkit = nvrtc if any(test.group == "nvrtc" for test in failures) else None
        yield evidenced(_ptx(case, toolkit), failures, _driver_line(case))
    elif cause := next(_programs_left_with_ptx(case), None):
        yield cause
    elif skipped:
        finding = replace(
            _ptx(case, nvrtc),
            title=_("This driver runs NVRTC's compiled code, but not its PTX"),
            explanation=_("Most programs do not mind. One that makes PTX as it runs needs a newer driver."),
        )
        yield evidenced(
            finding, (), _driver_line(case), *failure_lines(skipped), confidence="proven", severity="info"
        )


def _programs_left_with_ptx(case: Case) -> Iterator[Cause]:
    for consumer in case.facts.consumers:
        code = consumer.gpu_code
        toolkit = cuda_of_ptx_isa(code.ptx_isa) if code and code.ptx_isa else None
        if not (code and toolkit and case.driver_cuda and case.driver_cuda < toolkit) or consumer.standby:
            continue
        if case.outcome(consumer) == "passed" or case.found(DRIVER_TOO_OLD, consumer=consumer.name):
            continue
        if any(_is_mostly_ptx(code, capability) for capability in case.capabilities):
            title = case.title_of(consumer)
            seen = _(
                "For this GPU, {title} has only PTX, from CUDA {cuda}.", title=title, cuda=dotted(toolkit)
            )
            yield evidenced(_ptx(case, toolkit), (), seen, _driver_line(case), consumer=consumer.name)


def _is_mostly_ptx(code: GpuCode, capability: Capability) -> bool:
    only_ptx = 0
    for group in code.groups:
        usable = [each for each in group.architectures if runs_on(each, capability)]
        only_ptx += group.containers if usable and all(each.startswith("compute_") for each in usable) else 0
    return 2 * only_ptx > containers_in(code)
