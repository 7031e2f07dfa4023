"""What each driver can run, and which drivers each GPU can have. None means that the tables do not say."""

from functools import lru_cache
from typing import Any

from gpu_checkup.compat.architectures import capability_row, first_toolkit
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import numbers, pair
from gpu_checkup.model.gpu import Capability, CudaVersion
from gpu_checkup.model.system import OsName


def driver_branch(version: str) -> int | None:
    """The release branch. Windows numbers run above theirs: 572.61 belongs to 570."""
    row = _row_of_driver(version)
    return row["branch"] if row else None


def driver_meets(version: str, minimum: str) -> bool:
    """Compares as far as both are given, so that a bare "525" meets "525.60.13"."""
    have, need = numbers(version), numbers(minimum)
    return have[: len(need)] >= need[: len(have)]


def cuda_version_of_driver(version: str, os: OsName) -> CudaVersion | None:
    """The CUDA version that the driver reports. None for a driver older or newer than the data."""
    row = _row_of_driver(version)
    return pair(row["cuda"]) if row and os != "other" else None


def minimum_driver(cuda_major: int, os: OsName) -> str | None:
    """The oldest driver that runs precompiled code from any toolkit of that generation."""
    floors: dict[str, dict[str, str]] = load_table("drivers")["floors"]
    return floors.get(str(cuda_major), {}).get(os)


def driver_for_toolkit(cuda: CudaVersion, os: OsName) -> str | None:
    """The oldest driver that compiles that toolkit's PTX."""
    row = _row_of_toolkit(cuda)
    return str(row.get(os, row["branch"])) if row and os != "other" else None


def cuda_of_ptx_isa(isa: tuple[int, int]) -> CudaVersion | None:
    """The first CUDA version that knows that PTX version."""
    return next((pair(row["cuda"]) for row in _branches() if pair(row["ptx"]) == isa), None)


def last_driver_branch(capability: Capability) -> int | None:
    """None while current drivers support it."""
    return capability_row(capability).get("last_branch")


def first_driver_branch(capability: Capability) -> int | None:
    """A lower bound: the last cards of a generation may need a later branch than its first did."""
    toolkit = first_toolkit(capability)
    row = _row_of_toolkit(toolkit) if toolkit else None
    return row["branch"] if row else None


def needs_open_module(capability: Capability) -> bool:
    return capability >= pair(load_table("architectures")["open_module_only_from"])


def supports_open_module(capability: Capability) -> bool:
    return capability >= pair(load_table("architectures")["open_module_from"])


def _branches() -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = load_table("drivers")["branches"]
    return rows


@lru_cache(256)
def _row_of_toolkit(cuda: CudaVersion) -> dict[str, Any] | None:
    return next((row for row in _branches() if pair(row["cuda"]) == cuda), None)


def _row_of_driver(version: str) -> dict[str, Any] | None:
    number = pair(version)[0]
    if number >= load_table("drivers")["first_unknown_branch"]:
        return None
    return next((row for row in reversed(_branches()) if row["branch"] <= number), None)
