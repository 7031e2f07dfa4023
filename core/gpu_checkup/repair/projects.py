"""The files of a uv or Poetry project, which must agree with the repair or the next sync would undo it."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from packaging.requirements import Requirement

from gpu_checkup.advice.declaring import index_name
from gpu_checkup.backports import parse_toml
from gpu_checkup.collect.files import names_in, text_or_empty
from gpu_checkup.compat.requirements import normalised, parse_requirement, requirement_name
from gpu_checkup.installer.process import run_installer
from gpu_checkup.installer.sources import mirrored, uv_variables
from gpu_checkup.installer.uv import Uv, UvError
from gpu_checkup.repair import trees
from gpu_checkup.repair.draft import Draft
from gpu_checkup.repair.resolve import Solution
from gpu_checkup.repair.results import Blocked, Refusal
from gpu_checkup.repair.target import Target
from gpu_checkup.repair.wishes import Wish
from gpu_checkup.words import _

_LONGEST_FILE = 64 * 2**20
_POETRY_CONDITIONS = ("optional", "markers", "python", "platform", "allow-prereleases")
_CHOOSES_A_BUILD = re.compile(r"(?:and-)?(?:[cgtx]pu|rocm|cuda|cu\d)")  # an extra, as in jax[cuda12]


def with_project_sources(uv: Uv, target: Target, variables: Mapping[str, str]) -> Uv:
    """Neither tool reads pip's settings, and its mirror must not get into a lock file."""
    if not target.project_files:
        return uv
    sources = _table(_read(target.project_files[0]), "tool", "poetry").get("source", [])
    urls = {each.get("priority", "primary"): each["url"] for each in reversed(sources) if "url" in each}
    pip = {"index-url": urls.get("primary", ""), "extra-index-url": urls.get("supplemental", "")}
    ours = {
        name: value
        for name, value in uv.variables.items()
        if not name.startswith(("UV_INDEX", "UV_FIND", "UV_DEFAULT"))
    }
    project = os.path.dirname(target.project_files[0])
    return replace(uv, variables={**ours, **uv_variables(variables, pip)}, no_index=False, project=project)


def declared_requirements(target: Target) -> list[str]:
    """What the project itself asks for, without extras, as limits for the resolver."""
    if not target.project_files:
        return []
    lists = _lists(_read(target.project_files[0]), with_extras=False)  # which may contradict one another
    found = (parse_requirement(line) for lines in lists for line in lines if isinstance(line, str))
    return [
        f"{each.name}{each.specifier}{f'; {each.marker}' if each.marker else ''}"
        for each in found
        if each and each.specifier
    ]


def refuse_if_chosen_by_extra(target: Target, solution: Solution) -> None:
    """A project that offers several builds would be left with one, for everyone who uses it."""
    path = target.project_files[0]
    document, new = _read(path), {pin.name for pin in solution.add}
    tables = (_table(document, "tool", "uv", "sources"), *_poetry_tables(document))
    has_choice = any(
        {"extra", "group"} & set(each) or "extra" in each.get("markers", "")
        for table in tables
        for name, entry in table.items()
        if normalised(name) in new and isinstance(entry, list)
        for each in entry
    )
    offered = (
        _table(document, "project", "optional-dependencies"),
        _table(document, "tool", "poetry", "extras"),
    )
    extras = [set(map(requirement_name, lines)) for table in offered for lines in table.values()]
    has_rivals = any(each & set(solution.remove) for each in extras) and any(
        each & new and each.isdisjoint(solution.remove) for each in extras
    )
    if has_choice or has_rivals:
        raise Blocked(
            _("{path} chooses the build by an extra or a group. Sync with the one for this GPU.", path=path)
        )


def poetry_program(variables: Mapping[str, str]) -> str:
    found = shutil.which("poetry", path=variables.get("PATH", ""))
    if found is None:
        raise Blocked(_("Poetry governs this environment, and is not on PATH to update its lock file."))
    return found


