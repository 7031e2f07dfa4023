"""Which of a package's builds to prefer, given what the environment already holds."""

import re
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gpu_checkup.advice.fit import Obstacle, obstacles
from gpu_checkup.advice.pins import asked_by_others, follows_its_framework
from gpu_checkup.compat.builds import Build, builds_of
from gpu_checkup.compat.packages import (
    PackageRecord,
    advisable,
    matching_names,
)
from gpu_checkup.compat.releases import cuda_of_package, cudnn_of_package
from gpu_checkup.compat.requirements import allows, normalised, parse_requirement, requirement_name
from gpu_checkup.compat.versions import pair
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.gpu import CudaVersion
from gpu_checkup.model.system import System
from gpu_checkup.model.target import Installer, Package, PythonEnvironment


class Question(Struct, frozen=True):
    """Everything that bears on one choice."""

    framework: PackageRecord
    machine: Machine
    system: System
    environment: PythonEnvironment | None = None
    installer: Installer | None = None
    companions: tuple[str, ...] = ()
    keep_version: str | None = None  # without a local tag
    cuda_major: int | None = None
    avoid_installed_build: bool = False
    repair: bool = False  # what is installed is at fault, so it must be replaced even by the same

    @property
    def packages(self) -> dict[str, Package]:
        return self.environment.packages if self.environment else {}

    @property
    def torch_cuda(self) -> CudaVersion | None:
        """What the installed torch was built with."""
        if self.environment and self.environment.torch:
            cuda = self.environment.torch.cuda
            return pair(cuda) if cuda else None
        torch = self.packages.get("torch")
        if torch is None or torch.installer == "conda":
            return None
        return cuda_of_package("torch", torch.version, self.machine.os)


class Neighbour(NamedTuple):
    framework: PackageRecord
    cuda_major: int
    cudnn_major: int | None


class JudgedBuild(NamedTuple):
    build: Build
    obstacles: list[Obstacle]

    def only_lacks(self, *kinds: str) -> bool:
        return all(obstacle.kind in kinds for obstacle in self.obstacles)


def companions_for(
    asked: str, framework: PackageRecord, environment: PythonEnvironment | None
) -> tuple[str, ...]:
    wanted = {requirement_name(asked)}
    if framework.name == "torch":
        wanted.update(environment.packages if environment else ["torchvision"])
    return tuple(name for name in framework.companions if name in wanted)


def installed_release(framework: PackageRecord, environment: PythonEnvironment | None) -> str | None:
    """Without its local tag. None for a nightly or the like, which no index keeps."""
    packages = environment.packages if environment else {}
    # Each CuPy distribution has CuPy's version; onnxruntime has releases that onnxruntime-gpu lacks.
    names = [
        name
        for name in packages
        if name == framework.install_name or name.startswith(f"{framework.install_name}-cuda")
    ]
    public = packages[min(names)].version.partition("+")[0] if names else ""
    return public if re.fullmatch(r"\d+(\.\d+)+", public) else None


def ranked_candidates(question: Question) -> list[JudgedBuild]:
    """Every build for the platform, whether it works or not, the most wanted first."""
    machine = question.machine
    keep = _version_that_torch_pins(question) or question.keep_version
    builds: list[Build] = []
    for build in builds_of(question.framework.install_name, machine.os, machine.architecture):
        if question.cuda_major in (None, build.cuda[0]):
            builds.append(build)
            if keep and keep != build.version and build.stands_for(keep):
                builds.append(replace(build, version=keep))
    if question.avoid_installed_build:
        builds = [build for build in builds if not is_installed(build, question)]

    neighbours = working_neighbours(question)
    torch_cuda = question.torch_cuda
    follows_torch = question.framework.install_name != "torch" and not question.framework.pinned_by_torch

    asked = asked_by_others(question.packages, {question.framework.install_name}, question.system)
    pins = [allowed for owner, _name, allowed in asked if not follows_its_framework(owner)]

    def preference(build: Build) -> tuple[bool, ...]:
        return (
            displaced_neighbour(build, neighbours) is not None,
            not all(allows(each, build.version) for each in pins),
            follows_torch and torch_cuda is not None and torch_cuda[0] != build.cuda[0],
            build.version != keep,
            keep is not None and not is_installed(build, question),
        )

    builds.sort(key=preference)
    return [JudgedBuild(build, obstacles(build, machine, question.companions)) for build in builds]


def is_installed(build: Build, question: Question) -> bool:
    installed = question.packages.get(build.distribution)
    if installed is None or installed.version.partition("+")[0] != build.version:
        return False
    if build.package == "torch":
        return question.torch_cuda == build.cuda
    generations = _installed_generations(question.framework, question)
    return build.cuda[0] in generations or not question.framework.variants


def installed_variants(framework: PackageRecord, question: Question) -> list[str]:
    return sorted(matching_names(framework.variants, question.packages))


def working_neighbours(question: Question) -> list[Neighbour]:
    """The other frameworks here that rely on a cuDNN wheel, and can work on this machine."""
    machine, packages = question.machine, question.packages
    found = []
    for framework in advisable().values():
        if framework.install_name == question.framework.install_name:
            continue
        builds = builds_of(framework.install_name, machine.os, machine.architecture)
        for major in _installed_generations(framework, question):
            if f"nvidia-cudnn-cu{major}" in packages and any(
                build.cuda[0] == major and build.shares and not obstacles(build, machine) for build in builds
            ):
                own = packages.get(framework.install_name)
                cudnn_major = cudnn_of_package(framework.install_name, own.version) if own else None
                found.append(Neighbour(framework, major, cudnn_major))
    return found


def displaced_neighbour(build: Build, neighbours: list[Neighbour]) -> PackageRecord | None:
    """The framework whose cuDNN this build's would overwrite."""
    if not build.shares:
        return None
    cudnn = cudnn_of_package(build.package, build.version)
    for neighbour in neighbours:
        if neighbour.cuda_major != build.cuda[0] or len({cudnn, neighbour.cudnn_major} - {None}) > 1:
            return neighbour.framework
    return None


def _installed_generations(framework: PackageRecord, question: Question) -> set[int]:
    if framework.install_name == "torch":
        versions = [question.torch_cuda]
    else:
        versions = [
            cuda_of_package(name, question.packages[name].version, question.machine.os)
            for name in installed_variants(framework, question)
        ]
    return {version[0] for version in versions if version}


def _version_that_torch_pins(question: Question) -> str | None:
    if not question.framework.pinned_by_torch or "torch" not in question.packages:
        return None
    pins = (
        each.version
        for requirement in filter(None, map(parse_requirement, question.packages["torch"].requires))
        if normalised(requirement.name) == question.framework.install_name
        for each in requirement.specifier
        if each.operator in ("==", "~=")
    )
    return next(pins, None)
