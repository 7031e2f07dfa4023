"""What a distribution's RECORD says that it installed."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

from gpu_checkup.collect.files import read_bytes
from gpu_checkup.collect.python.packages import metadata_folders

# These begin with a literal, which makes a search of the megabytes of a large environment quick.
_BINARY = re.compile(rb'\.(?:so[.\d]*|(?i:dll|pyd))"?,[^,\n]*,(\d*)\r?$', re.MULTILINE)
_SOURCE = re.compile(rb'\.py"?,[^,\n]*,(\d*)\r?$', re.MULTILINE)
_TOP_MODULE = re.compile(rb"\n\w+/__init__\.py,")
_NEARBY = 4096  # bytes of a RECORD


class Distribution:
    def __init__(self, name: str, version: str | None, metadata: str) -> None:
        self.name = name
        self.version = version or ""
        self.metadata = metadata
        self.site = os.path.dirname(metadata)

    @cached_property
    def binaries(self) -> dict[str, int | None]:
        """Recorded sizes, by path under site-packages."""
        return dict(map(_entry, _BINARY.finditer(self._record())))

    def sources(self) -> dict[str, int | None]:
        return dict(map(_entry, _SOURCE.finditer(self._record())))

    def some_sources(self, count: int) -> dict[str, int | None]:
        """Evenly spread, with each package's own __init__.py. Reading all of a framework's is slow."""
        record = self._record()
        starts = range(0, len(record), max(1, len(record) // count))
        matches = filter(None, (_SOURCE.search(record, start, start + _NEARBY) for start in starts))
        spread = (match for match in matches if record[match.end() : match.end() + 1] in (b"\n", b""))
        tops = (_SOURCE.search(record, match.start()) for match in _TOP_MODULE.finditer(b"\n" + record))
        return dict(map(_entry, (*spread, *filter(None, tops))))

    def path_of(self, relative: str) -> str:
        return os.path.normpath(os.path.join(self.site, relative))

    def size_of(self, relative: str) -> int | None:
        """As it is now; None when it is gone."""
        try:
            return os.path.getsize(os.path.join(self.site, relative))
        except (OSError, ValueError):
            return None

    def _record(self) -> bytes:
        record = read_bytes(os.path.join(self.metadata, "RECORD"))
        return record if isinstance(record, bytes) else b""


def _entry(ending: re.Match[bytes]) -> tuple[str, int | None]:
    record = ending.string
    line = record[record.rfind(b"\n", 0, ending.start()) + 1 : ending.end()]
    path = line.rsplit(b",", 2)[0].strip(b'"').decode("utf-8", "replace").replace("\\", "/")
    return path, int(ending[1][:18]) if ending[1] else None


def distributions_in(site_folders: Sequence[str]) -> Iterator[Distribution]:
    """In the order of the import path, those that an earlier one hides included."""
    for site in site_folders:
        for name, version, metadata in metadata_folders(site):
            yield _distribution(name, version, metadata, _changed_at(os.path.join(metadata, "RECORD")))


@lru_cache(2048)
def _distribution(name: str, version: str | None, metadata: str, changed_at: object) -> Distribution:
    """Several collectors read each RECORD."""
    return Distribution(name, version, metadata)


def _changed_at(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size
