"""What one wheel's metadata and binaries say. Wheels never change, so each reading is kept."""

import tempfile
import zipfile
from collections.abc import Callable
from email.parser import HeaderParser
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import httpx2
import msgspec
from msgspec import Struct
from unearth import Link

from gpu_checkup.binaries.file import BinaryError
from gpu_checkup.binaries.read import read_binary, read_gpu_code, read_library_names
from gpu_checkup.model.binary import GpuCode
from maintenance.tables.remote import RemoteWheel, Unreachable

T = TypeVar("T")


class Source(Struct, frozen=True):
    """A row of sources.toml."""

    since: str
    code: tuple[str, ...] = ()
    versions: str | None = None
    stated: str | None = None
    listing: bool = False


class CodeFile(Struct, frozen=True):
    name: str
    libraries: tuple[str, ...]  # those that it needs, or names in its strings
    code: GpuCode


class Binaries(Struct, frozen=True):
    files: tuple[CodeFile, ...]
    versions: str  # the text of the file that states its CUDA version


class Reader:
    def __init__(self, client: httpx2.Client, cache: Path) -> None:
        self._client, self._cache = client, cache
        self.downloaded = 0
        self.unreachable: dict[str, str] = {}

    def requires(self, link: Link) -> tuple[str, ...] | None:
        return self._kept(link, "requires", tuple[str, ...], _requires)

    def binaries(self, link: Link, source: Source, download: bool) -> Binaries | None:
        read = (lambda wheel: self._binaries(wheel, source)) if download else None
        return self._kept(link, "binaries", Binaries, read)

    def _kept(
        self, link: Link, part: str, kind: type[T], read: Callable[[RemoteWheel], T] | None
    ) -> T | None:
        path = self._cache / f"{link.filename}.{part}.json"
        if path.exists():
            return msgspec.json.decode(path.read_bytes(), type=kind)
        if read is None or link.filename in self.unreachable:
            return None
        try:
            reading = read(RemoteWheel(self._client, link.url_without_fragment))
        except (Unreachable, httpx2.HTTPError, zipfile.BadZipFile, BinaryError) as error:
            self.unreachable[link.filename] = str(error) or type(error).__name__
            return None
        path.write_bytes(msgspec.json.encode(reading))
        return reading

    def _binaries(self, wheel: RemoteWheel, source: Source) -> Binaries:
        files = []
        for member in wheel.members:
            is_binary = member.file_size and not member.filename.endswith((".lib", ".pyi", ".py", ".a"))
            if is_binary and any(fnmatchcase(member.filename, pattern) for pattern in source.code):
                files.append(_code_file(wheel, member))
                self.downloaded += member.compress_size
        stating = [wheel.text(member) for member in wheel.members if member.filename == source.versions]
        return Binaries(tuple(files), "".join(stating))


def _requires(wheel: RemoteWheel) -> tuple[str, ...]:
    for member in wheel.members:
        if member.filename.endswith(".dist-info/METADATA") and member.filename.count("/") == 1:
            return tuple(HeaderParser().parsestr(wheel.text(member)).get_all("Requires-Dist", ()))
    raise Unreachable("it has no metadata")


def _code_file(wheel: RemoteWheel, member: zipfile.ZipInfo) -> CodeFile:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "binary")
        wheel.extract(member, path)
        binary = read_binary(str(path))
        libraries = (*binary.needs, *binary.delay_needs)
        if not any("cublas" in name or "cudart" in name for name in libraries):
            libraries += read_library_names(str(path))
        return CodeFile(member.filename, libraries, read_gpu_code(str(path)))
