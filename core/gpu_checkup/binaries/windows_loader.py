"""Windows's DLL search: the standard order, and the restricted one that Python 3.8 and later use."""

import ntpath
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from gpu_checkup.binaries.loader import Decision, Loader, Module, Place
from gpu_checkup.binaries.windows_dlls import is_windows_dll, is_windows_product
from gpu_checkup.model.binary import Binary, Reason, Resolution

_Folders = list[tuple[str, Reason]]


class WindowsLoader(Loader):
    """One Windows process, from the moment that its program's imports are loaded.

    With `restricted`, `added_folders` are those of os.add_dll_directory, which the standard order ignores.
    Without it they are those of SetDllDirectory, and take the place of the current folder.
    `system_folders` start with System32. Windows's own DLLs are taken for granted and not listed.
    """

    kind = "pe"

    def __init__(
        self,
        variables: Mapping[str, str],
        program: str | None = None,
        cwd: str | None = None,
        machine: str | None = None,
        restricted: bool = False,
        added_folders: Sequence[str] = (),
        system_folders: Sequence[str] | None = None,
    ) -> None:
        super().__init__(program, cwd, machine)
        variables = {name.upper(): value for name, value in variables.items()}
        if system_folders is None:
            system_folders = self._system_folders(variables.get("SYSTEMROOT") or variables.get("WINDIR"))
        self._restricted = restricted
        self._listings: dict[str, dict[str, str]] = {}
        self._delay_checked: set[str] = set()

        own = self._folders([os.path.dirname(self._absolute(program))] if program else [], "program-folder")
        added = self._folders(added_folders, "added-folder")
        self._system = self._folders(system_folders, "system")
        path = self._folders(variables.get("PATH", "").split(";"), "path-variable")
        self._restricted_order = own + added + self._system[:1]
        if added and not restricted:
            self._standard_order = own + added + self._system + path
        else:
            self._standard_order = own + self._system + self._folders([self._cwd], "current-folder") + path
        self._order = self._standard_order

        self._start([self._program] if self._program else [])
        self._resolve_delay_imports()

    def open(
        self,
        name_or_path: str,
        caller: str | None = None,
        optional: bool = False,
        restricted: bool | None = None,
    ) -> Resolution:
        """LoadLibrary. `restricted` overrides the process's mode for this call."""
        if is_windows_dll(self._key(name_or_path)):
            return self._part_of_windows(name_or_path, caller)
        with self._mode(name_or_path, restricted):
            resolution = super().open(name_or_path, caller, optional)
        self._resolve_delay_imports()
        return resolution

    def find(self, name: str, caller: str | None = None, restricted: bool | None = None) -> Resolution:
        if is_windows_dll(self._key(name)):
            return self._part_of_windows(name, caller)
        with self._mode(name, restricted):
            return super().find(name, caller)

    @contextmanager
    def _mode(self, name: str, restricted: bool | None) -> Iterator[None]:
        """One order serves a whole load, down to the last dependency."""
        if self._restricted if restricted is None else restricted:
            path = self._as_path(name, None)
            beside = self._folders([os.path.dirname(path)] if path else [], "library-folder")
            self._order = beside + self._restricted_order
        try:
            yield
        finally:
            self._order = self._standard_order

    def _resolve_delay_imports(self) -> None:
        """They load at their first use, by the standard order, so a file loaded meanwhile still wins."""
        checked = self._delay_checked
        while waiting := [module for module in self._seen.values() if module.binary.path not in checked]:
            for module in waiting:
                checked.add(module.binary.path)
                for name in self._outside_windows(module, module.binary.delay_needs):
                    self._open(name, module, module.binary.path, optional=True, keep=False)

    def _part_of_windows(self, name: str, caller: str | None) -> Resolution:
        """Never missing. Where there is no file to show, as for an API set, the path is the name."""
        paths = (self._in_folder(folder, self._key(name)) for folder, _ in self._system)
        return Resolution(name, caller, next(filter(os.path.isfile, paths), name), "system")

    def _needs(self, module: Module) -> Iterable[str]:
        return self._outside_windows(module, module.binary.needs)

    def _outside_windows(self, module: Module, names: Iterable[str]) -> list[str]:
        if module.resolution.reason == "system" and is_windows_product(module.binary):
            return []
        return [name for name in names if not is_windows_dll(self._key(name))]

    def _key(self, name: str) -> str:
        return _with_extension(name).lower()

    def _alias(self, binary: Binary) -> str:
        return os.path.basename(binary.path)

    def _as_path(self, name: str, asker: Module | None) -> str | None:
        if ntpath.basename(name) == name:
            return None
        folder, file_name = os.path.split(self._absolute(name.replace("\\", os.sep)))
        return self._in_folder(folder, _with_extension(file_name))

    def _candidates(self, name: str, asker: Module | None) -> Iterator[Place]:
        for folder, reason in self._order:
            path = self._in_folder(folder, _with_extension(name))
            if not os.path.isdir(path):
                yield Place(path, reason)

    def _judge(self, candidate: Place, binary: Binary | None) -> Decision:
        if binary is None or binary.kind != "pe":
            return Decision.STOP
        # System DLLs of Windows on Arm serve emulated x64 programs too.
        is_hybrid = candidate.reason == "system" and (binary.machine, self.machine) == ("aarch64", "x86_64")
        return Decision.USE if binary.machine == self.machine or is_hybrid else Decision.SKIP

    def _folders(self, folders: Iterable[str], reason: Reason) -> _Folders:
        return [(self._absolute(folder), reason) for folder in folders if folder]

    def _system_folders(self, root: str | None) -> list[str]:
        if not root:
            return []
        is_redirected = self.machine == "x86" and os.path.isdir(os.path.join(root, "SysWOW64"))
        return [
            os.path.join(root, "SysWOW64" if is_redirected else "System32"),
            os.path.join(root, "System"),
            root,
        ]

    def _in_folder(self, folder: str, name: str) -> str:
        """The path of that file whatever its case, on file systems that tell cases apart too."""
        path = os.path.join(folder, name)
        if os.name == "nt" or os.path.exists(path):
            return path
        if folder not in self._listings:
            try:
                entries = sorted(os.listdir(folder))
            except (OSError, ValueError):
                entries = []
            self._listings[folder] = {entry.lower(): entry for entry in entries}
        return os.path.join(folder, self._listings[folder].get(name.lower(), name))


def _with_extension(name: str) -> str:
    return name if "." in ntpath.basename(name) else f"{name}.dll"
