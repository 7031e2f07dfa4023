"""What glibc's and Windows's loaders share: one process's loaded files, and how a search ends."""

import copy
import os
import platform
import sysconfig
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from gpu_checkup.binaries.read import is_damaged, try_read_binary
from gpu_checkup.model.binary import Binary, BinaryKind, MissingSymbols, Reason, Resolution

_HOST_MACHINES = {"amd64": "x86_64", "arm64": "aarch64", "i386": "x86", "i686": "x86"}


class Place(NamedTuple):
    path: str
    reason: Reason
    reachable: bool = True  # false for a file that the loader knows of and never tries


class Decision(Enum):
    USE = auto()
    SKIP = auto()  # the search goes on
    STOP = auto()  # the load fails


@dataclass(eq=False)
class Module:
    """A file in the simulated process."""

    binary: Binary
    resolution: Resolution
    parent: "Module | None" = None  # the module whose headers named it
    providers: "dict[str, Module | None]" = field(default_factory=dict)  # None: not found


def lineage(module: Module | None) -> Iterator[Module]:
    while module:
        yield module
        module = module.parent


class Loader(ABC):
    """Predicts which files one process would load, by reading them. Not for use from several threads."""

    kind: BinaryKind

    def __init__(self, program: str | None, cwd: str | None, machine: str | None) -> None:
        self._cwd = os.path.abspath(cwd) if cwd else _current_folder()
        self._program: Module | None = None
        self._by_name: dict[str, Module] = {}
        self._by_file: dict[object, Module] = {}
        self._seen: dict[object, Module] = {}  # also the files of loads that were undone
        self._records: dict[str, Resolution] = {}
        self._failed_at_start: set[str] = set()
        binary = try_read_binary(self._absolute(program)) if program else None
        if binary and binary.kind == self.kind:
            self._program = Module(
                binary, Resolution(os.path.basename(binary.path), None, binary.path, "path")
            )
            self._register(self._program)
            machine = machine or binary.machine
        # On Windows, platform.machine reads a variable that an emptied environment lacks.
        machine = (machine or platform.machine() or sysconfig.get_platform().rpartition("-")[2]).lower()
        self.machine = _HOST_MACHINES.get(machine, machine)

    @property
    def resolutions(self) -> tuple[Resolution, ...]:
        """In load order, with the names that were not found."""
        return tuple(self._records.values())

    @property
    def loaded_paths(self) -> tuple[str, ...]:
        """The libraries in the process now: without delay imports, and without loads that failed."""
        return tuple(module.binary.path for module in self._by_file.values() if module is not self._program)

    def open(self, name_or_path: str, caller: str | None = None, optional: bool = False) -> Resolution:
        """dlopen or LoadLibrary, called from that loaded file or else the program.

        When a dependency is missing, the files found stay in `resolutions` but are no longer loaded, so
        a later call may replace them.
        """
        return self._open(name_or_path, self._module_at(caller), caller, optional)

    def fork(self) -> "Loader":
        """The process as it is now. What either then loads does not affect the other."""
        twin = copy.copy(self)
        vars(twin).update(
            {key: value.copy() for key, value in vars(self).items() if isinstance(value, dict | set)}
        )
        return twin

    def find(self, name: str, caller: str | None = None) -> Resolution:
        """What `open` would answer, without loading anything."""
        if loaded := self._by_name.get(self._key(name)):
            return loaded.resolution
        return self._search(name, self._module_at(caller), caller)[0]

    def missing_symbols(self, wanted: Callable[[str], bool]) -> tuple[MissingSymbols, ...]:
        """What the files whose path is `wanted` need, and the files they get do not supply."""
        from gpu_checkup.binaries.symbol_check import find_missing_symbols

        return find_missing_symbols(list(self._seen.values()), wanted, self._program is not None)

    @abstractmethod
    def _key(self, name: str) -> str:
        """The form in which names are compared."""

    @abstractmethod
    def _alias(self, binary: Binary) -> str | None:
        """The name that a loaded file answers to, besides the one it was asked for by."""

    @abstractmethod
    def _as_path(self, name: str, asker: Module | None) -> str | None:
        """The file that a name stands for when it is a path; None when it has to be searched for."""

    @abstractmethod
    def _candidates(self, name: str, asker: Module | None) -> Iterator[Place]:
        """The places to try, in order."""

    @abstractmethod
    def _judge(self, candidate: Place, binary: Binary | None) -> Decision:
        """What the loader does on meeting a file that exists."""

    def _needs(self, module: Module) -> Iterable[str]:
        return module.binary.needs

    def _start(self, modules: Iterable[Module]) -> None:
        # A program that cannot start gets no second try, so nothing later replaces these answers.
        self._failed_at_start = self._load_needs(modules, optional=False)

    def _open(
        self, name: str, asker: Module | None, needed_by: str | None, optional: bool, keep: bool = True
    ) -> Resolution:
        before = dict(self._by_name), dict(self._by_file)
        resolution, module, is_new = self._load(name, asker, needed_by, optional)
        failed = self._load_needs([module], optional) if module and is_new else set()
        if failed or not keep:
            self._by_name, self._by_file = before
        return resolution

    def _load_needs(self, modules: Iterable[Module], optional: bool) -> set[str]:
        """Loads breadth first, going on past failures so as to show them all. Returns the failed names."""
        failed: set[str] = set()
        queue = deque(modules)
        while queue:
            module = queue.popleft()
            for name in self._needs(module):
                provider = None
                if self._key(name) not in failed:
                    _, provider, is_new = self._load(name, module, module.binary.path, optional)
                    if provider is None:
                        failed.add(self._key(name))
                    elif is_new:
                        provider.parent = module
                        queue.append(provider)
                module.providers[name] = provider
        return failed

    def _load(
        self,
        name: str,
        asker: Module | None,
        needed_by: str | None,
        optional: bool,
        reason: Reason | None = None,
    ) -> tuple[Resolution, Module | None, bool]:
        """Loads one file without its needs. The flag says whether it is new to the process."""
        if loaded := self._by_name.get(self._key(name)):
            return loaded.resolution, loaded, False
        resolution, binary = self._search(name, asker, needed_by)
        resolution = replace(resolution, optional=optional)
        if binary is None:
            resolution = replace(resolution, damaged=tuple(filter(is_damaged, resolution.rejected)))
            self._record_failure(resolution)
            return resolution, None, False
        module = self._by_file.get(file_identity(binary.path))
        is_new = module is None
        if module is None:
            module = Module(binary, replace(resolution, reason=reason or resolution.reason))
            self._record_success(module)
            self._register(module)
        self._by_name[self._key(name)] = module
        return module.resolution, module, is_new

    def _register(self, module: Module) -> None:
        identity = file_identity(module.binary.path)
        self._by_file[identity] = self._seen[identity] = module
        if alias := self._alias(module.binary):
            self._by_name.setdefault(self._key(alias), module)

    def _record_success(self, module: Module) -> None:
        resolution = module.resolution
        key = self._key(resolution.name)
        if key in self._by_name and resolution.reason in ("path", "preload"):
            key = module.binary.path  # a second file of a loaded name: both are in the process
        elif key in self._failed_at_start:
            return
        alias = self._alias(module.binary)
        for stale in {key, self._key(alias) if alias else key}:
            if stale not in self._by_name and stale not in self._failed_at_start:
                self._records.pop(stale, None)
        self._records[key] = resolution

    def _record_failure(self, resolution: Resolution) -> None:
        key = self._key(resolution.name)
        earlier = self._records.get(key)
        if earlier is None or (not resolution.optional and (earlier.optional or earlier.path)):
            self._records[key] = resolution

    def _search(
        self, name: str, asker: Module | None, needed_by: str | None
    ) -> tuple[Resolution, Binary | None]:
        path = self._as_path(name, asker)
        candidates = self._candidates(name, asker) if path is None else iter([Place(path, "path")])
        rejected: list[str] = []
        unreachable = []
        for candidate, binary, decision in self._existing(candidates):
            if not candidate.reachable:
                unreachable.append(candidate)
            elif decision is Decision.USE and binary:
                if path is not None:
                    name = self._alias(binary) or os.path.basename(binary.path)
                    candidates = self._candidates(name, asker)
                shadows = self._shadows(binary.path, [*unreachable, *candidates])
                found = Resolution(name, needed_by, binary.path, candidate.reason, shadows, tuple(rejected))
                return found, binary
            else:
                if candidate.path not in rejected:
                    rejected.append(candidate.path)
                if decision is Decision.STOP:
                    shadows = self._shadows(candidate.path, candidates)
                    return Resolution(name, needed_by, shadows=shadows, rejected=tuple(rejected)), None
        return Resolution(name, needed_by, rejected=tuple(rejected)), None

    def _existing(self, candidates: Iterable[Place]) -> Iterator[tuple[Place, Binary | None, Decision]]:
        for candidate in candidates:
            if os.path.exists(candidate.path):
                candidate = candidate._replace(path=_tidy(candidate.path))
                binary = try_read_binary(candidate.path)
                yield candidate, binary, self._judge(candidate, binary)

    def _shadows(self, winner: str, later: Iterable[Place]) -> tuple[str, ...]:
        paths = {file_identity(winner): winner}
        for candidate, _, decision in self._existing(later):
            if decision is Decision.USE:
                paths.setdefault(file_identity(candidate.path), candidate.path)
        return tuple(paths.values())[1:]

    def _module_at(self, path: str | None) -> Module | None:
        if path is None:
            return self._program
        path = self._absolute(path)
        if module := self._seen.get(file_identity(path)):
            return module
        binary = try_read_binary(path)
        return Module(binary, Resolution(path, None, path, "path")) if binary else self._program

    def _absolute(self, path: str) -> str:
        return os.path.join(self._cwd, path)


def file_identity(path: str) -> object:
    """Equal for two paths to one file, through links of either kind."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))


def _tidy(path: str) -> str:
    """Removes `..` and `.`, unless a link on the way makes that a different folder."""
    tidy = os.path.normpath(path)
    is_same = tidy == path or file_identity(os.path.dirname(tidy)) == file_identity(os.path.dirname(path))
    return tidy if is_same else path


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it was deleted, so a relative path must lead to nothing
        return os.devnull
