"""A simulated process, and the facts that are kept of it."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from gpu_checkup.binaries.file import BinaryError
from gpu_checkup.binaries.loader import Loader
from gpu_checkup.binaries.read import read_gpu_code, try_read_binary
from gpu_checkup.compat.libraries import (
    DRIVER_COMPONENTS,
    component_of,
    cuda_major_of,
    family_of,
    is_cxx_runtime,
)
from gpu_checkup.compat.versions import pair
from gpu_checkup.model.binary import Binary, BinaryKind, GpuCode, MissingSymbols, Resolution
from gpu_checkup.model.library import Consumer

HOST_KIND: BinaryKind = "pe" if sys.platform == "win32" else "elf"

_SLOW_TO_READ_BYTES = 64 << 20
_code_of_build: dict[str, GpuCode] = {}  # many environments hold the same torch
# Loaded before any package, also where its folder is closed to us, as the Microsoft Store's is.
_PYTHONS_OWN = re.compile(r"(python3\d*t?|vcruntime140(_1)?)\.dll", re.IGNORECASE)
_MSVC_BREAK = (14, 40)
_FROM_OUTSIDE = ("preload", "ld-library-path", "path-variable", "current-folder")


def host_loader(
    variables: Mapping[str, str], program: str | None = None, python_folders: Sequence[str] | None = None
) -> Loader:
    """This OS's loader. On Windows, `python_folders` selects Python's restricted search, with those added."""
    if sys.platform == "win32":
        from gpu_checkup.binaries.windows_loader import WindowsLoader

        restricted = python_folders is not None
        return WindowsLoader(variables, program, restricted=restricted, added_folders=python_folders or ())
    else:  # noqa: RET505  (mypy checks one platform's branch at a time)
        from gpu_checkup.binaries.glibc_loader import GlibcLoader

        return GlibcLoader(variables, program)


@dataclass
class Prediction:
    name: str
    loader: Loader
    cuda_major: int | None = None
    code_file: str | None = None  # the file that holds its own GPU code
    cpu_only: bool = False
    version: str | None = None
    seen: tuple[Resolution, ...] | None = None  # what a watched process really did, which outranks the loader
    wanted: set[tuple[str, int | None]] | None = (
        None  # if set, only these (family, CUDA generation) are its own
    )
    extension: str | None = None  # if set, only this file is its own; the rest of the process is torch's
    binary: Binary | None = None  # a framework's file that calls CUDA
    other_code_files: tuple[str, ...] = ()
    brought_by: str | None = None
    trusts_symbols: bool = False  # an extension's are not compared

    def outline(self) -> Consumer:
        """What is needed to start the tests."""
        resolutions = self._resolutions()
        found = [each for each in resolutions if each.path or not each.optional]
        majors = {major for each in found if (major := cuda_major_of(each.name))}
        linked = next(filter(None, (cuda_major_of(each.name) for each in found if not each.optional)), None)
        is_program = self.name in ("app", "command")
        return Consumer(
            self.name,
            _of_interest(resolutions),
            cuda_major=self.cuda_major
            or (None if self.extension else linked)
            or (majors.pop() if is_program and len(majors) == 1 else None),
            gpu_code=self._gpu_code if is_program else None,
            file=self.code_file,
            version=self.version,
            cpu_only=self.cpu_only,
            brought_by=self.brought_by,
            extends_torch=self.extension is not None,
        )

    def in_full(self, suspect: bool) -> Consumer:
        """Adds what is slow to read. Symbols are compared only if something failed or comes from outside."""
        outline = self.outline()
        from_outside = any(
            each.reason in _FROM_OUTSIDE and component_of(each.name) not in DRIVER_COMPONENTS
            for each in outline.resolutions
        )
        missing: tuple[MissingSymbols, ...] = ()
        if self.extension:
            if not self.trusts_symbols:
                missing = self.loader.missing_symbols(lambda path: path == self.extension)
        elif suspect or from_outside or self.name == "app":
            own = {each.path for each in outline.resolutions}
            missing = self.loader.missing_symbols(_is_checked if self.wanted is None else own.__contains__)
        if suspect:
            missing += _outdated_msvc_runtime(self.loader.resolutions)
        return replace(outline, missing_symbols=missing, gpu_code=self._gpu_code, other_code=self._other_code)

    def _resolutions(self) -> Sequence[Resolution]:
        predicted = self.loader.resolutions
        if self.name not in ("app", "command"):
            predicted = tuple(
                each for each in predicted if each.path or not _PYTHONS_OWN.fullmatch(each.name)
            )
        if self.wanted is not None:
            families = ((each, family_of(component_of(each.name) or "")) for each in predicted)
            return [each for each, family in families if (family, cuda_major_of(each.name)) in self.wanted]
        if self.extension:
            return [each for each in predicted if each.needed_by == self.extension]
        if self.seen is None:
            return predicted
        # Where the prediction agrees, it adds why the file won and what it shadows.
        agreeing = {os.path.realpath(each.path): each for each in predicted if each.path}
        return [agreeing.get(os.path.realpath(each.path), each) if each.path else each for each in self.seen]

    @cached_property
    def _gpu_code(self) -> GpuCode | None:
        return _code_in(self.code_file) if self.code_file else None

    @cached_property
    def _other_code(self) -> tuple[GpuCode, ...]:
        return tuple(filter(None, map(_code_in, self.other_code_files)))


def _code_in(path: str) -> GpuCode | None:
    binary = try_read_binary(path)
    if binary is None:
        return None
    with suppress(OSError, BinaryError):
        code = _code_of_build.get(binary.build_id or "") or read_gpu_code(binary.path)
        if binary.build_id and os.path.getsize(binary.path) > _SLOW_TO_READ_BYTES:
            _code_of_build[binary.build_id] = code
        return code if code.groups else None
    return None


def _outdated_msvc_runtime(resolutions: Sequence[Resolution]) -> tuple[MissingSymbols, ...]:
    """Code from MSVC 14.40 on crashes in an older msvcp140.dll, although that has every function it names."""
    for each in resolutions:
        runtime = try_read_binary(each.path) if each.path and each.name.lower() == "msvcp140.dll" else None
        if runtime and runtime.file_version and pair(runtime.file_version) < _MSVC_BREAK:
            users = (try_read_binary(other.path) for other in resolutions if other.path)
            for user in filter(None, users):
                if pair(user.linker_version or "") >= _MSVC_BREAK and "msvcp140.dll" in map(
                    str.lower, user.needs
                ):
                    return (MissingSymbols(user.path, each.path, (f"version {user.linker_version}",)),)
    return ()


def _is_checked(path: str) -> bool:
    return component_of(path) not in DRIVER_COMPONENTS and not path.startswith(("/lib/", "/lib64/"))


def _of_interest(resolutions: Sequence[Resolution]) -> tuple[Resolution, ...]:
    """CUDA libraries, C++ runtimes and whatever is missing, with the files that lead to them."""
    by_path = {resolution.path: resolution for resolution in resolutions if resolution.path}
    kept: set[Resolution] = set()
    for resolution in resolutions:
        if resolution.path is None or component_of(resolution.name) or is_cxx_runtime(resolution.name):
            link: Resolution | None = resolution
            while link and link not in kept:
                kept.add(link)
                link = by_path.get(link.needed_by or "")
    return tuple(resolution for resolution in resolutions if resolution in kept)


def real_interpreter(python: str) -> str:
    """The program whose process it is: a venv's python is a link, or on Windows a launcher."""
    if sys.platform == "win32":
        from gpu_checkup.collect.files import settings_in, text_or_empty

        config = os.path.join(os.path.dirname(os.path.dirname(python)), "pyvenv.cfg")
        if home := settings_in(text_or_empty(config)).get("home"):
            return os.path.join(home, "python.exe")
    return os.path.realpath(python)
