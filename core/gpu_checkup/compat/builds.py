"""The GPU builds of each package that can be installed, in one form for the solver."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any

from msgspec import Struct, convert

from gpu_checkup.compat.packages import (
    advisable,
)
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.model.gpu import Capability, CudaVersion


class Build(Struct, frozen=True, kw_only=True):
    """One release, built for one CUDA version and one platform."""

    package: str
    version: str
    since: str | None = None  # earlier releases from this one on are built alike
    cuda: tuple[int, ...]  # only the major when it takes any toolkit of that generation
    install: tuple[str, ...]  # requirements, with {version} left open
    python: str  # "3.10-3.14"
    free_threaded: str | None = None
    glibc: str
    architectures: tuple[str, ...] = ()  # empty when it compiles its code as it runs…
    oldest_gpu: Capability = (0, 0)  # …for this capability and later
    newest_libraries: bool = False  # it gets the newest CUDA libraries of its generation
    confirmed: bool = True
    complete: bool = True  # false when it may hold more architectures than are listed
    index: str | None = None
    on_pypi: bool = True
    companions: tuple[tuple[str, str], ...] = ()  # names and versions, from the same index
    excluded_python: tuple[tuple[str, str], ...] = ()  # a Python release that a companion refuses
    shares: tuple[str, ...] = ()  # NVIDIA's wheels that have the same paths in every generation
    on_loader_path: tuple[str, ...] = ()  # NVIDIA's wheels that it does not find by itself

    @property
    def toolkit(self) -> CudaVersion:
        """The newest toolkit whose GPUs it knows."""
        return self.cuda[0], self.cuda[1] if self.cuda[1:] else _ANY_MINOR

    @property
    def libraries(self) -> CudaVersion:
        return (self.cuda[0], _ANY_MINOR) if self.newest_libraries else self.toolkit

    @property
    def cuda_name(self) -> str:
        return f"CUDA {dotted(self.cuda)}"

    @property
    def distribution(self) -> str:
        return requirement_name(self.install[0].format(version=self.version))

    def stands_for(self, version: str) -> bool:
        return numbers(self.since or self.version) <= numbers(version) <= numbers(self.version)


_ANY_MINOR = 99
_TORCH_SHARES = ("cudnn", "nccl", "cusparselt", "nvshmem")


def cuda_of_index(index: str) -> CudaVersion | None:
    """(12, 8) from "cu128"; None from "cpu" or "rocm6.4"."""
    match = re.match(r"cu(\d{1,2})(\d)(?!\d)", index)
    return (int(match[1]), int(match[2])) if match else None


def index_url(index: str) -> str:
    return str(load_table("torch")["index_url"]).format(index=index)


def newest_known_python() -> tuple[int, int]:
    return pair(load_table("torch")["series"][0]["python"].rpartition("-")[2])


@cache
def builds_of(package: str, os: str, architecture: str) -> tuple[Build, ...]:
    """Best first: the newest release, and within it the one that its makers give by default."""
    platform = f"{os}-{architecture}"
    if package == "torch":
        return tuple(each for row in load_table("torch")["series"] for each in _torch_builds(row, platform))
    return tuple(_recorded_builds(package, platform))


def _torch_builds(series: dict[str, Any], platform: str) -> Iterator[Build]:
    for (version, companions), index in product(series["releases"].items(), series["indexes"]):
        code = load_table("torch")["code"][series["indexes"][index]]
        lacking = series.get("lacks", {}).get(index, ())
        if platform in code:
            yield Build(
                package="torch",
                version=version,
                cuda=cuda_of_index(index) or (),
                install=("torch=={version}", *series.get("also", ())),
                python=series["python"],
                free_threaded=series.get("free_threaded"),
                glibc=series.get("glibc_by_index", {}).get(index, series["glibc"]),
                architectures=tuple(code[platform].split()),
                confirmed=platform not in code.get("unconfirmed", ()),
                complete=platform not in code.get("at_least", ()),
                index=index,
                on_pypi=series["pypi"].get(platform) == index,
                companions=tuple(each for each in companions.items() if each[0] not in lacking),
                excluded_python=tuple(series.get("excluded_python", {}).items()),
                # On Windows it bundles its DLLs.
                shares=_TORCH_SHARES if platform.startswith("linux") else (),
            )


def _recorded_builds(package: str, platform: str) -> Iterator[Build]:
    record = advisable()[package]
    for own in record.builds:
        row = {**record.defaults, **own}
        code = row.get("code", {})
        if platform in row.get("platforms", code):
            parsed = {
                "package": package,
                "cuda": numbers(row["cuda"]),
                "architectures": code.get(platform, "").split(),
                "oldest_gpu": pair(row.get("oldest_gpu", "")),
            }
            yield convert(row | parsed, Build)
