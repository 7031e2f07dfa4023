"""glibc's search order: loaded names, RPATH, LD_LIBRARY_PATH, RUNPATH, the cache, the default folders."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gpu_checkup.binaries.glibc_folders import default_folders, hwcaps_folders, lib_token
from gpu_checkup.binaries.ld_cache import read_loader_cache
from gpu_checkup.binaries.loader import Decision, Loader, Module, Place, lineage
from gpu_checkup.model.binary import Binary, Reason

PRELOAD_FILE = "/etc/ld.so.preload"

_TOKEN = re.compile(r"\$(?:(ORIGIN|LIB|PLATFORM)\b|\{(ORIGIN|LIB|PLATFORM)\})", re.ASCII)


class GlibcLoader(Loader):
    """One Linux process, from the moment that its program, preloads and their needs are loaded."""

    kind = "elf"

    def __init__(
        self,
        variables: Mapping[str, str],
        program: str | None = None,
        cwd: str | None = None,
        machine: str | None = None,
    ) -> None:
        super().__init__(program, cwd, machine)
        self._cache = read_loader_cache(machine=self.machine)
        self._lib = lib_token(self.machine)
        self._default_folders = default_folders(self.machine)
        entries = re.split("[:;]", variables.get("LD_LIBRARY_PATH", ""))
        self._library_path = self._folders(entries, self._program)

        modules = [self._program] if self._program else []
        if self._program and self._program.binary.interpreter:
            self._load_interpreter(self._program.binary.interpreter, self._program)
        for name in [*re.split("[ :]", variables.get("LD_PRELOAD", "")), *_system_preloads()]:
            if name and (module := self._preload(name)):
                modules.append(module)
        self._start(modules)

    def _load_interpreter(self, path: str, program: Module) -> None:
        resolution = self._load(path, None, program.binary.path, optional=False)[0]
        if resolution.path:
            # A glibc installed under its own prefix, as on Nix, searches that prefix.
            folder = os.path.dirname(os.path.realpath(resolution.path))
            if folder not in map(os.path.realpath, self._default_folders):
                self._default_folders = (folder, *self._default_folders)

    def _preload(self, name: str) -> Module | None:
        # ld.so warns about a preload that it cannot load, and carries on.
        optional = self.find(name).path is None
        _, module, is_new = self._load(name, self._program, None, optional, reason="preload")
        return module if is_new else None

    def _key(self, name: str) -> str:
        return name

    def _alias(self, binary: Binary) -> str | None:
        return binary.name

    def _as_path(self, name: str, asker: Module | None) -> str | None:
        return self._absolute(self._expand(name, asker) or name) if "/" in name or os.sep in name else None

    def _judge(self, candidate: Place, binary: Binary | None) -> Decision:
        if binary is None:
            return Decision.STOP if os.access(candidate.path, os.R_OK) else Decision.SKIP
        if binary.kind == "elf" and binary.machine != self.machine:
            return Decision.SKIP
        return Decision.USE if binary.kind == "elf" and binary.is_loadable else Decision.STOP

    def _candidates(self, name: str, asker: Module | None) -> Iterator[Place]:
        runpath = asker.binary.runpath if asker else ()
        if not runpath:
            for module in self._rpath_chain(asker):
                yield from self._in_folders(name, self._folders(module.binary.rpath, module), "rpath")
        yield from self._in_folders(name, self._library_path, "ld-library-path")
        yield from self._in_folders(name, self._folders(runpath, asker), "runpath")

        no_defaults = asker is not None and asker.binary.no_default_folders
        barred = tuple(folder + "/" for folder in self._default_folders) if no_defaults else ()
        for index, path in enumerate(self._cache.get(name, ())):
            if not path.startswith(barred):
                yield Place(path, "cache", reachable=index == 0)
        if not no_defaults:
            yield from self._in_folders(name, self._default_folders, "system")

    def _rpath_chain(self, module: Module | None) -> list[Module]:
        """The asker, the files that needed it back to a dlopen, and the program. RUNPATH cancels RPATH."""
        chain = dict.fromkeys([*lineage(module), self._program])
        return [each for each in chain if each and not each.binary.runpath]

    def _in_folders(self, name: str, folders: Iterable[str], reason: Reason) -> Iterator[Place]:
        for folder in folders:
            for place in (*hwcaps_folders(folder, self.machine), folder):
                yield Place(os.path.join(place, name), reason)

    def _folders(self, entries: Iterable[str], owner: Module | None) -> list[str]:
        """An empty entry is the current folder, but an empty list is nothing."""
        entries = list(entries)
        if entries == [""]:
            return []
        expanded = (
            self._expand(entry, owner) for entry in dict.fromkeys(entries)
        )  # TensorFlow repeats its own
        return [self._absolute(folder) for folder in expanded if folder is not None]

    def _expand(self, text: str, owner: Module | None) -> str | None:
        """None when it uses $ORIGIN and there is no file to take that from."""
        if "$" not in text:
            return text
        values = {"LIB": self._lib, "PLATFORM": "i686" if self.machine == "x86" else self.machine}
        if owner:
            # The kernel follows links to a program; ld.so does not follow links to a library.
            path = owner.binary.path
            values["ORIGIN"] = os.path.dirname(os.path.realpath(path) if owner is self._program else path)
        try:
            return _TOKEN.sub(lambda token: values[token[1] or token[2]], text)
        except KeyError:
            return None


def _system_preloads() -> list[str]:
    try:
        text = os.fsdecode(Path(PRELOAD_FILE).read_bytes())
    except OSError:
        return []
    return re.split(r"[\s:]+", re.sub("#.*", "", text))
