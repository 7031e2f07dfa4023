"""Weighing the causes that a text's messages allow, by the other facts."""

import math
import re
from collections.abc import Iterable, Iterator

from gpu_checkup.compat.applications import applications
from gpu_checkup.compat.drivers import needs_open_module
from gpu_checkup.compat.libraries import (
    component_of,
    cuda_major_of,
    family_of,
    kind_of_name,
    name_version,
    wheel_requirement,
)
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.signatures import clues, signatures
from gpu_checkup.compat.versions import numbers
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.package_missing import NO_BUILD, tag_sought
from gpu_checkup.diagnose.evidence import capability_line, gpu_label
from gpu_checkup.diagnose.kind import Suspicion
from gpu_checkup.explain.circumstances import other_vendor
from gpu_checkup.explain.symptoms import is_a_warning
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.pasted import Pasted, Symptom
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _

_NEEDS_A_DRIVER = ("driver-missing", "no-nvidia-gpu", "driver-blocked")
_ON_ANY_GPU = (
    "app-bug",
    "gpu-memory-full",
    "host-memory-full",
    "model-too-big",
    "shared-memory-small",
    "cxx-runtime",
)
_SEES_NO_GPU = ("no-device", "no-driver", "framework-sees-no-gpu", "back-end-absent", "gpu-not-seen")
_LARGEST_DESKTOP_GB = 32
_TELLING = 0.35
_OUTRIGHT = 0.7
_WARNING = 0.85  # beside an error, since a program goes on after a warning

Factor = tuple[str, float, str | None]  # a cause or a finding id, its factor, and the reason to show


def rank(case: Case, pasted: Pasted) -> list[Suspicion]:
    """The weightiest variant of each finding id, weightiest first."""
    factors = [
        *_from_clues(pasted),
        *_from_system(case, pasted),
        *_from_gpu(case),
        *_from_packages(case, pasted),
        *_from_library(case, pasted),
        *_from_sizes(case, pasted),
    ]
    if any(each.signature in _SEES_NO_GPU for each in pasted.symptoms):  # then the CPU was no choice
        factors.append(("gpu-not-used", 0.2, None))
    if not other_vendor(case.facts):  # then the other card is only mentioned
        factors.append(("no-nvidia-gpu/stated", 0, None))
    shares = [
        (
            cause,
            _weighed(share, (factor for target, factor, _why in factors if target == cause and "/" in cause)),
            symptom,
        )
        for symptom in pasted.symptoms
        if symptom.signature in signatures()  # a stored text may name one that has since gone
        for cause, share in signatures()[symptom.signature].weights.items()
    ]
    if not all(is_a_warning(each.line) for each in pasted.symptoms):
        shares = [
            (cause, share * (_WARNING if is_a_warning(each.line) else 1), each)
            for cause, share, each in shares
        ]
    if _is_on_windows(case, pasted):
        shares = [each for each in shares if _can_be_on_windows(case, *each[:2])]
    shares = _messages_first(shares)
    suspicions: dict[str, Suspicion] = {}
    for cause, share, symptom in sorted(shares, key=lambda each: -each[1]):
        if not share:
            continue
        suspicion = suspicions.setdefault(cause.partition("/")[0], Suspicion(cause))
        if symptom in suspicion.symptoms:  # as a lesser variant
            continue
        # A second message adds less: one fault usually prints several.
        suspicion.weight += share * (1 - suspicion.weight) * (0.5 if suspicion.symptoms else 1)
        suspicion.symptoms.append(symptom)
    for suspicion in suspicions.values():
        suspicion.consumer = _spoken_of(case, suspicion)
        own = [each for each in factors if each[0] in (suspicion.cause, suspicion.id)]
        suspicion.weight = _weighed(
            suspicion.weight, (factor for target, factor, _why in own if "/" not in target)
        )
        suspicion.reasons = [reason for _target, factor, reason in own if reason and factor > 1]
    ranked = sorted((each for each in suspicions.values() if each.weight), key=lambda each: -each.weight)
    return _without_nvidia(case, pasted, ranked)


def _is_on_windows(case: Case, pasted: Pasted) -> bool:
    return case.system.os == "windows" and (pasted.states_os or pasted.hints_os or pasted.checked_here)


def _can_be_on_windows(case: Case, cause: str, share: float) -> bool:
    """A message that says a Linux fault outright came from a Linux machine, whatever the writer sits at."""
    kind = case.kinds[cause.partition("/")[0]]
    in_container = kind.id == "container-without-gpu" and case.has_clue("names-containers")
    return not kind.linux_only or share >= _OUTRIGHT or in_container


