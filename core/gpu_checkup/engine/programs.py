"""Checking a program by its name, folder or launcher."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from gpu_checkup.collect.discovery.search import active_from_files
from gpu_checkup.collect.files import absolute_path, folders_from, real_path
from gpu_checkup.collect.programs.description import Describer
from gpu_checkup.collect.programs.logs import latest_log
from gpu_checkup.collect.python.environment import installed_frameworks, read_python
from gpu_checkup.collect.python.layout import missing_base, resolve_interpreter
from gpu_checkup.compat.applications import applications, names_of, plain_name
from gpu_checkup.compat.packages import PackageRecord
from gpu_checkup.compat.packs import read_pack
from gpu_checkup.engine.files import facts_from_files
from gpu_checkup.engine.machine import read_machine
from gpu_checkup.engine.options import Options
from gpu_checkup.engine.packs import Packs
from gpu_checkup.errors import InputError
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.program import Program
from gpu_checkup.probes.environment import with_changes
from gpu_checkup.probes.launcher import Launcher
from gpu_checkup.words import _


def aimed(options: Options, variables: Mapping[str, str]) -> Options:
    """Options whose `python` and `app` are the parts of the program that `app` stood for."""
    if options.app is None or options.program:
        return options
    packs = [read_pack(path) for path in options.packs]
    path = absolute_path(os.path.expanduser(options.app))
    if not options.app or os.path.lexists(path):
        program = Describer(variables, packs).at(path) if options.app else None
    else:
        program = _called(options.app, variables, packs)
    if program is None:
        return options
    if options.python is not None:
        program = replace(program, python=resolve_interpreter(options.python, variables))
    return options_for(program, options, variables)


def options_for(program: Program, options: Options, variables: Mapping[str, str]) -> Options:
    if not program.python and not program.binary:
        active = active_from_files(variables)
        installed = (
            {each.name for each in installed_frameworks(read_python(active, variables))} if active else set()
        )
        record = applications().get(program.name or "")
        if installed and installed.issuperset(record.program.frameworks if record else ()):
            program = replace(program, python=active)
    return replace(
        options, program=program, python=program.python, app=program.binary, use_active_python=False
    )


def variables_of(program: Program | None, variables: Mapping[str, str]) -> Mapping[str, str]:
    """As its launcher leaves them."""
    if program is None:
        return variables
    changed = with_changes(variables, program.sets)
    if program.library_folders:
        name = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
        changed[name] = os.pathsep.join(filter(None, [*program.library_folders, changed.get(name)]))
    return changed


def python_that_cannot_start(program: Program | None) -> str | None:
    """One that is for the other OS, or has lost its base. Its files can still be judged."""
    python = program.python if program else None
    is_foreign = python and python.lower().endswith(".exe") != (sys.platform == "win32")
    return python if python and (is_foreign or missing_base(python)) else None


def facts_without_starting(options: Options, variables: Mapping[str, str], launcher: Launcher) -> Facts:
    assert options.python
    python = read_python(options.python, variables)
    if not python.missing_base:
        python = replace(python, start_error=_("It is for another operating system."))
    return facts_from_files(read_machine(variables, launcher), python, None, variables, "build")


def _called(name: str, variables: Mapping[str, str], packs: Sequence[PackageRecord]) -> Program | None:
    """None for a path, of which the reader will say that it does not exist."""
    from gpu_checkup.collect.programs.search import find_programs

    if os.path.dirname(name):
        return None
    wanted = plain_name(name)
    records = [each for each in (*applications().values(), *packs) if wanted in names_of(each)]
    titles = {wanted, *(plain_name(record.title) for record in records)}
    programs, _discovery = find_programs(variables, packs=packs)
    named = [
        each
        for each in programs
        if titles & {plain_name(each.title), plain_name(os.path.basename(each.folder))}
    ]
    command = shutil.which(name, path=variables.get("PATH", ""))
    meant = [each for each in named if command and each.binary == real_path(command)] or named
    if len(meant) == 1:
        return meant[0]
    if meant:
        paths = "".join(f"\n  {each.path}" for each in meant)
        raise InputError(
            _(
                "There are several programs called {name}. Give the path of one:{paths}",
                name=name,
                paths=paths,
            )
        )
    if records:
        raise InputError(
            _("{title} was not found on this computer. Give its folder.", title=records[0].title)
        )
    raise InputError(
        _("{name} does not exist, and no program has that name. 'gpu-checkup apps' lists them.", name=name)
    )


def with_program(
    facts: Facts, options: Options, variables: Mapping[str, str], packs: Packs, text: str = ""
) -> Facts:
    """Adds the program that was checked and its packs, which read `text` or else its latest log."""
    program = options.program or next(
        filter(None, _programs_in(facts, Describer(variables, packs.records))), None
    )
    packs.add_from(_pack_folders(facts, program))
    packs.feed(text)
    if program:
        log = None if text or facts.command else latest_log(program, facts.python, variables)
        program = _with_log(program, *log, options, packs) if log else replace(program, log=None)
    return replace(facts, program=program or facts.program, packs=packs.facts())


def _programs_in(facts: Facts, describer: Describer) -> Iterator[Program | None]:
    if facts.command:
        for word in facts.command.words[:3]:
            path = absolute_path(shutil.which(word) or word)
            program = describer.at(path) if os.path.isfile(path) else None
            yield program if program and program.name else None
    if facts.python and not facts.app:
        yield describer.of_python(facts.python)


def _pack_folders(facts: Facts, program: Program | None) -> list[str]:
    if program:
        return [program.folder]
    return [facts.app.folder] if facts.app else folders_from(facts.python.prefix, 1) if facts.python else []


def _with_log(program: Program, name: str, data: bytes, options: Options, packs: Packs) -> Program:
    from gpu_checkup.engine.explain import for_this_computer
    from gpu_checkup.explain.decoding import Decoder

    text = Decoder().decode(data, final=True)
    for record in filter(None, [applications().get(program.name or ""), *packs.records]):
        if starts := record.program.log_starts:  # only its last run counts
            text = text[text.rfind("\n", 0, max(0, text.rfind(starts))) + 1 :]
    packs.feed(text)
    pasted, _options = for_this_computer(text, options)
    return replace(program, log=name, logged=pasted if pasted.symptoms else None)
