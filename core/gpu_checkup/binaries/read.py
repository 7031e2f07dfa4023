"""Reads a program or library of either OS, told apart by content."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from gpu_checkup.binaries.fatbin import read_fatbins
from gpu_checkup.binaries.file import (
    BinaryError,
    BinaryFile,
    open_binary_file,
    regular_file_status,
    shown,
)
from gpu_checkup.model.binary import Binary, GpuCode, Symbols
from gpu_checkup.words import _

if TYPE_CHECKING:
    from gpu_checkup.binaries.elf import ElfImage
    from gpu_checkup.binaries.pe import PeImage

T = TypeVar("T")


def read_binary(path: str) -> Binary:
    """The headers of a file, with `path` as given. Raises BinaryError, as every reader here does."""
    status = regular_file_status(path)
    return _headers(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(4096)
def _headers(path: str, _until_changed: object) -> Binary:
    with _open_image(path) as image:
        return image.binary()


def try_read(read: Callable[[str], T], path: str) -> T | None:
    """What one of the readers here gives, or None for a file that it cannot read."""
    try:
        return read(path)
    except BinaryError:
        return None


def try_read_binary(path: str) -> Binary | None:
    return try_read(read_binary, path)


def is_damaged(path: str) -> bool:
    """Whether it is empty, or begins as a program or library and cannot be read as one."""
    try:
        with open_binary_file(path) as file:
            start = file.read_up_to(0, 4)
    except BinaryError:
        return False
    return not start or (start.startswith((b"\x7fELF", b"MZ")) and try_read_binary(path) is None)


def read_gpu_code(path: str) -> GpuCode:
    with _open_image(path) as image:
        return read_fatbins(image.file, image.gpu_code_spans())


def read_library_names(path: str) -> tuple[str, ...]:
    """The CUDA library names among a file's strings, sorted, without its own name and needs.

    Names completed at run time are returned as they stand: `libnvrtc.so.%d`, `nvrtc64_`.
    """
    from gpu_checkup.binaries.library_names import find_library_names

    binary = read_binary(path)
    with _open_image(path) as image:
        names = find_library_names(image.file, image.data_spans(), any_case=binary.kind == "pe")
    declared = {name.lower() for name in (*binary.needs, *binary.delay_needs, binary.name or "")}
    return tuple(name for name in names if name.lower() not in declared)


def read_symbols(path: str) -> Symbols:
    with _open_image(path) as image:
        return image.symbols()


@contextmanager
def _open_image(path: str) -> Iterator["ElfImage | PeImage"]:
    with open_binary_file(path) as file:
        image_type = _image_type(file)
        try:
            yield image_type(file)
        except (BinaryError, OSError):
            raise
        except Exception as error:  # the parsing libraries raise errors of many kinds on bad input
            raise file.damaged("its headers contradict each other") from error


def _image_type(file: BinaryFile) -> "type[ElfImage | PeImage]":
    magic = file.read_up_to(0, 4)
    if magic == b"\x7fELF":
        from gpu_checkup.binaries.elf import ElfImage

        return ElfImage
    if magic.startswith(b"MZ"):
        from gpu_checkup.binaries.pe import PeImage

        return PeImage
    problem = _("{path} is not a Linux or Windows program or library.") if magic else _("{path} is empty.")
    raise BinaryError(problem.format(path=shown(file.path)))