def _messages_first(shares: list[tuple[str, float, Symptom]]) -> list[tuple[str, float, Symptom]]:
    """A loose pairing of words says less than a known message, even one that has several causes."""
    loose = {
        each.signature
        for _cause, _share, each in shares
        if (known_as := signatures()[each.signature]).is_complaint and max(known_as.weights.values()) < 0.5
    }
    if not any(share >= _TELLING and each.signature not in loose for _cause, share, each in shares):
        return shares
    return [(cause, share * (0.5 if each.signature in loose else 1), each) for cause, share, each in shares]


def _weighed(weight: float, factors: Iterable[float]) -> float:
    """Circumstances cannot lift a guess above what another message says outright."""
    return min(weight * math.prod(factors), max(weight, 0.85))


def _without_nvidia(case: Case, pasted: Pasted, ranked: list[Suspicion]) -> list[Suspicion]:
    """On another maker's GPU, no driver or build of CUDA is the answer."""
    vendor = other_vendor(case.facts)
    moot = [each for each in ranked if each.id not in _ON_ANY_GPU and not _seeks_build_without_cuda(each)]
    if not vendor or not moot:
        return ranked
    line = pasted.clues.get(vendor)
    reasons = [_("It also says: {line}", line=line)] if line else []
    absent = Suspicion(f"no-nvidia-gpu/{vendor}", max(0.8, moot[0].weight), moot[0].symptoms, reasons)
    return sorted([absent, *(each for each in ranked if each not in moot)], key=lambda each: -each.weight)


def _seeks_build_without_cuda(suspicion: Suspicion) -> bool:
    tag = tag_sought(suspicion) if suspicion.id == NO_BUILD.id else None
    return tag is not None and not tag.startswith("cu")


def _spoken_of(case: Case, suspicion: Suspicion) -> Consumer | None:
    """The framework that the messages name; else the first one that is known to be there."""
    said = " ".join(symptom.line for symptom in suspicion.symptoms).lower()
    if named := next((name for name in frameworks() if name in said), None):
        return case.consumer(named) or Consumer(named)
    program = applications().get(case.facts.program.name or "") if case.facts.program else None
    own = program.program.frameworks[:1] if program else ()
    if own and case.is_text_only:
        return case.consumer(own[0]) or Consumer(own[0])
    if case.is_text_only and case.has_clue("does-not-search-wheels") and suspicion.id.startswith("library-"):
        return case.consumer("ctranslate2") or Consumer("ctranslate2")
    return next(iter(case.frameworks), None)


def _from_clues(pasted: Pasted) -> Iterator[Factor]:
    for clue, line in pasted.clues.items():
        for target, factor in clues()[clue].weights.items() if clue in clues() else ():
            yield target, factor, _("It also says: {line}", line=line)


def _from_system(case: Case, pasted: Pasted) -> Iterator[Factor]:
    system = case.system
    on_windows = system.os == "windows" and (pasted.states_os or pasted.checked_here)
    if on_windows:
        yield from ((kind.id, 0.15, None) for kind in case.kinds.values() if kind.linux_only)
        yield "platform-unsupported", 2, _("This is on Windows.")
    else:
        yield "app-wrong-library-name/other-os", 0, None
    if not _is_on_windows(case, pasted):  # Linux has causes of its own for a driver that stops
        yield "driver-missing/stopped", 0, None
    if system.os == "linux" and pasted.states_os:
        yield (
            "platform-unsupported",
            1 if any(each.signature == "glibc-version" for each in pasted.symptoms) else 0.1,
            None,
        )
    if system.wsl:
        yield "wsl-linux-driver", 2, _("This is in WSL.")
        yield from ((cause, 0.2, None) for cause in ("uvm-unavailable", "driver-blocked"))
    else:
        yield "wsl-linux-driver", 0, None
    if system.container:
        yield "container-without-gpu", 2.4, _("This is in a container.")
        yield "compat-driver-misused", 1.3, _("CUDA's container images carry the compatibility package.")
    elif pasted.states_os:
        yield "container-without-gpu", 0.75, None
        yield "compat-driver-misused", 0.65, None
    if (value := system.variables.get("CUDA_VISIBLE_DEVICES")) is not None:
        yield (
            "gpu-hidden",
            1 if value.startswith("0") else 3,
            _('CUDA_VISIBLE_DEVICES is "{value}".', value=value),
        )
    elif not case.has_clue("scheduler"):
        yield "gpu-hidden", 0.9 if case.driver_version or case.facts.gpus else 0.85, None
    if re.search("cuda|cudnn", system.variables.get("LD_LIBRARY_PATH", "")):
        yield "library-mix", 1.5, _("LD_LIBRARY_PATH holds a CUDA folder.")


