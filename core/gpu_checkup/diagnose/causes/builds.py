"""The build has no CUDA, or none exists for this platform."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from msgspec.structs import replace

from gpu_checkup.compat.packages import frameworks
from gpu_checkup.compat.versions import numbers
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.cpu_editions import EDITIONS
from gpu_checkup.diagnose.causes.gpu import NO_GPU
from gpu_checkup.diagnose.causes.integrity import DAMAGED
from gpu_checkup.diagnose.causes.package_overlap import OVERLAP
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import other_builds
from gpu_checkup.model.actions import Run, SetVariable
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.library import Consumer
from gpu_checkup.words import _, later

CPU_ONLY = Kind(
    "cpu-only-build",
    "target",
    lambda case, seen: _from_text(case, seen),
    lies_in="software",
)
PLATFORM = Kind(
    "platform-unsupported",
    "target",
    lambda case, seen: _platform_from_text(case, seen),
    lies_in="software",
)

_SAYS_OUTRIGHT = 0.5


def _from_text(case: Case, seen: Suspicion) -> Finding:
    if seen.variant in EDITIONS:
        title, summary, note = EDITIONS[seen.variant]
        return _without_cuda(_(title), fix(summary, note=note))
    consumer = Consumer(seen.variant) if seen.variant else seen.consumer
    finding = _cpu_only(case, consumer)
    is_a_guess = case.is_text_only and seen.weight < _SAYS_OUTRIGHT
    if is_a_guess and consumer and consumer.name == "torch":  # replacing a sound PyTorch does harm
        return replace(finding, fixes=tuple(map(_if_without_cuda, finding.fixes)))
    if consumer or case.facts.program or not case.is_text_only:
        return finding
    likeliest = takewhile(lambda each: each.actions, other_builds(case, Consumer("torch"))[:2])
    guesses = (replace(each, summary=_("If it uses PyTorch: {fix}", fix=each.summary)) for each in likeliest)
    return replace(
        finding, fixes=(*(map(_if_without_cuda, guesses) if is_a_guess else guesses), *finding.fixes)
    )


def _if_without_cuda(install: Fix) -> Fix:
    first = _("Do this only if torch.version.cuda is None in the program's own Python.")
    return replace(install, note=f"{first} {install.note or ''}".strip()) if install.actions else install


def _platform_from_text(case: Case, seen: Suspicion) -> Finding:
    match seen.variant:
        case "glibc":
            return _old_glibc()
        case "nccl" | "libuv":
            gloo = fix(
                'Use the back end "gloo" in place of "nccl", or switch distributed training off',
                note="The name is given to init_process_group, or in the program's settings.",
            )
            libuv = fix("Tell PyTorch to do without libuv", SetVariable("USE_LIBUV", "0"))
            return PLATFORM.finding(
                "PyTorch has no {part} on this system",
                "Its builds for Windows and macOS lack that part of distributed training.",
                libuv if seen.variant == "libuv" else gloo,
                fix("Or run it on Linux, or inside WSL 2"),
                part="libuv" if seen.variant == "libuv" else "NCCL",
            )
    return _not_on_windows(case, seen.consumer)


def _without_cuda(title: str, *fixes: Fix, about: Iterable[str] = ()) -> Finding:
    why = later(
        "{title} comes in several builds, and this one cannot use an NVIDIA GPU, whatever the driver."
    )
    return CPU_ONLY.finding("{title} was built without CUDA", why, *fixes, about=about, title=title)


def _cpu_only(case: Case, consumer: Consumer | None) -> Finding:
    about = [consumer.name] if consumer else []
    return _without_cuda(case.title_of(consumer), *other_builds(case, consumer), about=about)


@reports(CPU_ONLY)
def cpu_only(case: Case) -> Iterator[Cause]:
    sees_no_gpu = case.facts.runs and case.facts.python and not (case.facts.gpus or case.nvidia_adapters)
    if case.found(NO_GPU) or sees_no_gpu:
        return  # then a CPU build is the right one
    is_served = case.has_gpu_framework
    for consumer in case.facts.consumers:
        if not consumer.cpu_only or case.found(OVERLAP, PLATFORM, consumer=consumer.name):
            continue
        if consumer.kind == "app" and case.found(DAMAGED):
            continue  # its GPU code may be in the file that cannot be read
        finding = replace(_cpu_only(case, consumer), confidence="proven")
        package = case.packages.get(consumer.name)
        if consumer.kind == "app":
            finding = _without_sign_of_cuda(case, consumer)
        elif is_served and not (
            consumer.name == "torch" and _relies_on_torch(case)
        ):  # it probably came along with something else
            why = _("That matters only if you want it to.")
            finding = replace(finding, severity="info", explanation=f"{finding.explanation} {why}")
        elif (
            package and package.as_dependency and consumer.name != "torch"
        ):  # what brings torch computes with it
            why = _("Another package installed it.")
            finding = replace(finding, severity="warning", explanation=f"{finding.explanation} {why}")
        yield Cause(replace(finding, evidence=(_build_line(case, consumer),)), (), consumer.name)
        is_served = True  # one error is enough: the first framework is the one most likely meant


def _relies_on_torch(case: Case) -> bool:
    """Whatever else has CUDA, most programs that have torch compute with it."""
    if case.facts.program:
        from gpu_checkup.compat.applications import applications

        record = applications().get(case.facts.program.name or "")
        if record and record.program.frameworks:
            return "torch" in record.program.frameworks
    on_gpu = [frameworks()[each.name] for each in case.frameworks if each.cuda_major]
    has_companions = not case.packages.keys().isdisjoint(frameworks()["torch"].companions)
    planned = filter(None, (plan.package("torch") for plan in case.facts.plans))
    is_wanted = has_companions or any(not (each.is_dependency or each.index) for each in planned)
    # faster-whisper takes torch only to convert models.
    serves_another = not is_wanted and any(set(each.companions) & set(case.packages) for each in on_gpu)
    return bool(on_gpu) and not serves_another and not any(each.instead_of_torch for each in on_gpu)


def _without_sign_of_cuda(case: Case, program: Consumer) -> Finding:
    finding = CPU_ONLY.finding(
        "{title} shows no sign of using CUDA",
        "It links no CUDA library, names none and holds no GPU code. If it comes in a CUDA build, get that "
        "one.",
        *other_builds(case, program),
        title=case.title_of(program),
    )
    return replace(finding, severity="warning", confidence="possible")


def _build_line(case: Case, consumer: Consumer) -> str:
    torch = case.torch if consumer.name == "torch" else None
    if torch and torch.other_backend:
        return _(
            "torch {version} is built for {backend}.", version=torch.version, backend=torch.other_backend
        )
    if torch:
        return _("torch {version} declares no CUDA version.", version=torch.version)
    if case.facts.app and consumer.kind == "app":
        return _("Read: {files}", files=", ".join(binary.path for binary in case.facts.app.binaries))
    return _("None of {title}'s GPU files is installed.", title=case.title_of(consumer))


def _not_on_windows(case: Case, consumer: Consumer | None) -> Finding:
    title = case.title_of(consumer)
    return PLATFORM.finding(
        "{title} cannot use the GPU on Windows",
        "Its makers publish no CUDA build of this release for Windows itself. It does work in WSL 2, on the "
        "same computer.",
        fix(
            "Use it inside WSL 2",
            Run(("wsl", "--install")),
            place="administrator",
            note="Then install {title} there, and check again.",
            title=title,
        ),
        title=title,
    )


def _old_glibc() -> Finding:
    return PLATFORM.finding(
        "This Linux is too old for the software",
        "It was built on a system with a newer C library, glibc, which cannot be updated on its own.",
        fix("Use an older release of the software, build it on this computer, or run it in a container"),
    )


@reports(PLATFORM)
def platform_unsupported(case: Case) -> Iterator[Cause]:
    for consumer in case.frameworks if case.system.os == "windows" and not case.found(NO_GPU) else ():
        since = frameworks()[consumer.name].cpu_only_since.get("windows")
        if since and consumer.cpu_only and numbers(consumer.version or "") >= numbers(since):
            yield evidenced(
                _not_on_windows(case, consumer),
                (),
                _("{name} is {value}.", name=case.title_of(consumer), value=consumer.version),
                consumer=consumer.name,
                confidence="proven",
                severity="info" if case.has_gpu_framework else "error",
            )
