"""The programs on this computer, each with the best that is known of it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.program import Program
from gpu_checkup.model.report import Report
from gpu_checkup.probes.environment import user_variables
from gpu_checkup_gui.target import Target, plain_title, program_label
from gpu_checkup_gui.task import Task, Tell

if TYPE_CHECKING:
    from gpu_checkup.probes.launcher import Launcher


class Entry(NamedTuple):
    program: Program
    title: str
    report: Report | None = None  # None until it has been judged, or if it cannot be
    is_tested: bool = False  # otherwise the report is from its files
    problem: str = ""  # why its files cannot be read

    @property
    def target(self) -> Target:
        program = self.program
        if program.python and not (program.name or program.manager or program.launcher):
            return Target("python", program.python)
        return Target("app", program.launcher if program.launcher and not program.name else program.path)

    def is_same(self, other: Program) -> bool:
        own = self.program
        if own.python and other.python and not (own.name and other.name):
            return os.path.dirname(own.python) == os.path.dirname(other.python)
        return (own.path, own.title) == (other.path, other.title)


class _Found(NamedTuple):
    entries: list[Entry]
    pythons: dict[Target, str]
    is_partial: bool
    machine: Facts | None = None


class Programs(QObject):
    changed = Signal()

    def __init__(self, parent: QObject, task: Task) -> None:
        super().__init__(parent)
        self.entries: list[Entry] = []
        self.pythons: dict[Target, str] = {}  # every one that was found, with its label
        self.machine: Facts | None = None  # what the programs' files were judged against
        self.has_searched = self.is_partial = False
        self._folders: tuple[str, ...] = ()  # where the user has asked to search
        self._task = task
        self._launcher: Launcher | None = None

    @property
    def is_searching(self) -> bool:
        return self._task.is_running

    def choices(self) -> dict[Target, str]:
        """The programs by their names, then the Pythons that belong to none."""
        named = [entry for entry in self.entries if entry.target.kind == "app"]
        taken = {entry.program.python for entry in named}
        return {
            **{entry.target: program_label(entry.program) for entry in named},
            **{target: label for target, label in self.pythons.items() if target.path not in taken},
        }

    def program_for(self, target: Target, facts: Facts | None) -> Program | None:
        """The listed one that a check in progress is about."""
        python = facts.python.python if facts and facts.python else None
        for entry in self.entries:
            if entry.target == target or (python and entry.program.python == python):
                return entry.program
        return None

    def search(self, chosen: Sequence[str], packs: Sequence[str], folder: str = "") -> None:
        """`chosen` are the programs that were dropped earlier."""
        from gpu_checkup.probes.launcher import Launcher

        self.stop()
        self.has_searched = True
        folders = self._folders = tuple(filter(os.path.isdir, dict.fromkeys((folder, *self._folders))))
        launcher = self._launcher = Launcher()
        self._task.start(
            lambda tell: _find_and_judge(folders, chosen, packs, launcher, tell),
            self._take,
            lambda _: self.changed.emit(),
            progressed=lambda news: self._take(news[-1]),
        )
        self.changed.emit()

    def stop(self) -> None:
        self._task.cancel()
        if self._launcher:
            self._launcher.close()

    def forget_tests(self) -> None:
        self.entries = [Entry(entry.program, entry.title) for entry in self.entries]

    def learn(self, target: Target, report: Report, was_chosen: bool) -> None:
        """A test outranks the files. What the user chose gets a row, whatever it is."""
        program = program_of(report.facts)
        if program is None or (program.sets and target.kind != "app"):  # not as its launcher starts it
            return
        tested = _entry(program)._replace(report=report, is_tested=True)
        place = self._place_of(program)
        if place is not None:
            old = self.entries[place]  # the search knows it better than a check of its Python alone
            self.entries[place] = old._replace(report=report, is_tested=True) if old.program.name else tested
        elif was_chosen or any(each.state != "cpu-only" for each in report.software):
            self.entries.append(tested)
        self.changed.emit()

    def _place_of(self, program: Program) -> int | None:
        return next((place for place, old in enumerate(self.entries) if old.is_same(program)), None)

    def _take(self, found: _Found) -> None:
        """Rows keep their places, so that none moves under the pointer."""
        self.pythons, self.is_partial, self.machine = found.pythons, found.is_partial, found.machine
        self.entries = [
            old
            for old in self.entries
            if old.is_tested or any(old.is_same(new.program) for new in found.entries)
        ]
        for new in found.entries:
            place = self._place_of(new.program)
            if place is None:
                self.entries.append(new)
            elif (old := self.entries[place]).is_tested or not (new.report or new.problem):
                if new.program.name and (old.program, old.title) != (new.program, new.title):
                    self.entries[place] = old._replace(program=new.program, title=new.title)
            else:
                self.entries[place] = new
        self.changed.emit()


def program_of(facts: Facts) -> Program | None:
    """Also for a Python or a binary that no record knows."""
    from gpu_checkup.collect.discovery.labels import name_of

    if facts.program:
        return facts.program
    if facts.app:
        return _native(facts.app.path)
    python = facts.python
    return Program(title=name_of(python), folder=python.prefix, python=python.python) if python else None


def _native(path: str) -> Program:
    is_startable = os.path.isfile(path) and os.access(path, os.X_OK)
    is_library = ".so" in os.path.basename(path) or path.lower().endswith(".dll")
    launcher = path if is_startable and not is_library else None
    return Program(title=os.path.basename(path), folder=path, binary=path, launcher=launcher)


def _entry(program: Program) -> Entry:
    return Entry(program, plain_title(program))


def _find_and_judge(
    folders: Sequence[str], chosen: Sequence[str], packs: Sequence[str], launcher: "Launcher", tell: Tell
) -> _Found:
    from gpu_checkup.collect.programs.search import find_programs
    from gpu_checkup.engine.machine import read_machine
    from gpu_checkup.engine.packs import Packs
    from gpu_checkup.engine.program_list import judge_program, packs_of

    variables = user_variables()
    programs, discovery = find_programs(variables, folders, Packs(packs).records)
    entries = [*map(_entry, programs)]
    for program in _described(chosen, variables):
        if not any(old.is_same(program) for old in entries):
            entries.append(_entry(program))
    pythons = _labelled([each.python for each in discovery.interpreters], variables)
    found = _Found(entries[:], pythons, bool({"seconds", "folders"} & set(discovery.search.limits_hit)))
    tell(found)
    machine = read_machine(variables, launcher) if entries else None
    for place, entry in enumerate(entries):
        assert machine
        listed, report = judge_program(machine, entry.program, variables, packs_of(entry.program, packs))
        entries[place] = entry._replace(report=report, problem="" if report else listed.summary)
        tell(found := found._replace(entries=entries[:], machine=machine))
    return found


def _labelled(paths: Sequence[str], variables: Mapping[str, str]) -> dict[Target, str]:
    """Those with a framework first."""
    from gpu_checkup.collect.discovery.labels import label_of
    from gpu_checkup.collect.python.environment import installed_frameworks, read_python

    pythons = [read_python(path, variables) for path in paths]
    pythons.sort(key=lambda python: not installed_frameworks(python))
    return {Target("python", python.python): label_of(python) for python in pythons}


def _described(paths: Sequence[str], variables: Mapping[str, str]) -> Iterator[Program]:
    from gpu_checkup.collect.programs.description import Describer

    describer = Describer(variables)
    return (describer.at(path) or _native(path) for path in paths if os.path.exists(path))
