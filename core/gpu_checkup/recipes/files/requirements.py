"""Requirements files, and the options that they share with `pip install`."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from gpu_checkup.compat.builds import index_url
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import Syntax
from gpu_checkup.recipes.files.text import beside, malformed, quoted, text_of
from gpu_checkup.recipes.files.wants import is_path, is_wheel, parse_want
from gpu_checkup.recipes.recipe import Source, Step, Unread
from gpu_checkup.words import _

_SHORT = {"r": "requirement", "c": "constraint", "i": "index-url", "f": "find-links", "e": "editable"}
_SHORT |= {"C": "config-settings", "t": "target", "p": "python", "U": "upgrade", "I": "ignore-installed"}
_SOURCES: dict[str, Literal["default", "extra", "links"]] = {
    "index-url": "default",
    "default-index": "default",
    "extra-index-url": "extra",
    "index": "extra",
    "find-links": "links",
}
_FILES: dict[str, Literal["install", "constraint", "override"]] = {
    "requirement": "install",
    "constraint": "constraint",
    "override": "override",
}
_WITH_VALUE = re.compile(
    r"(requirement|constraint|override)s?|(extra-|default-)?index(-url)?|find-links|editable|config-settings?"
    r"|target|prefix|root|src|python(-version|-platform)?|platform|implementation|abi|trusted-host|hash|proxy"
    r"|(default-)?timeout|(resume-)?retries|(client-)?cert|cache-dir|log|(no|only)-binary|use-(feature|deprecated)"
    r"|(upgrade|index)-strategy|progress-bar|root-user-action|(global|install)-option|exists-action|report"
    r"|torch-backend|link-mode|prerelease|resolution|exclude-newer|(no-)?(extra|group)|only-group|project"
    r"|directory|keyring-provider|allow-insecure-host|.*-package|package|with|without|only|extras"
)
_FILE_FLAGS = ("pre", "no-index", "prefer-binary", "require-hashes", "no-deps", "no-build-isolation")
_DEEPEST_INCLUDE = 20


class Word(NamedTuple):
    text: str
    location: Location


class Option(NamedTuple):
    name: str  # without its dashes; empty for a word that is no option
    value: str
    location: Location


def options_of(words: Sequence[Word]) -> Iterator[Option]:
    remaining = iter(words)
    for text, location in remaining:
        if text.startswith("--"):
            name, _equals, value = text[2:].partition("=")
        elif match := re.fullmatch(r"-[qvy]*([A-Za-z])(.*)", text):
            name, value = _SHORT.get(match[1], match[1]), match[2]
        else:
            yield Option("", text, location)
            continue
        if not value and _WITH_VALUE.fullmatch(name):
            value, location = next(remaining, Word("", location))
        yield Option(name, value, location)


class PipReader:
    """Adds to one step what pip's arguments, and the files that they name, ask for."""

    def __init__(self, step: Step, add_project: Callable[[Step, str, tuple[str, ...]], bool]) -> None:
        self.step = step
        self._add_project = add_project
        self._read: set[tuple[str, str]] = set()

    def read_file(self, path: str, role: str = "requirement", depth: int = 0) -> None:
        if (key := (os.path.realpath(path), role)) in self._read:
            return
        self._read.add(key)
        for number, line in _logical_lines(text_of(path)):
            self.read_line(line, Location(path, number), role, depth)

    def read_line(self, line: str, location: Location, role: str = "requirement", depth: int = 0) -> None:
        def find(name: str) -> str | None:
            path = beside(location.path, name.replace("\\", "/"))
            return path if os.path.exists(path) else None

        if "${" in line:
            self.step.unread.append(Unread(location, _("It depends on a variable's value.")))
            return
        requirement, *rest = re.split(r"(?:^|\s+)(?=--?[A-Za-z])", line, maxsplit=1)
        options = list(options_of(_words("".join(rest), location)))
        for option in options:
            _check_in_file(option)
        if not requirement:
            for option in options:
                self.take(option, find, role=role, depth=depth)
            return
        # On a requirement's own line, pip drops every option but those of the build.
        ignored = next((each for each in options if each.name in _SOURCES), None)
        source = Source(ignored.value, _SOURCES[ignored.name], location) if ignored else None
        has_hashes = "--hash" in line
        self._add(Option("", requirement, location), find, "requirements", role, source, has_hashes)
        self.step.build_settings += "".join(f" {each.value}" for each in options if "config" in each.name)

    def take(
        self,
        option: Option,
        find: Callable[[str], str | None],
        syntax: Syntax = "requirements",
        role: str = "requirement",
        depth: int = 0,
    ) -> None:
        """`find` gives the file that a name in the option stands for."""
        step, name = self.step, option.name.removesuffix("s")
        if option.name in ("", "editable"):
            self._add(option, find, syntax, role)
        elif name in _FILES:
            if (path := find(option.value)) and os.path.isfile(path) and depth < _DEEPEST_INCLUDE:
                if path.endswith(".toml"):
                    self._add_project(step, os.path.dirname(path), ())
                else:
                    self.read_file(path, name if role == "requirement" else role, depth + 1)
            else:
                step.unread.append(
                    Unread(option.location, _("{name} is not here to read.", name=option.value))
                )
        elif option.name in _SOURCES:
            url = option.value if re.match(r"\w+://", option.value) else option.value.rpartition("=")[2]
            step.sources.append(Source(url, _SOURCES[option.name], option.location))
        else:
            self._set(option)

    def _set(self, option: Option) -> None:
        step = self.step
        step.no_dependencies |= option.name in ("no-deps", "no-dependencies")
        step.upgrade |= option.name == "upgrade"
        step.reinstall |= option.name in ("force-reinstall", "reinstall", "ignore-installed")
        step.isolated_builds &= not option.name.startswith("no-build-isolation")
        step.merges_indexes |= option.name == "index-strategy" and option.value == "unsafe-best-match"
        if option.name.startswith("config-setting"):
            step.build_settings += f" {option.value}"
        elif option.name == "torch-backend" and option.value != "auto":
            step.sources.insert(0, Source(index_url(option.value), "extra", option.location))
        elif option.name in ("no-index", "torch-backend", "pre"):
            reason = _("With --{option}, the choice depends on more than this file.", option=option.name)
            step.unread.append(Unread(option.location, reason))

    def _add(
        self,
        option: Option,
        find: Callable[[str], str | None],
        syntax: Syntax,
        role: str,
        ignored: Source | None = None,
        has_hashes: bool = False,
    ) -> None:
        text = option.value
        if (is_path(text) or (option.name == "editable" and "://" not in text)) and not is_wheel(text):
            name, _bracket, extras = text.partition("[")
            folder = find(name)
            chosen = tuple(re.findall(r"[\w.-]+", extras))
            if not (folder and self._add_project(self.step, folder, chosen)):
                reason = _("What {name} requires could not be read without building it.", name=name)
                self.step.unread.append(Unread(option.location, reason))
            return
        want = parse_want(text, option.location, syntax)
        self.step.wants.append(replace(want, role=_FILES[role], ignored=ignored, has_hashes=has_hashes))


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Continued lines joined, and comments cut, each with the number of its first line."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        is_continued = line.endswith("\\") and not line.lstrip().startswith("#")
        parts.append(line[:-1] if is_continued else line)
        if not is_continued:
            if whole := re.sub(r"(^|\s)#.*", "", "".join(parts)).strip():
                yield number - len(parts) + 1, whole
            parts = []


def _words(text: str, location: Location) -> list[Word]:
    if re.fullmatch(r"(--hash=\S+\s*)*", text):  # the bulk of a compiled file, and slow to split
        return []
    try:
        return [Word(each, location) for each in shlex.split(text.replace("\\", "/"))]
    except ValueError:
        raise malformed(location, _("a quotation mark is not closed.")) from None


def _check_in_file(option: Option) -> None:
    takes_value = _WITH_VALUE.fullmatch(option.name)
    if option.name and not takes_value and option.name not in _FILE_FLAGS:
        problem = _("{option} is not an option of a requirements file.", option=quoted(f"--{option.name}"))
        raise malformed(option.location, problem)
    if takes_value and not option.value:
        raise malformed(option.location, _("--{option} needs a value.", option=option.name))
