"""Making a library or a variable last for one program: by files where its loader looks, or by a launcher."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import PureWindowsPath

from gpu_checkup.advice.shell import Speller, quote
from gpu_checkup.binaries.read import try_read_binary
from gpu_checkup.collect.files import names_in, text_or_empty
from gpu_checkup.compat.libraries import DRIVER_COMPONENTS, component_of, family_of
from gpu_checkup.model.actions import Prepend, SetVariable
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.system import System
from gpu_checkup.probes.environment import is_inside
from gpu_checkup.repair import trees
from gpu_checkup.repair.draft import Draft
from gpu_checkup.repair.results import Blocked
from gpu_checkup.repair.target import Target
from gpu_checkup.repair.wishes import SEARCH_PATH, Wish
from gpu_checkup.words import _

_RUNTIME_FOLDER = "cuda-runtime"
_REMARK = "Made by GPU Checkup. `gpu-checkup undo` removes it."
_RUNNERS = {".bat": "call ", ".cmd": "call ", ".ps1": "powershell -File "}
_ORIGIN = re.compile(r"\$ORIGIN|\$\{ORIGIN\}")


@dataclass(frozen=True)
class Launcher:
    path: str
    text: str
    settings: tuple[SetVariable | Prepend, ...]


@dataclass(frozen=True)
class Reach:
    into: str | None = None  # the folder that gets the libraries
    launcher: Launcher | None = None


def plan_reach(wish: Wish, target: Target, facts: Facts) -> Reach:
    settings, into = list(wish.variables), None
    for link in wish.links:
        if not is_inside(link.folder, target.root):
            raise Blocked(_("{path} lies outside what is repaired.", path=link.folder))
    if wish.folders or wish.runtime:
        into = None if wish.by_launcher else _searched_folder(wish, target, facts)
        if into is None:
            into = os.path.join(target.root, _RUNTIME_FOLDER) if wish.runtime else None
            settings.append(Prepend(SEARCH_PATH, (*filter(None, [into]), *wish.folders)))
    return Reach(into, _launcher(settings, target, facts) if settings else None)


def _searched_folder(wish: Wish, target: Target, facts: Facts) -> str | None:
    """One of the program's own, in which the loader looks on behalf of every file that lacks a library."""
    askers = {each.path: each.needed_by for consumer in facts.consumers for each in consumer.resolutions}
    own = target.site or target.root

    def is_own(folder: str) -> bool:
        return is_inside(folder, own) and is_inside(os.path.realpath(folder), os.path.realpath(own))

    lists = [
        [folder for folder in _folders_searched(file, askers, facts) if is_own(folder)]
        for file in dict.fromkeys(file for _name, file in wish.missing)
    ]
    return next((folder for folder in (lists or [[]])[0] if all(folder in each for each in lists)), None)


def _folders_searched(file: str, askers: dict[str | None, str | None], facts: Facts) -> Iterator[str]:
    programs = [each.path for each in facts.app.binaries if each.is_program] if facts.app else []
    if os.name == "nt":
        yield from map(os.path.dirname, [*programs[:1], file])
        return
    # RUNPATH serves only its own file, and switches off RPATH, which is inherited from whatever loaded it.
    chain = [file]
    while (asker := askers.get(chain[-1])) and asker not in chain:
        chain.append(asker)
    for path in (*chain, *programs[:1]):
        binary = try_read_binary(path) if path else None
        if binary is not None and (path == file or not binary.runpath):
            origin = os.path.dirname(path)
            for entry in filter(_ORIGIN.match, binary.runpath or binary.rpath):
                yield os.path.normpath(_ORIGIN.sub(lambda _token, origin=origin: origin, entry))  # type: ignore[misc]
            if binary.runpath:
                return


def place_libraries(draft: Draft, wish: Wish, into: str | None, fetched: str) -> None:
    def in_clone(path: str) -> str:
        return draft.inside(path) if is_inside(path, draft.target.root) else path

    for link in wish.links:
        _link(draft, map(in_clone, link.files), link.folder)
    if into is None:
        return
    names = [name for name, _file in wish.missing]
    folders = map(in_clone, wish.folders)
    beside = (os.path.join(folder, name) for folder in folders for name in names_in(folder))
    _link(draft, _needed(names, beside), into)
    for file in _needed(names, trees.files_under(fetched)) if wish.runtime else ():
        place = os.path.join(draft.inside(into), os.path.basename(file))
        if not os.path.lexists(draft.outside(place)):
            draft.make_room(place)
            trees.rename(file, place)


def _needed(names: Sequence[str], files: Iterable[str]) -> list[str]:
    """Whole families, as their parts open one another by name, and the families that those link to."""
    by_family: dict[str, list[str]] = {}
    for file in files:
        if (component := component_of(file)) and component not in DRIVER_COMPONENTS and ".alt." not in file:
            by_family.setdefault(family_of(component), []).append(file)
    found, waiting = [], list(names)
    while waiting:
        for file in by_family.pop(family_of(component_of(waiting.pop()) or ""), ()):
            found.append(file)
            binary = try_read_binary(file)
            waiting += binary.needs if binary else ()
    return found


