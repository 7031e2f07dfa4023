"""Every Python on this computer, found from files alone."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from gpu_checkup.collect.discovery.known import known_folders
from gpu_checkup.collect.discovery.places import (
    environments_above,
    managed_environments,
    pyenv_root,
    usual_starts,
)
from gpu_checkup.collect.discovery.walk import Budget, Limit, Start, Walk
from gpu_checkup.collect.files import (
    absolute_path,
    current_folder,
    folders_from,
    matching,
    names_in,
    read_bytes,
    real_path,
    text_or_empty,
)
from gpu_checkup.collect.python.layout import active_interpreter, environment_identity, interpreter_in
from gpu_checkup.compat.versions import numbers
from gpu_checkup.errors import InputError
from gpu_checkup.settings import remembered_interpreters
from gpu_checkup.words import _

_KNOWN_DEPTH = 2
_COMMAND = re.compile(r"python\.exe" if sys.platform == "win32" else r"python(3(\.\d+t?)?)?", re.IGNORECASE)


class Interpreter(Struct, frozen=True):
    python: str
    source: str  # the first way that led to it: "active", "remembered", "folder", "conda", "PATH"…


class Search(Struct, frozen=True):
    """How far the search of folders went. Managers' own lists and PATH are always read whole."""

    budget: Budget
    folders_searched: int
    limits_hit: tuple[Limit, ...]


class Discovery(Struct, frozen=True):
    interpreters: tuple[Interpreter, ...]
    search: Search
    marked: tuple[str, ...] = ()  # folders that hold one of the signs


def find_interpreters(
    variables: Mapping[str, str],
    extra_folders: Sequence[str] = (),
    budget: Budget | None = None,
    signs: re.Pattern[str] | None = None,
) -> Discovery:
    """The active one first, then remembered ones. `extra_folders` are searched before the usual ones."""
    budget = budget or Budget()
    current = current_folder()
    walk = Walk(budget, signs)
    searched = walk.environments(
        [Start(_existing_folder(folder), budget.depth) for folder in extra_folders],
        [Start(folder, _KNOWN_DEPTH) for folder in known_folders(variables)],
        usual_starts(variables, current),
    )
    candidates = [
        (active_from_files(variables), "active"),
        *((python, "remembered") for python in remembered_interpreters(variables)),
        *((interpreter_in(folder), "folder") for folder in (environments_above(current) if current else ())),
        *((interpreter_in(folder), manager) for folder, manager in managed_environments(variables)),
        *((interpreter_in(folder), "folder") for folder in searched),
        *((python, "registry") for python in _registered()),
        *((python, "PATH") for python in _on_path(variables)),
    ]
    search = Search(budget, walk.folders_searched, tuple(sorted(walk.limits_hit)))
    return Discovery(_distinct(candidates), search, tuple(walk.marked))


def active_from_files(variables: Mapping[str, str]) -> str | None:
    """What `python` means in the user's shell, seen through pyenv's shim. None behind any other shim."""
    python = active_interpreter(variables)
    if sys.platform == "win32":  # pyenv-win's shim is a batch file, which comes before a later python.exe
        folders = [os.path.normcase(os.path.normpath(each)) for each in variables.get("PATH", "").split(";")]
        shims = os.path.join(pyenv_root(variables), "shims")
        own = os.path.normcase(os.path.dirname(python or ""))
        before = folders[: folders.index(own)] if own in folders else [] if python else folders
        if os.path.normcase(os.path.normpath(shims)) in before:
            python = os.path.join(shims, "python.bat")
    if python is None or not _is_shim(python):
        return python
    root = os.path.dirname(os.path.dirname(python))
    if real_path(root) != real_path(pyenv_root(variables)):
        return None
    version = _pyenv_version(root, variables)
    if version == "system":
        return next((each for each in _on_path(variables) if _is_real(each)), None)
    versions = os.path.join(root, "versions")
    releases = [name for name in names_in(versions) if re.fullmatch(rf"{re.escape(version)}(\.\d+)+", name)]
    return interpreter_in(os.path.join(versions, version)) or interpreter_in(
        os.path.join(versions, max(releases, key=numbers, default=version))
    )


def _pyenv_version(root: str, variables: Mapping[str, str]) -> str:
    current = current_folder()
    files = [os.path.join(folder, ".python-version") for folder in folders_from(current)] if current else []
    texts = map(text_or_empty, [*files, os.path.join(root, "version")])
    chosen = variables.get("PYENV_VERSION") or next(filter(None, texts), "")
    return next(iter(re.findall(r"[^\s:]+", re.sub("#.*", "", chosen))), "system")


def _distinct(candidates: Iterable[tuple[str | None, str]]) -> tuple[Interpreter, ...]:
    found: dict[object, Interpreter] = {}
    for python, source in candidates:
        if python and _is_real(python):
            found.setdefault(environment_identity(python), Interpreter(absolute_path(python), source))
    return tuple(found.values())


def _is_real(python: str) -> bool:
    """A venv counts even when its base is gone: its owner will want to hear of that."""
    if not os.path.lexists(python) or os.path.isdir(python) or _is_shim(python):
        return False
    prefix = os.path.dirname(os.path.dirname(python))
    if os.path.basename(real_path(python)).startswith("python2"):
        return False
    if os.path.isfile(os.path.join(prefix, "pyvenv.cfg")):
        return True
    return os.path.exists(python) and not (
        sys.platform == "win32" and matching(os.path.dirname(python), "python2*.dll")
    )


def _is_shim(python: str) -> bool:
    """The aliases in WindowsApps open the Store, or else lead to a Python that is also registered."""
    if os.path.basename(os.path.dirname(python)).lower() in ("shims", "windowsapps"):
        return True
    return read_bytes(python, 2) == b"#!"


def command_folders(variables: Mapping[str, str]) -> list[str]:
    folders = dict.fromkeys(entry.strip('"') for entry in variables.get("PATH", "").split(os.pathsep))
    # WSL adds Windows's PATH, which is slow to list and holds nothing that runs as Linux.
    return [folder for folder in folders if folder and not re.match(r"/mnt/[a-z]/", folder)]


def _on_path(variables: Mapping[str, str]) -> Iterator[str]:
    for folder in command_folders(variables):
        paths = (os.path.join(folder, name) for name in names_in(folder) if _COMMAND.fullmatch(name))
        yield from (path for path in paths if os.access(path, os.X_OK))


def _registered() -> list[str]:
    if sys.platform == "win32":
        from gpu_checkup.collect.discovery.windows import registered_interpreters

        return registered_interpreters()
    else:  # noqa: RET505  (mypy checks one platform's branch at a time)
        return []


def _existing_folder(given: str) -> str:
    folder = os.path.expanduser(given)
    if not os.path.isdir(folder):
        raise InputError(_("{path} is not a folder.", path=given or _("An empty path")))
    return absolute_path(folder)
