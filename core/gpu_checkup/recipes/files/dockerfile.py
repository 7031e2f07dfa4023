"""A Dockerfile: its stages, and the files that each of them is given."""

import fnmatch
import os
import posixpath
import re
from dataclasses import dataclass, field, replace

import msgspec

from gpu_checkup.model.location import Location
from gpu_checkup.recipes.files.commands import Shell
from gpu_checkup.recipes.files.docker_syntax import Instruction, commands_of, instructions_of
from gpu_checkup.recipes.files.images import start_from
from gpu_checkup.recipes.files.requirements import Word
from gpu_checkup.recipes.files.text import malformed, text_of
from gpu_checkup.recipes.recipe import Choices, Recipe
from gpu_checkup.words import _

_FARTHEST_CONTEXT = 3  # folders above the Dockerfile


@dataclass
class _Stage:
    recipe: Recipe
    variables: dict[str, str] = field(default_factory=dict)
    folder: str = "/"
    copies: list[tuple[str, str]] = field(default_factory=list)  # from the context, to the image


def read_dockerfile(path: str, choices: Choices) -> Recipe:
    """Its last stage, which is what `docker build` makes."""
    build = _Build(path, choices)
    for instruction in instructions_of(path, text_of(path)):
        build.follow(instruction)
    if build.stage is None:
        raise malformed(Location(path, 1), _("this Dockerfile has no FROM line."))
    recipe = build.stage.recipe
    if recipe.image and "-packages" in build.stage.variables.get("LD_LIBRARY_PATH", ""):
        recipe.image = msgspec.structs.replace(recipe.image, has_wheels_on_path=True)
    return recipe


class _Build:
    def __init__(self, path: str, choices: Choices) -> None:
        self.stage: _Stage | None = None
        self._given, self._global = choices.build_arguments, dict[str, str]()
        self._stages: dict[str, _Stage] = {}
        self._count = 0
        folder = os.path.dirname(path)
        self._contexts = [os.path.join(folder, *[".."] * up) for up in range(_FARTHEST_CONTEXT + 1)]

    def follow(self, instruction: Instruction) -> None:
        name, stage = instruction.name, self.stage
        if name == "RUN" and stage:
            return self._run(instruction, stage)
        if name not in ("ARG", "FROM") and stage is None:
            raise malformed(instruction.location, _("{name} comes before any FROM line.", name=name))
        if name not in ("ARG", "FROM", "ENV", "WORKDIR", "COPY", "ADD"):
            return None
        variables = stage.variables if stage and name != "FROM" else self._global
        words = [word.text for command in commands_of(instruction, variables) for word in command]
        plain = [each for each in words if not each.startswith("--")]
        if not plain:
            raise malformed(instruction.location, _("{name} needs a value.", name=name))
        if name == "FROM":
            self._start(plain, instruction.location)
        elif name in ("ARG", "ENV"):
            variables.update(self._assignments(name, words))
        elif name == "WORKDIR" and stage:
            stage.folder = posixpath.join(stage.folder, plain[0])
        elif stage:
            self._copy(stage, words, plain)
        return None

    def _assignments(self, instruction: str, words: list[str]) -> dict[str, str]:
        if instruction == "ENV" and "=" not in words[0]:
            return {words[0]: " ".join(words[1:])}
        values = {}
        for name, equals, value in (each.partition("=") for each in words):
            is_argument = instruction == "ARG"
            if is_argument and name in self._given:
                values[name] = self._given[name]
            elif equals or name in self._global:
                values[name] = value if equals else self._global[name]
        return values

    def _start(self, words: list[str], location: Location) -> None:
        if parent := self._stages.get(words[0].lower()):
            recipe = replace(parent.recipe, steps=[*parent.recipe.steps], unread=[*parent.recipe.unread])
            self.stage = _Stage(recipe, {**parent.variables}, parent.folder, [*parent.copies])
        else:
            self.stage = _Stage(start_from(words[0], location))
        self._stages[str(self._count)] = self.stage
        self._count += 1
        if len(words) == 3:
            self._stages[words[2].lower()] = self.stage

    def _copy(self, stage: _Stage, words: list[str], paths: list[str]) -> None:
        origin = next((each.partition("=")[2].lower() for each in words if each.startswith("--from=")), None)
        if origin is None:
            target = posixpath.join(stage.folder, paths[-1])
            stage.copies += [(source, target) for source in paths[:-1]]
        elif (other := self._stages.get(origin)) and other is not stage:
            # Whatever is copied, it is most likely the environment or the wheels that were made there.
            recipe, own = stage.recipe, {id(step) for step in stage.recipe.steps}
            steps = [step for step in other.recipe.steps if id(step) not in own]
            recipe.steps += steps
            recipe.python = recipe.python or (other.recipe.python if steps else None)
            stage.copies += other.copies

    def _run(self, instruction: Instruction, stage: _Stage) -> None:
        mounts = []
        for options in re.findall(r"--mount=(\S+)", instruction.text):
            mount = dict(each.partition("=")[::2] for each in options.split(","))
            if mount.get("type", "bind") == "bind" and "from" not in mount:
                target = posixpath.join(stage.folder, mount.get("target") or mount.get("dst", ""))
                mounts.append((mount.get("source") or mount.get("src", "."), target))
        shell = Shell(
            stage.recipe,
            {**stage.variables},
            stage.folder,
            lambda path: self._find(path, [*stage.copies, *mounts]),
        )
        for command in commands_of(instruction, shell.variables):
            shell.follow([each for at, each in enumerate(command) if not _is_docker_flag(command[: at + 1])])

    def _find(self, path: str, copies: list[tuple[str, str]]) -> str | None:
        """The file of the build's context that has this path in the image."""
        guesses = [guess for source, target in reversed(copies) for guess in _origins(path, source, target)]
        for context in self._contexts:
            for guess in guesses:
                if os.path.exists(found := os.path.normpath(os.path.join(context, guess.lstrip("/")))):
                    return found
        return None


def _is_docker_flag(words: list[Word]) -> bool:
    return all(each.text.startswith("--") for each in words)


def _origins(path: str, source: str, target: str) -> list[str]:
    """Where the file would lie in the context, had this COPY brought it."""
    inside = posixpath.relpath(posixpath.normpath(path), posixpath.normpath(target))
    if inside.startswith(".."):
        return []
    folder, name = posixpath.split(source)
    if inside == "." and name in ("pyproject.toml", "setup.py"):
        return [folder or "."] if not path.endswith(name) else [source]
    as_file = [posixpath.join(folder, inside)] if fnmatch.fnmatchcase(inside, name) else []
    is_folder_only = (
        inside == "." and "." in name.strip(".") and "." not in posixpath.basename(path).strip(".")
    )
    return as_file if is_folder_only else [*as_file, posixpath.normpath(posixpath.join(source, inside))]
