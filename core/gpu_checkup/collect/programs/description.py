"""A program's Python, launcher and log, from the path that the user gave."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatch

from msgspec.structs import replace

from gpu_checkup.collect.discovery.known import managers, paths_under, usual_folders
from gpu_checkup.collect.discovery.labels import name_of
from gpu_checkup.collect.files import changed_at, matching, read_bytes, real_path
from gpu_checkup.collect.programs.interpreters import (
    INTERPRETER,
    path_from,
    python_called,
    python_in,
    python_of_launcher,
    python_under,
)
from gpu_checkup.collect.programs.launchers import Script, is_for_this_os, is_script, read_scripts
from gpu_checkup.collect.programs.recognition import Match, Recogniser, manager_of
from gpu_checkup.collect.programs.shipped import has_binaries_outside
from gpu_checkup.collect.python.environment import installed_frameworks, read_python
from gpu_checkup.collect.python.layout import prefix_of
from gpu_checkup.compat.applications import names_of
from gpu_checkup.compat.packages import PackageRecord
from gpu_checkup.compat.variables import is_allowed_variable
from gpu_checkup.model.finding import Change
from gpu_checkup.model.program import Program
from gpu_checkup.model.target import PythonEnvironment
from gpu_checkup.probes.environment import is_inside

_NATIVE_MARKS = (b"\x7fELF", b"MZ")
_SYSTEM_COMMAND = re.compile(r"/(usr/)?s?bin/|[a-z]:\\windows\\", re.IGNORECASE)


class Describer:
    def __init__(self, variables: Mapping[str, str], packs: Sequence[PackageRecord] = ()) -> None:
        self.recogniser = Recogniser(packs)
        self._variables = variables
        self._usual = {record.name: usual_folders(manager, variables) for record, manager in managers()}

    def at(self, path: str) -> Program | None:
        """None for a native program or library that no record knows."""
        if os.path.isdir(path):
            return self._in_folder(path)
        if INTERPRETER.fullmatch(os.path.basename(path)):
            return self.any_python(read_python(path, self._variables))
        is_command = os.path.basename(os.path.dirname(path)) == "Scripts" or is_script(path)
        if is_command and (python := _python_beside(path)):
            return replace(self.any_python(read_python(python, self._variables)), launcher=path)
        if is_script(path):
            return self._of_launcher(path)
        match = self.recogniser.of_binary(path)
        return self.describe(match) if match else None

    def of_python(self, python: PythonEnvironment) -> Program | None:
        """The known program whose Python this is."""
        parent = os.path.dirname(python.prefix)
        matches = [*self.recogniser.around(parent, 1)]
        if not matches and name_of(python) != os.path.basename(python.prefix):  # a project's own "venv"
            matches += filter(None, [self.recogniser.of_wrapper(parent)])
        for program in map(self.describe, matches):
            if program.python and real_path(prefix_of(program.python)) == real_path(python.prefix):
                return program
        match = self.recogniser.of_packages(python)
        return self.describe(match, python=python.python) if match else None

    def any_python(self, python: PythonEnvironment) -> Program:
        name = name_of(python)
        parent = os.path.dirname(python.prefix)
        is_own = python.kind in ("system", "pyenv") or name.startswith(os.path.basename(python.prefix))
        folder = python.prefix if is_own or python_under(parent) != python_in(python.prefix) else parent
        return self.of_python(python) or self.describe(Match(folder), python=python.python, title=name)

    def _in_folder(self, folder: str) -> Program | None:
        managed = manager_of(folder, self._usual)
        inner = (
            paths_under(folder, managed.record.manager.inner, {})
            if managed and managed.record.manager
            else []
        )
        match = next(filter(None, map(self.recogniser.of_folder, [folder, *inner])), None)
        if match and not (match.binary and python_in(folder) and self._has_framework(python_in(folder))):
            return self.describe(match)
        found = python_in(folder) or next(filter(None, map(python_under, [folder, *inner])), None)
        if found is None:
            match = self.recogniser.of_wrapper(folder)
            is_project = any(matching(folder, "*.py")) and not has_binaries_outside(folder, None)
            return self.describe(match or Match(folder)) if match or is_project else None
        python = read_python(found, self._variables)
        is_venv = os.path.isfile(os.path.join(python.prefix, "pyvenv.cfg"))
        program = self.any_python(python)
        # A native program may carry a Python for its scripts.
        is_native = not (program.name or installed_frameworks(python)) and has_binaries_outside(
            folder, python.prefix if is_venv else None
        )
        return None if is_native else program

    def _has_framework(self, python: str | None) -> bool:
        return bool(python and installed_frameworks(read_python(python, self._variables)))

    def _of_launcher(self, path: str) -> Program:
        folder = os.path.dirname(path)
        script = read_scripts([path], self._variables)
        match = next(self.recogniser.around(folder, 0), None)
        if match is None and (named := python_of_launcher(script, folder, self._variables)):
            python = read_python(named, self._variables)
            match = self.recogniser.of_packages(python) or next(self.recogniser.around(folder, 2), None)
        elif binary := self._binary_started_by(script, folder):
            match = self.recogniser.of_binary(binary) or match or Match(folder, binary=binary)
        return self.describe(match or Match(folder), launcher=path)

    def _binary_started_by(self, script: Script, folder: str) -> str | None:
        commands = self.recogniser.commands()
        for word in script.words():
            paths = [path_from(folder, word), path_from(folder, f"{word}.exe")]
            if any(fnmatch(word, command) for command in commands):
                paths += filter(None, [shutil.which(word, path=self._variables.get("PATH", ""))])
            for path in paths:
                is_helper = _SYSTEM_COMMAND.match(path) and not self.recogniser.of_binary(path)
                start = read_bytes(path, 4)
                is_native = isinstance(start, bytes) and start.startswith(_NATIVE_MARKS)
                if is_native and not is_helper and not INTERPRETER.fullmatch(os.path.basename(path)):
                    return path
        return None

    def describe(
        self, match: Match, *, launcher: str | None = None, python: str | None = None, title: str = ""
    ) -> Program:
        folder, record, layout, binary = match
        managed = None if binary else manager_of(folder, self._usual)

        def files(patterns: Iterable[str], under: str = folder) -> list[str]:
            paths = paths_under(under, patterns, self._variables)
            return [
                each for each in paths if not match.is_pack or is_inside(real_path(each), real_path(under))
            ]

        # What a manager installed is started by it, with settings of its own.
        launchers = [] if managed else [*filter(is_for_this_os, files(layout.launchers))]
        is_own_launcher = binary and record and not layout.launchers and os.path.isfile(binary)
        if launchers and launcher not in launchers and launcher in files(layout.settings):
            launcher = None  # a file of settings starts nothing
        launcher = launcher or next(iter(launchers), binary if is_own_launcher else None)
        scripts = dict.fromkeys(
            [*([launcher] if launcher and is_script(launcher) else []), *files(layout.settings)]
        )
        script = read_scripts([] if managed else scripts, self._variables)
        if not binary:
            python = python or self._python_of(match, script)
        logs = files(layout.logs)
        if managed and managed.record.manager:
            logs += files(managed.record.manager.logs, managed.install)
        own_name = os.path.basename(managed.install if managed else folder).removesuffix(".git")
        flags = record.program.cpu_flags if record else ()
        return Program(
            title=record.title if record else own_name if managed else title or own_name or folder,
            name=record.name if record and not match.is_pack else None,
            edition=None if managed else layout.edition,
            manager=managed.record.name if managed else None,
            folder=folder,
            python=python,
            binary=binary,
            library_folders=tuple(files(layout.library_folders)),
            launcher=launcher,
            arguments=layout.arguments if launcher == binary else (),
            scripts=tuple(filter(is_for_this_os, () if managed else scripts)),
            sets=tuple(Change(*each) for each in script.variables.items() if is_allowed_variable(each[0])),
            cpu_flag=next(filter(script.has_flag, flags), None),
            set_in=self._where_set(() if managed else scripts, flags),
            log=max(filter(os.path.isfile, logs), key=changed_at, default=None),
        )

    def _where_set(self, scripts: Iterable[str], flags: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for path in scripts:
            script = read_scripts([path], self._variables)
            settings = (*filter(is_allowed_variable, script.variables), *filter(script.has_flag, flags))
            found.update(dict.fromkeys(settings, os.path.basename(path)))
        return found

    def _python_of(self, match: Match, script: Script) -> str | None:
        folder, record, layout, _ = match
        if python := python_of_launcher(script, folder, self._variables) or python_under(
            folder, layout.python
        ):
            return python
        # People make the environment beside the checkout, or in conda under its name.
        names = {os.path.basename(folder), *(names_of(record) if record else ())}
        beside = python_under(os.path.dirname(folder))
        return beside if self._has_framework(beside) else python_called(names, self._variables)


def _python_beside(command: str) -> str | None:
    """That of the environment that installed a command."""
    prefix = prefix_of(command)
    is_environment = prefix != os.path.dirname(command) and matching(prefix, "pyvenv.cfg", "conda-meta")
    return python_in(prefix) if is_environment else None
