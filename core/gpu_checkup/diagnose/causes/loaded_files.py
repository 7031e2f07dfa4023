"""A file that the watched command loaded is at fault."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.compat.gpu_code import containers_in, main_architectures
from gpu_checkup.compat.libraries import component_of, file_name
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.architecture import (
    GPU_TOO_NEW,
    GPU_TOO_OLD,
    is_too_old_for,
    lacks_code,
)
from gpu_checkup.diagnose.causes.integrity import SHADOWED, stray_finding
from gpu_checkup.diagnose.evidence import capability_line, evidenced, gpu_label
from gpu_checkup.diagnose.experiments import confirmation, is_conclusive
from gpu_checkup.diagnose.kind import Cause, fix, reports
from gpu_checkup.diagnose.rebuilds import other_builds
from gpu_checkup.model.binary import GpuCode
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.gpu import Capability
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _

_IN_PACKAGE = re.compile(r"[\\/](?:site|dist)-packages[\\/](\w+)")
_MOST_FILES = 3


@reports(SHADOWED)
def own_module(case: Case) -> Iterator[Cause]:
    """A file beside the script took a package's place. An experiment proves it; the error suggests it."""
    command = case.facts.command
    failures = case.failures_in("command")
    if not command or not failures:
        return
    search = next((each for each in case.facts.experiments if each.subject == "command"), None)
    proven = [each.value for each in search.culprits] if search else []
    for path in () if search and search.ending == "nothing" else command.shadows:
        module = file_name(path).removesuffix(".py")
        if path in proven if proven else _is_complained_of(module, path, command.output):
            finding = stray_finding(path, module)
            is_proven = bool(search and proven and is_conclusive(search))
            yield evidenced(
                replace(finding, fixes=tuple(replace(each, verified=is_proven) for each in finding.fixes)),
                failures,
                _("{path} has the name of an installed module.", path=path),
                confirmation(search) if search and proven else None,
                confidence="proven" if is_proven else "likely",
                files=[path],
            )


def _is_complained_of(module: str, path: str, output: str) -> bool:
    """Many a project has its own `datasets` on purpose, so only Python's words for a wrong module count."""
    name = re.escape(module)
    lacks = (
        rf"module '{name}'.* has no attribute|cannot import name .* from .*'{name}'|No module named '{name}\."
    )
    return bool(re.search(lacks, output)) or (module in frameworks() and f'File "{path}' in output)


@reports(GPU_TOO_NEW, GPU_TOO_OLD)
def without_gpu_code(case: Case) -> Iterator[Cause]:
    command = case.facts.command
    failures = case.failures_in("command")
    for gpu in case.gpus if command and failures else ():
        assert command is not None
        capability = known(gpu.capability)
        held = {
            path: main_architectures(code)
            for path, code in reversed(command.gpu_code.items())  # what it loaded last is the likeliest
            if capability and lacks_code(code, capability) and not _is_placeholder(path, code)
        }
        if not held or not capability:
            continue
        paths = sorted(held, key=lambda path: case.library(path) is not None)[:_MOST_FILES]
        too_old = is_too_old_for(held[paths[0]], capability)
        finding = (GPU_TOO_OLD if too_old else GPU_TOO_NEW).finding(
            "{file} has no code for {gpu}",
            "The program loaded that file, which holds ready-made code for a list of GPUs. This one is not "
            "among them, so the file's first kernel fails. The driver is not at fault.",
            *_rebuilds(case, paths[0], capability),
            file=file_name(paths[0]),
            gpu=gpu_label(gpu),
        )
        lines = (
            _("{title} holds code for {held}.", title=path, held=", ".join(held[path])) for path in paths
        )
        yield evidenced(
            finding,
            failures,
            *lines,
            capability_line(gpu),
            consumer="command",
            confidence="proven" if len(held) == 1 else "likely",
            files=paths,
        )
        return


def _is_nvidias(path: str) -> bool:
    return component_of(path) is not None or _package_of(path) == "nvidia"


def _is_placeholder(path: str, code: GpuCode) -> bool:
    """cuFFT makes its kernels as it runs, and holds only the stub that nvcc links into any library."""
    return _is_nvidias(path) and containers_in(code) == 1


def _package_of(path: str) -> str | None:
    return match[1] if (match := _IN_PACKAGE.search(path)) else None


def _rebuilds(case: Case, path: str, capability: Capability) -> tuple[Fix, ...]:
    package = _package_of(path)
    if _is_nvidias(path):
        return (fix("Install a release of {file} that supports this GPU", file=file_name(path)),)
    if package in frameworks():
        return other_builds(case, case.consumer(package) or Consumer(package))
    return (
        fix(
            "Get a build of {what} for this GPU, or compile it again for sm_{number}",
            note="With nvcc, pass -arch=sm_{number}; with CMake, -DCMAKE_CUDA_ARCHITECTURES={number}; for a "
            "PyTorch extension, set TORCH_CUDA_ARCH_LIST={major}.{minor}.",
            what=package or file_name(path),
            number=10 * capability[0] + capability[1],
            major=capability[0],
            minor=capability[1],
        ),
    )
