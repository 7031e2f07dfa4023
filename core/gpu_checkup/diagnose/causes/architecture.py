"""The build has no code for this GPU."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.architectures import architecture_name, last_toolkit, runs_on
from gpu_checkup.compat.gpu_code import SUPPORTED_SHARE, containers_in, main_architectures
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.add_ons import add_on_in_use, add_on_named, do_without
from gpu_checkup.diagnose.evidence import capability_line, evidenced, gpu_label
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import other_builds
from gpu_checkup.model.binary import GpuCode
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.gpu import Capability, CudaVersion, Gpu
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _

# Every PyTorch for CUDA 11 or later has code for these, so what lacks it is something else.
_IN_EVERY_TORCH = ((7, 5), (8, 0), (8, 6), (8, 9))


def _from_text(case: Case, seen: Suspicion) -> Finding:
    gpu, too_old = next(iter(case.gpus), None), seen.id == GPU_TOO_OLD.id
    capability = known(gpu.capability) if gpu else None
    in_use = add_on_in_use(case) if capability and capability in _IN_EVERY_TORCH else None
    if seen.variant == "add-on" or in_use:  # PyTorch itself ran, or the program would not have got so far
        package = add_on_named(seen) or in_use or "xformers"
        finding = misfit_finding(case, Consumer(package, version="any"), gpu, too_old)
        return replace(finding, fixes=(*do_without(package), *finding.fixes[:1]), subjects=(package,))
    if seen.variant == "int8":
        finding = misfit_finding(case, Consumer("ctranslate2"), gpu, too_old)
        return replace(finding, fixes=(fix("Set the compute type to float16"), *finding.fixes))
    return misfit_finding(case, seen.consumer, gpu, too_old)


GPU_TOO_OLD: Kind = Kind("gpu-too-old-for-build", "target", _from_text, "software", replaces_build=True)
GPU_TOO_NEW: Kind = Kind("gpu-too-new-for-build", "target", _from_text, "software", replaces_build=True)


def lacks_code(code: GpuCode, capability: Capability, cuda: CudaVersion | None = None) -> bool:
    usable = (
        group for group in code.groups if any(runs_on(each, capability, cuda) for each in group.architectures)
    )
    return sum(group.containers for group in usable) / max(1, containers_in(code)) < SUPPORTED_SHARE


def is_too_old_for(architectures: Sequence[str], capability: Capability) -> bool:
    return all(numbers(name)[0] > 10 * capability[0] + capability[1] for name in architectures)


def misfit_finding(case: Case, consumer: Consumer | None, gpu: Gpu | None, too_old: bool) -> Finding:
    return (GPU_TOO_OLD if too_old else GPU_TOO_NEW).finding(
        "{title} needs another build for {gpu}" if too_old else "{title} needs a newer build for {gpu}",
        "{title} holds ready-made code for a list of GPUs, and this build has dropped GPUs of its "
        "generation. It may see the GPU, but fails as soon as it computes. The card is not at fault."
        if too_old
        else "{title} holds ready-made code for a list of GPUs, and this build was made without GPUs of its "
        "generation. It may see the GPU, but fails as soon as it computes. The card is not at fault.",
        *other_builds(case, consumer, "older" if too_old else "newer"),
        title=case.title_of(consumer),
        gpu=gpu_label(gpu) if gpu and known(gpu.name) else _("this GPU"),
    )


@reports(GPU_TOO_OLD, GPU_TOO_NEW)
def architecture(case: Case) -> Iterator[Cause]:
    for consumer in (each for each in case.facts.consumers if not each.cpu_only and not each.standby):
        misfits = [(gpu, *misfit) for gpu in case.gpus if (misfit := _misfit(case, consumer, gpu))]
        if not misfits:
            continue
        gpu, too_old, seen = misfits[0]
        is_guess = seen is None  # a variable, such as CUDA_FORCE_PTX_JIT, gives the same message
        indexes = {each[0].cuda_index for each in misfits} - {None}
        failures = [test for test in case.failures_for(consumer) if test.gpu in indexes]
        is_new_to_us = architecture_name(known(gpu.capability) or (0, 0)) is None and not failures
        yield evidenced(
            misfit_finding(case, consumer, gpu, too_old),
            failures,
            *(capability_line(each[0]) for each in misfits),
            seen or _("CUDA found no code for this GPU."),
            confidence="likely" if is_guess else None,
            consumer=consumer.name,
            # Programs use the first GPU unless told otherwise.
            severity="warning" if gpu != case.gpus[0] or is_new_to_us else "error",
        )


def cannot_run_on(case: Case, consumer: Consumer, capability: Capability) -> bool:
    torch = case.torch if consumer.name == "torch" else None
    cuda = pair(torch.cuda) if torch and torch.cuda else None
    codes = filter(None, (consumer.gpu_code, *consumer.other_code))
    return consumer.gpu_code is not None and all(lacks_code(code, capability, cuda) for code in codes)


def _misfit(case: Case, consumer: Consumer, gpu: Gpu) -> tuple[bool, str | None] | None:
    """Whether the GPU is too old rather than too new, and what shows it beyond a message."""
    capability = known(gpu.capability)
    if capability is None or case.outcome(consumer, gpu) == "passed":
        return None
    if consumer.gpu_code and cannot_run_on(case, consumer, capability):
        held = main_architectures(consumer.gpu_code)
        seen = _("{title} holds code for {held}.", title=case.title_of(consumer), held=", ".join(held))
        return is_too_old_for(held, capability), seen
    failures = [
        test for test in case.failures_for(consumer) if test.gpu is not None and test.gpu == gpu.cuda_index
    ]
    major, last = case.cuda_major(consumer, failures), last_toolkit(capability)
    only_nvrtc = failures and all(test.group == "nvrtc" for test in failures)  # which has a rule of its own
    if major and last and major > last[0] and not only_nvrtc:
        return True, _(
            "CUDA {major} has no code for it; the last that has is {last}.", major=major, last=dotted(last)
        )
    if set(failures) & set(case.failing("no-kernel-image")):
        return last is not None, None
    return None
