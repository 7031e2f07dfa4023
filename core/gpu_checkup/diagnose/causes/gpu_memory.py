"""Other programs hold the GPU or its memory."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import evidenced, gpu_label
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.own_memory import blames_others, own_memory, ways_to_need_less
from gpu_checkup.model.actions import Run
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.gpu import Gpu
from gpu_checkup.model.results import TestResult
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later

MEMORY_FULL = Kind(
    "gpu-memory-full",
    "gpu",
    lambda case, seen: _from_text(case, seen),
    lies_in="use",
    to_confirm=later("Run `nvidia-smi` while the program fails, and see how much memory is in use."),
    of_one_gpu=True,
)
BUSY = Kind("gpu-busy", "gpu", lambda case, seen: _busy("exclusive", 0), lies_in="use", of_one_gpu=True)

_NEARLY_FULL = 2**30  # less than a context and one test may need
_OUTRIGHT = ("out-of-memory", "out-of-room")
_LITTLE_FREE = 0.15
_REFUSING = ("exclusive", "prohibited")
_COULD_NOT_START = (
    "cublas-not-initialized",
    "cublas-internal-error",
    "cudnn-not-initialized",
    "cuda-not-initialized",
)


def _from_text(case: Case, seen: Suspicion) -> Finding:
    if not (memory := own_memory(case, seen)):
        finding = _memory_full()
        # With nothing to blame others, it is most often the program's own work that does not fit.
        is_open = case.is_text_only and seen.symptoms[0].signature in _OUTRIGHT and not blames_others(seen)
        return replace(finding, fixes=finding.fixes[::-1]) if is_open else finding
    return MEMORY_FULL.finding(
        "The program needs more memory than the GPU has",
        "{figures} Closing other programs or reinstalling will not help much.",
        *ways_to_need_less(memory),
        figures=memory.evidence,
    )


def _memory_full() -> Finding:
    return MEMORY_FULL.finding(
        "The GPU's memory is full",
        "There is too little free memory on the GPU to start new work. CUDA libraries then often report "
        "that they are not initialised.",
        fix("Close the other programs that use the GPU. This lists them", Run(("nvidia-smi",))),
        fix("If your own program fills it, use a smaller model or batch"),
    )


@reports(MEMORY_FULL)
def memory_full(case: Case) -> Iterator[Cause]:
    return _short_of_memory(
        case, [test for test in case.failing(*_COULD_NOT_START) if test.id.endswith(".create")]
    )


@reports(MEMORY_FULL)
def memory_tight(case: Case) -> Iterator[Cause]:
    return _short_of_memory(case, case.failing(*_COULD_NOT_START))


def _short_of_memory(case: Case, could_not_start: list[TestResult]) -> Iterator[Cause]:
    no_memory = case.failing("no-memory")
    for gpu in case.facts.visible_gpus:
        free, is_tight = known(gpu.memory_free), _is_tight(gpu)
        failures = [
            test for test in no_memory + (could_not_start if is_tight else []) if test.gpu == gpu.cuda_index
        ]
        if failures and (is_tight or free is None or any(test.group == "driver" for test in failures)):
            cause = evidenced(
                _memory_full(), failures, *_memory_lines(gpu), confidence="proven" if is_tight else "likely"
            )
            yield (
                _with_all_on(case, gpu, cause)
                if any(test.id == "driver.context" for test in failures)
                else cause
            )


def _is_tight(gpu: Gpu) -> bool:
    free = known(gpu.memory_free)
    return free is not None and free < _NEARLY_FULL


def turned_away(case: Case) -> list[TestResult]:
    """The failures that a sound GPU gives too, when it is as full or as reserved as theirs."""
    full = [gpu.cuda_index for gpu in case.facts.visible_gpus if _is_tight(gpu)]
    reserved = [gpu.cuda_index for gpu in case.facts.visible_gpus if gpu.compute_mode in _REFUSING]
    return [
        *(test for test in case.failing("no-memory") if test.gpu in full),
        *(test for test in case.failing("busy") if test.gpu in reserved),
    ]


def _with_all_on(case: Case, gpu: Gpu, cause: Cause) -> Cause:
    """Without a context, nothing else can run there."""
    return Cause(cause.finding, [test for test in case.failures if test.gpu == gpu.cuda_index])


def _memory_lines(gpu: Gpu) -> Iterator[str]:
    free, total = known(gpu.memory_free), known(gpu.memory_total)
    if free is not None and total:
        yield _(
            "{gpu} has {free} of {total} MB free.", gpu=gpu_label(gpu), free=free >> 20, total=total >> 20
        )
    for process in sorted(known(gpu.processes) or (), key=lambda each: -(known(each.memory) or 0))[:5]:
        who = _("{name} (process {pid})", name=known(process.name) or _("A program"), pid=process.pid)
        memory = known(process.memory) or 0
        yield _("{who} uses {size} MB." if memory else "{who} uses it.", who=who, size=memory >> 20)


@reports(MEMORY_FULL)
def nearly_full(case: Case) -> Iterator[Cause]:
    """The tests fitted, but the user's model may not."""
    for gpu in () if case.found(MEMORY_FULL) or case.is_text_only else case.facts.visible_gpus:
        free, total = known(gpu.memory_free), known(gpu.memory_total)
        if free is not None and total and free < _LITTLE_FREE * total:
            finding = MEMORY_FULL.finding(
                "Other programs hold most of the memory of {gpu}",
                "A program that starts now gets only what is left. It may run out of memory, or put part of "
                "its work on the CPU.",
                fix("Close those that you do not need. This lists them", Run(("nvidia-smi",))),
                about=[_("GPU {index}", index=gpu.cuda_index)],
                gpu=_("GPU {index}", index=gpu.cuda_index) if case.facts.visible_gpus[1:] else gpu_label(gpu),
            )
            yield evidenced(finding, (), *_memory_lines(gpu), confidence="proven", severity="info")


def _busy(mode: str, index: int | None) -> Finding:
    return BUSY.finding(
        "The GPU takes no further programs",
        "Its compute mode is {mode}, so it refuses this one.",
        fix(
            "Wait for the program that holds it, or have an administrator let programs share it",
            Run(("nvidia-smi", "-i", str(index), "-c", "DEFAULT"), as_root=True),
            place="host-if-contained",
        ),
        mode=mode,
    )


@reports(BUSY)
def busy(case: Case) -> Iterator[Cause]:
    for gpu in case.facts.visible_gpus:
        refused = [test for test in case.failing("busy") if test.gpu == gpu.cuda_index]
        if refused and gpu.compute_mode in _REFUSING:
            finding = _busy(str(gpu.compute_mode), gpu.nvml_index)
            yield _with_all_on(case, gpu, evidenced(finding, refused, *_memory_lines(gpu)))