def update_project(
    draft: Draft, wish: Wish, solution: Solution, uv: Uv, variables: Mapping[str, str]
) -> None:
    """In a stand-in for the project's folder, whose other entries are links to the real ones."""
    files, python = draft.target.project_files, draft.target.python
    assert python is not None and python.project is not None
    folder = os.path.join(draft.folder, "project")
    os.mkdir(folder)
    for name in names_in(python.project):
        source, copy = os.path.join(python.project, name), os.path.join(folder, name)
        if source in files:
            shutil.copy(source, copy)
            draft.parts[source] = copy
        elif source != draft.target.root and (os.name != "nt" or os.path.isdir(source)):
            trees.link_to(source, copy, os.path.isdir(source))
        elif os.path.isfile(source):
            trees.share(source, copy)
    new = {pin.name: pin.version for pin in solution.add}
    # A requirement that the environment met already, and that the project does not declare, stays out of it.
    wanted = {requirement_name(each): each for each in wish.requirements if requirement_name(each) in new}
    wanted |= {
        name: f"{name}=={version}" for name, version in new.items() if "+" in version and name not in wanted
    }
    index = mirrored(solution.index_url, variables) if solution.index_url else None
    tagged = [name for name in wanted if "+" in new[name]] if index else []
    if tagged and urlsplit(index or "").password:
        raise Blocked(
            _("Your mirror's address holds a password, which must not go into {path}.", path=files[0])
        )
    path = os.path.join(folder, "pyproject.toml")
    # The user may not have the extra or the group that names a package which is new here.
    fresh = wanted.keys() - python.packages.keys()
    try:
        if python.installer == "poetry":
            _update_poetry(path, wanted, fresh, solution, tagged, index, uv, variables)
        else:
            with _editing(path) as document:
                _edit_for_uv(document, wanted, fresh, solution, tagged, index)
            moves = [
                word for name, version in new.items() for word in ("--upgrade-package", f"{name}=={version}")
            ]
            replace(uv, project=folder).run("lock", "--python", python.python, *moves)
    except UvError as error:
        raise Blocked(_("The project's lock file could not be updated: {why}", why=error)) from None


@contextmanager
def _editing(path: str) -> Iterator[Any]:
    import tomlkit

    with open(path, encoding="utf-8", newline="") as file:
        document = tomlkit.parse(file.read())
    yield document
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.write(tomlkit.dumps(document))


def _edit_lines(lines: list[Any], wanted: Mapping[str, str], remove: Collection[str]) -> set[str]:
    """Each stays where it is, with its extras and its marker. Gives the names of those that it rewrote."""
    found = set()
    for position, line in reversed(list(enumerate(lines))):
        old = parse_requirement(line) if isinstance(line, str) else None
        name = normalised(old.name) if old else ""
        if old and name in wanted:
            new = _with_extras(wanted[name], old.extras)
            lines[position] = f"{new}; {old.marker}" if old.marker else str(new)
            found.add(name)
        elif name in remove:
            del lines[position]
    return found


def _with_extras(line: str, earlier: Collection[str]) -> Requirement:
    new = Requirement(line)
    new.extras = {
        *new.extras,
        *(each for each in earlier if not (new.extras and _CHOOSES_A_BUILD.match(each))),
    }
    return new


def _edit_for_uv(
    document: Any,
    wanted: dict[str, str],
    fresh: set[str],
    solution: Solution,
    tagged: list[str],
    index: str | None,
) -> None:
    import tomlkit

    main = document.setdefault("project", {}).setdefault("dependencies", [])
    declared = set()
    for lines in _lists(document):
        declared |= _edit_lines(lines, wanted, solution.remove) - (set() if lines is main else fresh)
    main.extend(line for name, line in wanted.items() if name not in declared)
    for name in set(_table(document, "tool", "uv", "sources")) & {*wanted, *solution.remove}:
        del document["tool"]["uv"]["sources"][name]  # it would bind the package to the old build's index
    if tagged or solution.keep_names:
        settings = document.setdefault("tool", tomlkit.table(True)).setdefault("uv", tomlkit.table())
        for name in solution.keep_names:
            settings.setdefault("override-dependencies", []).append(f"{name}; os_name == 'none'")
    if index and tagged:
        indexes = settings.setdefault("index", tomlkit.aot())
        label = next((each["name"] for each in indexes if each.get("url") == index and "name" in each), None)
        if label is None:
            indexes.append(
                {"name": (label := index_name(solution.index_url or "")), "url": index, "explicit": True}
            )
        for name in tagged:
            settings.setdefault("sources", {})[name] = tomlkit.inline_table().add("index", label)


