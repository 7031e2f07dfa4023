"""What a file would install, worked out without installing it."""

from typing import Literal

from msgspec import Struct

from gpu_checkup.model.finding import Fix
from gpu_checkup.model.gpu import Capability
from gpu_checkup.model.location import Location
from gpu_checkup.model.system import OsName
from gpu_checkup.model.target import Overlap

Basis = Literal["wheel", "sibling", "stated", "unknown"]
Syntax = Literal["requirements", "dockerfile", "pyproject", "poetry", "conda", "lock", "image", "wheel"]


class Image(Struct, frozen=True):
    """A base image, by what its name says."""

    name: str
    location: Location
    glibc: str | None = None
    cuda: str | None = None  # "12.4"
    has_libraries: bool = False  # cuBLAS and the like, on the loader's path
    has_compiler: bool = False  # nvcc
    cudnn: int | None = None
    demands_driver: bool = False  # NVIDIA's runtime refuses to start it on an older one
    is_musl: bool = False
    is_known: bool = True
    has_wheels_on_path: bool = False  # its ENV puts folders of site-packages on the loader's path


class PlannedBuild(Struct, frozen=True):
    """A package has no wheel for the platform, so the installer compiles it."""

    image: Image | None  # where that happens
    is_isolated: bool
    after_torch: bool  # an earlier command has installed torch
    has_toolkit: bool = False  # beside the image's


class PassedIndex(Struct, frozen=True):
    """An index that is named, and that the installer does not take the package from."""

    url: str
    location: Location
    why: Literal["not-read", "outranked", "replaced", "installed"]


class Remark(Struct, frozen=True):
    location: Location
    text: str


class PlannedPackage(Struct, frozen=True, kw_only=True):
    """The build that an installer would pick."""

    name: str
    version: str
    location: Location  # of the line that asks for it, or for what brings it
    asked_as: str  # that line's requirement
    is_dependency: bool = False
    is_pinned: bool = False  # no package outside the tables can hold it at another release
    index: str | None = None  # "cu126"; None for PyPI
    requires: tuple[str, ...] = ()
    cuda: str | None = None
    architectures: tuple[str, ...] = ()  # empty when they are unknown, or compiled as it runs
    oldest_gpu: Capability = (0, 0)
    ptx_isa: str | None = None
    cudnn: int | None = None
    cpu_only: bool = False
    # How its GPU code is known: from its binaries, a sibling release's, its makers' word, or not at all.
    basis: Basis = "unknown"
    other_cudas: tuple[str, ...] = ()  # all that it has a library for, if several
    source_build: PlannedBuild | None = None
    passed_over: PassedIndex | None = None
    held_by: Remark | None = None  # the line on another package that rules out its later releases


class DeadEnd(Struct, frozen=True):
    """Why an install would stop."""

    name: str
    location: Location
    reasons: tuple[str, ...]
    is_certain: bool = True
    is_conflict: bool = False  # each package has a build, but they do not go together


class Remedy(Struct, frozen=True):
    """A fix, and the findings that were gone when the file was judged again with it."""

    fix: Fix
    cures: tuple[tuple[str, str], ...]  # each finding's id and package


class Plan(Struct, frozen=True, kw_only=True):
    path: str
    os: OsName = "linux"  # an image's is Linux on any host
    python: str | None = None  # the version that it was judged for
    python_is_assumed: bool = False
    image: Image | None = None
    is_installed: bool = False  # it is the facts' own environment, and nothing had to be worked out
    packages: tuple[PlannedPackage, ...] = ()
    overlaps: tuple[Overlap, ...] = ()
    # The generations of cuBLAS and cuDNN that wheels bring; None when something brings unknown ones.
    cublas: tuple[int, ...] | None = ()
    cudnn: tuple[int, ...] | None = ()
    cudnn_12: str | None = None  # the release of nvidia-cudnn-cu12; 9.99 stands for the latest
    dead_ends: tuple[DeadEnd, ...] = ()
    unjudged: tuple[Remark, ...] = ()
    not_looked_up: tuple[str, ...] = ()  # packages outside the tables, whose own requirements are unknown
    not_read: tuple[str, ...] = ()  # those that --online could not follow either, for lack of a wheel
    remedies: tuple[Remedy, ...] = ()  # the best first

    def package(self, name: str) -> PlannedPackage | None:
        return next((each for each in self.packages if each.name == name), None)