def _link(draft: Draft, files: Iterable[str], folder: str) -> None:
    for file in files:
        place = os.path.join(draft.inside(folder), os.path.basename(file))
        if os.path.exists(place):
            continue
        draft.make_room(place)
        if os.name == "nt":
            trees.share(file, place)
        else:  # relative within the target, so that it holds in the clone and after the swap
            is_own = is_inside(file, draft.inside(draft.target.root))
            os.symlink(
                os.path.relpath(file, os.path.dirname(place)) if is_own else draft.outside(file), place
            )


def _launcher(settings: Sequence[SetVariable | Prepend], target: Target, facts: Facts) -> Launcher:
    program, is_python = _program(target, facts)
    windows = os.name == "nt"
    # A script such as ComfyUI's main.py is started by the program's own Python, from its own folder.
    python = target.python.python if target.python and program.lower().endswith(".py") else None
    text = (_batch_file if windows else _shell_script)(settings, program, python)
    stem = program if is_python and not windows else re.sub(r"(?i)\.(exe|bat|cmd|sh)$", "", program)
    paths = (f"{stem}-gpu{f'-{n}' if n > 1 else ''}.{'bat' if windows else 'sh'}" for n in count(1))
    for path in paths:
        if not os.path.lexists(path):
            break
        if text_or_empty(path).split() == text.split():
            raise Blocked(
                _("A launcher with this fix is there already. Start your program with {path}.", path=path)
            )
    return Launcher(path, text, tuple(settings))


def _shell_script(settings: Sequence[SetVariable | Prepend], program: str, python: str | None) -> str:
    speller = Speller(System("linux"))
    lines = [
        speller.prepend(each.variable, each.folders)
        if isinstance(each, Prepend)
        else speller.set_variable(each.variable, each.value)
        for each in settings
    ]
    here, file = '"$(dirname -- "$0")"', quote(os.path.basename(program), "bash")
    if python:
        start = f'cd {here} && exec {quote(python, "bash")} {file} "$@"'
    else:
        start = f'exec {"" if os.access(program, os.X_OK) else "bash "}{here}/{file} "$@"'
    return "\n".join(["#!/bin/sh", f"# {_REMARK}", *lines, start, ""])


def _batch_file(settings: Sequence[SetVariable | Prepend], program: str, python: str | None) -> str:
    path, speller = PureWindowsPath(program), Speller(System("windows", shell="cmd"))

    def literal(text: str) -> str:
        """A batch file is read in the OEM code page, so cmd is left to spell the folders above it."""
        text = re.sub(r"[\r\n]", " ", text).replace("%", "%%")
        for steps, folder in enumerate(str(each).rstrip("\\").replace("%", "%%") for each in path.parents):
            if not folder.isascii():
                text = text.replace(f"{folder}\\", "%~dp0" + "..\\" * steps)
        return text

    lines = []
    for each in settings:
        if isinstance(each, Prepend):
            lines.append(speller.prepend(each.variable, [literal(folder) for folder in each.folders]))
        elif '"' in (each.value or ""):  # it must stand outside quotes, escaped as at a prompt
            lines.append(speller.set_variable(each.variable, each.value).replace("^%", "%%"))
        else:
            lines.append(f'set "{each.variable}={literal(each.value or "")}"')
    # On one line, since %~dp0 can change with the current folder.
    runner = f'cd /d "%~dp0" & "{literal(python)}" ' if python else _RUNNERS.get(path.suffix.lower(), "")
    lines.append(f'{runner}"%~dp0{literal(path.name)}" %*')
    code_page = [] if "".join(lines).isascii() else ["chcp 65001 >nul"]
    return "\r\n".join(["@echo off", f"rem {_REMARK}", "setlocal", *code_page, *lines, ""])


def _program(target: Target, facts: Facts) -> tuple[str, bool]:
    if (
        facts.program
        and facts.program.launcher
        and os.access(os.path.dirname(facts.program.launcher), os.W_OK)
    ):
        return facts.program.launcher, False
    if target.python is not None:
        return target.python.python, True
    assert facts.app is not None
    programs = [each.path for each in facts.app.binaries if each.is_program]
    if not programs:
        raise Blocked(_("There is no program in {path} for a launcher to start.", path=target.root))
    return os.path.realpath(programs[0]), False


def write_launcher(draft: Draft, launcher: Launcher) -> None:
    if is_inside(launcher.path, draft.target.root):
        path = draft.inside(launcher.path)
        draft.make_room(path)
    else:
        path = draft.parts[launcher.path] = os.path.join(draft.folder, "launcher")
    with open(path, "x", encoding="utf-8", errors="surrogateescape", newline="") as file:
        file.write(launcher.text)
    os.chmod(path, 0o755)
