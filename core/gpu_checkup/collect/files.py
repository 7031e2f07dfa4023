"""Reading a machine on which anything may be missing, unreadable or not a file at all."""

import fnmatch
import os
import stat
import sys
from contextlib import suppress

from gpu_checkup.model.unknown import Unknown

_LONGEST_TEXT = 32 * 2**20


def read_bytes(path: str, limit: int = _LONGEST_TEXT) -> bytes | Unknown:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a FIFO would block
            return Unknown(f"{path} is not a regular file")
        with open(path, "rb") as file:
            return file.read(min(limit, max(os.fstat(file.fileno()).st_size + 1, 2**18)))
    except (OSError, ValueError) as error:
        return why_not(path, error)


def read_text(path: str, limit: int = _LONGEST_TEXT) -> str | Unknown:
    data = read_bytes(path, limit)
    return data if isinstance(data, Unknown) else data.decode("utf-8-sig", "replace").strip()


def text_or_empty(path: str, limit: int = _LONGEST_TEXT) -> str:
    text = read_text(path, limit)
    return text if isinstance(text, str) else ""


def why_not(path: str, error: Exception) -> Unknown:
    return Unknown(f"{path}: {getattr(error, 'strerror', None) or error}")


def absolute_path(path: str) -> str:
    """Under a deleted current folder, a relative path stays as it is, and leads to nothing."""
    try:
        return os.path.abspath(path)
    except (OSError, ValueError):
        return path


def real_path(path: str) -> str:
    """As `absolute_path`; also for a path from a file that a crash has filled with zeros."""
    if sys.platform == "linux":  # the kernel does in three calls what Python does in one for each folder
        with suppress(OSError, ValueError):
            descriptor = os.open(path, os.O_PATH)
            try:
                real = os.readlink(f"/proc/self/fd/{descriptor}")
            finally:
                os.close(descriptor)
            if real.startswith("/") and not real.endswith(" (deleted)"):
                return real
    try:
        return os.path.realpath(path)
    except (OSError, ValueError):
        return path


def current_folder() -> str | None:
    with suppress(OSError):  # it was deleted
        return os.getcwd()
    return None


def folders_from(path: str, count: int = sys.maxsize) -> list[str]:
    """It, and that many above it."""
    folders = [path]
    while len(folders) <= count and (parent := os.path.dirname(folders[-1])) != folders[-1]:
        folders.append(parent)
    return folders


def changed_at(path: str) -> float:
    with suppress(OSError, ValueError):
        return os.path.getmtime(path)
    return 0


def names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def matching(folder: str, *patterns: str) -> list[str]:
    """Existing paths under a folder. Only the patterns have wildcards, so any folder name is safe."""
    found: list[str] = []
    for pattern in patterns:
        paths = [folder]
        for part in pattern.split("/"):
            paths = [os.path.join(path, name) for path in paths for name in _names_like(part, path)]
        found += filter(os.path.exists, paths)
    return found


def _names_like(part: str, folder: str) -> list[str]:
    has_wildcard = any(wildcard in part for wildcard in "*?[")
    return fnmatch.filter(names_in(folder), part) if has_wildcard else [part]


def settings_in(text: str) -> dict[str, str]:
    """The `key = value` lines of a file such as pyvenv.cfg or os-release."""
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip(): value.strip().strip("\"'") for key, equals, value in pairs if equals}