def _update_poetry(
    path: str,
    wanted: dict[str, str],
    fresh: set[str],
    solution: Solution,
    tagged: list[str],
    index: str | None,
    uv: Uv,
    variables: Mapping[str, str],
) -> None:
    def poetry(*words: str) -> None:
        command = [poetry_program(variables), "--no-interaction", *words]
        settings = {**variables, "POETRY_VIRTUALENVS_CREATE": "false"}
        done = run_installer(command, settings, os.path.dirname(path), uv.stop)
        if done.returncode:
            raise UvError(done.stderr or done.stdout)

    sources = {}
    if index and tagged:
        sources = dict.fromkeys(tagged, index_name(index))
        poetry("source", "add", "--priority", "explicit", index_name(index), index)
    with _editing(path) as document:
        gone = _declared_names(document) & set(solution.remove)
        _edit_for_poetry(document, wanted, fresh, gone, sources)
    if wanted or gone:  # with no name, it would update everything
        poetry("update", "--lock", *wanted, *gone)


def _edit_for_poetry(
    document: Any, wanted: dict[str, str], fresh: set[str], gone: set[str], sources: Mapping[str, str]
) -> None:
    """`poetry add` would drop a package's extras and marker, and take it out of its group or extra."""
    import tomlkit

    def own_table(group: str) -> Any:
        table = document
        for key in ("tool", "poetry") if group == "main" else ("tool", "poetry", "group", group):
            table = table.setdefault(key, tomlkit.table(True))
        return table.setdefault("dependencies", tomlkit.table())

    def entry(name: str, old: Any) -> Any:
        if isinstance(old, list):  # one for each system
            return [entry(name, each) for each in old]
        kept = old if isinstance(old, dict) else {}
        new, table = _with_extras(wanted[name], kept.get("extras", ())), tomlkit.inline_table()
        table["version"] = str(new.specifier) or "*"
        table.update({key: kept[key] for key in _POETRY_CONDITIONS if key in kept})
        table.update({"extras": sorted(new.extras)} if new.extras else {})
        table.update({"source": sources[name]} if name in sources else {})
        return table

    declared = set()
    for table in _poetry_tables(document):
        for key in list(table):
            if (name := normalised(key)) in wanted:
                table[key] = entry(name, table[key])
                declared.add(name)
            elif name in gone:
                del table[key]
    for names in _table(document, "tool", "poetry", "extras").values():
        _edit_lines(names, {}, gone)
    main = _table(document, "project").get("dependencies")
    groups = {id(lines): group for group, lines in _table(document, "dependency-groups").items()}
    listed = [(lines, _edit_lines(lines, wanted, gone)) for lines in _lists(document)]
    for name, line in wanted.items():
        places = [lines for lines, names in listed if name in names]
        if name in fresh or not (places or name in declared):
            if main is None:
                own_table("main")[name] = entry(name, None)
            elif not any(lines is main for lines in places):
                main.append(line)
                places.append(main)
        for lines in places if name in sources else ():  # a standard list has no room for a source
            table = own_table(groups.get(id(lines), "main"))
            if name not in map(normalised, table):
                table[name] = tomlkit.inline_table().add("source", sources[name])


def _read(path: str) -> dict[str, Any]:
    try:
        return parse_toml(text_or_empty(path, _LONGEST_FILE))
    except ValueError as error:
        raise Refusal(_("{path} cannot be read: {why}", path=path, why=error)) from None


def _table(document: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    for key in keys:
        document = document.get(key, {})
    return document


def _lists(document: Mapping[str, Any], with_extras: bool = True) -> Iterator[list[Any]]:
    yield _table(document, "project").get("dependencies", [])
    yield from _table(document, "dependency-groups").values()
    yield _table(document, "tool", "uv").get("dev-dependencies", [])
    if with_extras:
        yield from _table(document, "project", "optional-dependencies").values()


def _poetry_tables(document: Mapping[str, Any]) -> Iterator[Any]:
    own = _table(document, "tool", "poetry")
    yield from (own.get(key, {}) for key in ("dependencies", "dev-dependencies"))
    yield from (group.get("dependencies", {}) for group in own.get("group", {}).values())


def _declared_names(document: Mapping[str, Any]) -> set[str]:
    lines = (line for lines in (*_lists(document), *_poetry_tables(document)) for line in lines)
    return {requirement_name(line) for line in lines if isinstance(line, str)}
