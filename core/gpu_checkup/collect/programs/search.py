"""Every GPU program on this computer, found from files alone."""

import os
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatch

from gpu_checkup.collect.discovery.known import managed_installs, usual_folders
from gpu_checkup.collect.discovery.labels import is_for_gpu
from gpu_checkup.collect.discovery.places import managed_environments
from gpu_checkup.collect.discovery.search import Discovery, command_folders, find_interpreters
from gpu_checkup.collect.files import names_in, real_path
from gpu_checkup.collect.programs.description import Describer
from gpu_checkup.collect.programs.packed import packed_names
from gpu_checkup.collect.python.environment import read_python
from gpu_checkup.collect.python.layout import prefix_of
from gpu_checkup.compat.applications import applications
from gpu_checkup.compat.packages import PackageRecord
from gpu_checkup.model.program import Program


def find_programs(
    variables: Mapping[str, str], extra_folders: Sequence[str] = (), packs: Sequence[PackageRecord] = ()
) -> tuple[list[Program], Discovery]:
    """Known programs first, then every other environment that has a GPU framework.

    With them comes every Python that the same walk came across.
    """
    describer = Describer(variables, packs)
    recogniser = describer.recogniser
    discovery = find_interpreters(variables, extra_folders, signs=recogniser.signs())
    layouts = (layout for record in applications().values() for layout in record.program.layouts)
    folders = [
        *(folder for layout in layouts for folder in usual_folders(layout, variables)),
        *discovery.marked,
        *(folder for folder, manager in managed_environments(variables) if manager == "conda"),
    ]
    matches = [
        *map(recogniser.of_folder, dict.fromkeys(folders)),
        *map(recogniser.of_binary, _commands(recogniser.commands(), variables)),
    ]
    found: dict[str, Program] = {}
    for program in (
        *map(describer.describe, filter(None, matches)),
        *map(describer.at, managed_installs(variables)),
    ):
        if program:
            found.setdefault(identity(program), program)
    taken = {real_path(prefix_of(program.python)) for program in found.values() if program.python}
    for interpreter in discovery.interpreters:
        python = read_python(interpreter.python, variables)
        if real_path(python.prefix) not in taken and is_for_gpu(python):
            program = describer.any_python(python)
            found.setdefault(identity(program), program)
    return sorted(found.values(), key=lambda each: (each.name is None, each.title.casefold())), discovery


def identity(program: Program) -> str:
    """Equal however one program was reached."""
    if program.binary:
        real = real_path(program.binary)
        # llama.cpp's tools lie side by side and are one program. Two downloads of KoboldCpp are two.
        is_one_file = bool(packed_names(real)) or os.path.isdir(real)
        return os.path.normcase(real if is_one_file else f"{os.path.dirname(real)}|{program.title}")
    environment = real_path(prefix_of(program.python)) if program.python else ""
    return os.path.normcase(f"{real_path(program.folder)}|{environment}")


def _commands(patterns: set[str], variables: Mapping[str, str]) -> Iterator[str]:
    starts = tuple({pattern.partition("*")[0] for pattern in patterns})
    for folder in command_folders(variables):
        for name in names_in(folder):
            if name.startswith(starts) and any(fnmatch(name, pattern) for pattern in patterns):
                yield real_path(os.path.join(folder, name))
