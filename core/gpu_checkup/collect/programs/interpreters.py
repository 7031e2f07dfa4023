"""Which Python a program uses."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from gpu_checkup.collect.discovery.places import managed_environments
from gpu_checkup.collect.programs.launchers import Script
from gpu_checkup.collect.python.layout import ENVIRONMENT_FOLDERS, interpreter_in, prefix_of
from gpu_checkup.compat.applications import plain_name

INTERPRETER = re.compile(r"(python|pypy)[\d.]*[tw]?(\.exe)?", re.IGNORECASE)
_ANY_OS = ("Scripts/python.exe", "python.exe", "bin/python", "bin/python3")


def python_in(environment: str) -> str | None:
    """Also one for the other OS, whose files can still be read."""
    paths = (os.path.join(environment, *name.split("/")) for name in _ANY_OS)
    return interpreter_in(environment) or next(filter(os.path.lexists, paths), None)


def python_under(folder: str, names: Iterable[str] = ()) -> str | None:
    folders = (os.path.join(folder, *name.split("/")) for name in (*names, *ENVIRONMENT_FOLDERS))
    return next(filter(None, map(python_in, folders)), None)


def python_called(names: Iterable[str], variables: Mapping[str, str]) -> str | None:
    """The environment of one of these names, among conda's and other managers'."""
    wanted = set(map(plain_name, names))
    folders = (folder for folder, _ in managed_environments(variables))
    named = (folder for folder in folders if plain_name(os.path.basename(folder)) in wanted)
    return next(filter(None, map(interpreter_in, named)), None)


def python_of_launcher(script: Script, folder: str, variables: Mapping[str, str]) -> str | None:
    return next(filter(None, _named_in(script, folder, variables)), None)


def _named_in(script: Script, folder: str, variables: Mapping[str, str]) -> Iterator[str | None]:
    for name, value in script.variables.items():
        if name.upper() == "VENV_DIR" and value:
            yield python_in(path_from(folder, value))
    for line in script.lines:
        if match := re.search(
            r"(?:conda|mamba)(?:\.bat)? (?:activate|run (?:-n|--name)) +([\w.-]+)(?!\S)", line
        ):
            yield python_called([match[1]], variables)
    for word in script.words():
        path = path_from(folder, word)
        name = os.path.basename(path)
        if name.lower().startswith("activate") and os.path.isdir(os.path.dirname(path)):
            yield python_in(prefix_of(path))
        elif INTERPRETER.fullmatch(name) and name != word:
            yield next(filter(os.path.lexists, (path, f"{path}.exe")), None)


def path_from(folder: str, word: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(word.replace("\\", os.sep))))