def _from_gpu(case: Case) -> Iterator[Factor]:
    if case.facts.gpus:
        yield "no-nvidia-gpu", 0.1, None
    if case.driver_version:
        yield from ((cause, 0.6, None) for cause in _NEEDS_A_DRIVER)
    for gpu in case.facts.gpus[:1]:
        free, total = known(gpu.memory_free), known(gpu.memory_total)
        if free is not None and total and free < 0.08 * total:
            yield (
                "gpu-memory-full",
                2,
                _("{gpu} has only {free} MB free.", gpu=gpu_label(gpu), free=free >> 20),
            )
        if capability := known(gpu.capability):
            reason = capability_line(gpu)
            # Current builds start at 7.5. Ampere was new to the builds that are still about.
            too_old, too_new = (
                (1.6, 0.05) if capability < (7, 5) else (1, 0.4) if capability < (8, 0) else (0.1, 1.3)
            )
            yield "gpu-too-old-for-build", too_old, reason
            yield "gpu-too-new-for-build", too_new, reason
            has_it = {
                "bf16": (8, 0),
                "attention": (8, 0),
                "compute-type": (7, 0),
                "generation": (12, 0),
                "fp8": (10, 0),
            }
            yield from (
                (f"gpu-lacks-feature/{name}", 0.4, None)
                for name, since in has_it.items()
                if capability >= since
            )
            is_prone = capability < (7, 0) or re.search(r"16[356]0", known(gpu.name) or "")
            yield "gpu-lacks-feature/half", 2.8 if is_prone else 0.7, reason
            yield "driver-blocked/needs-open", 2 if needs_open_module(capability) else 0.3, reason


def _from_packages(case: Case, pasted: Pasted) -> Iterator[Factor]:
    packages, torch = case.packages, case.consumer("torch")
    if torch and torch.cuda_major:
        yield "cpu-only-build", 0.6, None
    if "onnxruntime-gpu" in packages:
        yield "cpu-only-build/onnxruntime", 0.2, None
        yield "package-overlap/onnxruntime", 1.5, None
    elif "onnxruntime" in packages and packages["onnxruntime"].version:
        yield "package-overlap/onnxruntime", 0.5, None
    if any(name.startswith("faiss-gpu") for name in packages):
        yield "cpu-only-build/faiss", 0.2, None
        yield "package-overlap/faiss", 2, None
    program = applications().get(case.facts.program.name or "") if case.facts.program else None
    if program and not program.program.frameworks and not case.facts.python:  # a download brings its own CUDA
        yield "cpu-only-build", 0.7, None
    if not any(re.search("nccl|cudnn|nvshmem", symptom.line, re.IGNORECASE) for symptom in pasted.symptoms):
        yield "package-overlap/nvidia", 0, None  # the other wheels of two generations have separate folders


def _from_sizes(case: Case, pasted: Pasted) -> Iterator[Factor]:
    """Ollama puts a model wholly on the CPU when it sees no GPU, and when not even a part fits."""
    for size in (
        float(each.names[0]) for each in pasted.symptoms if each.signature == "all-on-cpu" and each.names
    ):
        room = sum(known(gpu.memory_total) or 0 for gpu in case.facts.gpus) / 10**9
        if size > (room or _LARGEST_DESKTOP_GB):
            yield "model-too-big", 2.8, _("The model takes {size:g} GB.", size=size)


def _from_library(case: Case, pasted: Pasted) -> Iterator[Factor]:
    """Whether the first library that is named is more likely absent, or only out of reach."""
    name = next((name for symptom in pasted.symptoms for name in symptom.names if component_of(name)), None)
    if name is None:
        return
    if case.system.os == "windows" and kind_of_name(name) == "elf" and "linux-loader" not in pasted.clues:
        yield from (
            (cause, 0.4, None) for cause in ("library-missing", "library-not-on-path", "driver-missing")
        )
    torch = case.consumer("torch") or Consumer("torch")
    wheel = requirement_name(wheel_requirement(name, torch.cuda_major or 12) or "")
    if family_of(component_of(name) or "") == "cudnn":
        with_torch = 9 if numbers(torch.version or "") >= (2, 4) else 8
        if torch.version and name_version(name)[:1] == (with_torch,):
            yield (
                "library-not-on-path",
                1.4,
                _("torch {version} comes with this cuDNN.", version=torch.version),
            )
        elif name_version(name)[:1] == (8,):
            yield "library-not-on-path", 0.6, None
    elif wheel in case.packages:
        yield "library-not-on-path", 2, _("{wheel} is installed, and holds {name}.", wheel=wheel, name=name)
    elif torch.cuda_major and cuda_major_of(name) not in (None, torch.cuda_major):
        yield "library-not-on-path", 0.5, None
