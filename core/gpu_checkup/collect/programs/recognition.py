"""Which program a folder, a launcher, a binary or a Python belongs to, from files alone."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch
from typing import NamedTuple

from gpu_checkup.collect.discovery.known import managers
from gpu_checkup.collect.files import folders_from, matching, names_in, real_path, text_or_empty
from gpu_checkup.compat.applications import applications, plain_name
from gpu_checkup.compat.packages import Layout, PackageRecord
from gpu_checkup.compat.packs import PACK_NAME, read_pack
from gpu_checkup.compat.versions import numbers
from gpu_checkup.errors import InputError
from gpu_checkup.model.target import PythonEnvironment

_MOST_CHILDREN = 50  # a folder with more is no wrapper


class Match(NamedTuple):
    folder: str
    record: PackageRecord | None = None  # None for any other project
    layout: Layout = Layout()
    binary: str | None = None

    @property
    def is_pack(self) -> bool:
        return self.record is not None and self.record is not applications().get(self.record.name)


class Managed(NamedTuple):
    record: PackageRecord
    install: str  # the folder that the manager made for this program


class Recogniser:
    """Our own records come before the given packs, and those before a pack in the folder."""

    def __init__(self, packs: Sequence[PackageRecord] = ()) -> None:
        records = (*applications().values(), *packs)
        self._layouts = [(record, layout) for record in records for layout in record.program.layouts]

    def signs(self) -> re.Pattern[str]:
        """Names of which a program's folder holds at least one."""
        firsts = {
            pattern.partition("/")[0]
            for _, layout in self._layouts
            for pattern in layout.marks[:1] or layout.binaries
        } - {"bin"}
        names = (re.escape(name).replace(r"\*", ".*") for name in sorted({*firsts, PACK_NAME}))
        return re.compile("|".join(names))

    def commands(self) -> set[str]:
        """Patterns for the native programs that may be on PATH."""
        return {
            os.path.basename(pattern)
            for _, layout in self._layouts
            for pattern in layout.binaries
            if not layout.chosen_in
        }

    def of_folder(self, folder: str) -> Match | None:
        """ComfyUI's own folder inside its portable package stands for the package."""
        name, parent = os.path.basename(folder), os.path.dirname(folder)
        for record, layout in self._layouts:
            if any(mark.partition("/")[0] == name for mark in layout.marks) and (
                match := _fit(parent, record, layout)
            ):
                return match
        fits = (_fit(folder, record, layout) for record, layout in self._layouts)
        return next(filter(None, fits), None) or _of_own_pack(folder)

    def of_wrapper(self, folder: str) -> Match | None:
        """The only program in a folder, as after unpacking an archive."""
        names = names_in(folder)
        children = filter(os.path.isdir, (os.path.join(folder, name) for name in names))
        found = (
            {}
            if names[_MOST_CHILDREN:]
            else {each.folder: each for each in filter(None, map(self.of_folder, children))}
        )
        return next(iter(found.values())) if len(found) == 1 else None

    def of_binary(self, path: str) -> Match | None:
        for record, layout in self._layouts:
            for pattern in (*layout.binaries, *layout.launchers):
                folder = folders_from(path, pattern.count("/") + 1)[-1]
                if path in matching(folder, pattern) and _has_marks(folder, layout) and not layout.package:
                    return Match(folder, record, layout, path if pattern in layout.binaries else None)
        own = _of_own_pack(os.path.dirname(path))
        return own._replace(binary=path) if own else None

    def of_packages(self, python: PythonEnvironment) -> Match | None:
        installed = (each for each in self._layouts if each[1].package in python.packages)
        return next((Match(python.prefix, record, layout) for record, layout in installed), None)

    def around(self, path: str, levels: int) -> Iterator[Match]:
        return filter(None, map(self.of_folder, folders_from(path, levels)))


def _has_marks(folder: str, layout: Layout) -> bool:
    return all(matching(folder, mark) for mark in layout.marks) and not matching(folder, *layout.without)


def _fit(folder: str, record: PackageRecord, layout: Layout) -> Match | None:
    if not (layout.marks or layout.binaries) or not _has_marks(folder, layout):
        return None
    binary = _best_binary(folder, layout)
    return Match(folder, record, layout, binary) if binary or not layout.binaries else None


def _best_binary(folder: str, layout: Layout) -> str | None:
    """The one that the program's settings name, or else the newest of the first kind."""
    kinds = (matching(folder, pattern) for pattern in layout.binaries)
    found = [path for kind in kinds for path in sorted(kind, key=_release_in, reverse=True)]
    if not layout.chosen_in:
        return next(filter(os.path.isfile, found), None)
    chosen = set(re.findall(r'"([^"]+)"', text_or_empty(os.path.join(folder, layout.chosen_in))))

    def is_passed_over(path: str) -> tuple[bool, bool]:
        name, _, release = os.path.basename(path).rpartition("-")
        return name not in chosen, release not in chosen

    return min(found, key=is_passed_over, default=None)


def _release_in(path: str) -> tuple[tuple[int, ...], int]:
    return numbers(path.rpartition("-")[2]) if re.search(r"-[\d.]+$", path) else (), -len(path)


def _of_own_pack(folder: str) -> Match | None:
    path = os.path.join(folder, PACK_NAME)
    if not os.path.isfile(path):
        return None
    try:
        record = read_pack(path)
    except InputError:  # the check says why
        return Match(folder)
    fits = (each for each in record.program.layouts if _has_marks(folder, each))
    layout = next(fits, Layout())
    return Match(folder, record, layout, _best_binary(folder, layout))


def manager_of(folder: str, usual: Mapping[str, Sequence[str]]) -> Managed | None:
    """`usual` has each manager's known folders, by its name."""
    for record, manager in managers():
        for install in folders_from(folder, 2):
            home = folders_from(install, manager.installs.count("/") + 1)[-1]
            if fnmatch(os.path.relpath(install, home).replace(os.sep, "/"), manager.installs) and (
                plain_name(record.title) in plain_name("".join(home.split(os.sep)[-2:]))
                or real_path(home) in map(real_path, usual.get(record.name, ()))
                or matching(home, *manager.marks)
            ):
                return Managed(record, install)
    return None
