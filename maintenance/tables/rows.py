"""From the readings of wheels to the rows of a distribution's table."""

import re
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpu_checkup.compat.gpu_code import built_with, supported_architectures
from gpu_checkup.compat.published import Distribution, Release, Wheels
from gpu_checkup.compat.versions import dotted
from gpu_checkup.model.binary import GpuCode
from maintenance.tables.listing import Files, Listed, in_order
from maintenance.tables.reading import Binaries, CodeFile, Reader, Source

_EXTRAS_FOR_GPUS = re.compile(r"cu|gpu|ctk|^all$|^srt|^runtime")


def release_row(
    listed: Listed, source: Source, reader: Reader, is_kept: Callable[[str], bool], old: Release | None
) -> Release:
    """Whatever could not be read stays as it was in `old`."""
    wheels = {}
    for platform, files in sorted(listed.platforms.items()):
        before = old.wheels.get(platform) if old else None
        row = _from_listing(files)
        if before and old:
            requires = old.requires if before.requires is None else before.requires
            bounds = old.bounds if before.bounds is None else before.bounds
            row = replace(before, python=row.python, glibc=row.glibc, requires=requires, bounds=bounds)
        if not source.listing and (declared := reader.requires(files.sample)) is not None:
            row = _with_requirements(row, declared, is_kept)
        if source.code and (binaries := reader.binaries(files.sample, source, download=False)):
            row = _with_code(row, binaries, source)
        wheels[platform] = row
    common = next((wheels[each] for each in ("linux-x86_64", *wheels) if each in wheels), Wheels(""))
    return Release(
        str(listed.version),
        next((link.requires_python.replace(" ", "") for link in listed.links if link.requires_python), None),
        common.requires,
        common.bounds or (),
        {name: _without_common(row, common) for name, row in wheels.items()},
        source=any(not link.is_wheel for link in listed.links),
        yanked=all(link.yank_reason is not None for link in listed.links),
    )


def _from_listing(files: Files) -> Wheels:
    return Wheels(
        " ".join(in_order(files.pythons)), dotted(max(files.glibc.values())) if files.glibc else None
    )


def _without_common(row: Wheels, common: Wheels) -> Wheels:
    return replace(
        row,
        requires=None if row.requires == common.requires else row.requires,
        bounds=None if (row.bounds or ()) == (common.bounds or ()) else row.bounds,
    )


def _with_requirements(row: Wheels, declared: Sequence[str], is_kept: Callable[[str], bool]) -> Wheels:
    requires: list[str] = []
    bounds: list[str] = []
    for text in declared:
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            continue
        extra = re.search(r'extra == "([^"]*)"', str(requirement))
        written = str(requirement).replace('"', "'")
        if not is_kept(canonicalize_name(requirement.name)):
            bounds += [written] if requirement.specifier and not extra else []
        elif not extra or _EXTRAS_FOR_GPUS.search(extra[1]):
            requires.append(written)
    return replace(row, requires=tuple(dict.fromkeys(requires)), bounds=tuple(dict.fromkeys(bounds)))


def _with_code(row: Wheels, binaries: Binaries, source: Source) -> Wheels:
    by_version: dict[str | None, list[CodeFile]] = {}
    for file in binaries.files:  # bitsandbytes has a file for each CUDA version
        named = re.search(r"_cuda(\d\d)(\d)\.", file.name)
        by_version.setdefault(f"{named[1]}.{named[2]}" if named else None, []).append(file)
    code, cudnn, ptx_isa = {}, None, None
    for named, files in by_version.items():
        isa = max(filter(None, (file.code.ptx_isa for file in files)), default=None)
        together = GpuCode(tuple(group for file in files for group in file.code.groups), isa)
        cuda, cudnn = built_with([name for file in files for name in file.libraries], together)
        cuda = named or _stated(binaries, source) or cuda or _required(row)
        if cuda and (together.groups or any("cudart" in name for file in files for name in file.libraries)):
            code[cuda] = supported_architectures(together)
            ptx_isa = dotted(isa) if isa and not named and "compute" in code[cuda] else None
    return replace(row, code=code, cudnn=cudnn if code else None, ptx_isa=ptx_isa)


def _stated(binaries: Binaries, source: Source) -> str | None:
    match = re.search(source.stated, binaries.versions) if source.stated else None
    if match and match[1].isdigit():  # 1208
        return dotted(divmod(int(match[1]), 100))
    return match[1] if match else None


def _required(row: Wheels) -> str | None:
    match = re.search(r"nvidia-[\w-]+-cu(1\d)", " ".join(row.requires or ()))
    return match[1] if match else None


def table_text(table: Distribution) -> str:
    """A line for each release, so that a change reads well in a diff."""
    head = msgspec.json.encode(replace(table, releases=())).decode().removesuffix("]}")
    rows = ",\n".join(msgspec.json.encode(each).decode() for each in table.releases)
    return f"{head}\n{rows}\n]}}\n"
