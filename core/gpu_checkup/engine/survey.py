"""A verdict for every Python environment, from its files. None of them is run."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec import Struct

from gpu_checkup.collect.discovery.labels import is_for_gpu, label_of
from gpu_checkup.collect.discovery.search import Search, find_interpreters
from gpu_checkup.collect.files import changed_at, matching, text_or_empty
from gpu_checkup.collect.python.environment import installed_frameworks, read_python
from gpu_checkup.compat.packages import is_gpu_related
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.diagnose.report import find_causes
from gpu_checkup.engine.files import Depth, facts_from_files
from gpu_checkup.engine.machine import machine_part, read_machine
from gpu_checkup.engine.waiting import result_of
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.target import EnvironmentKind, PythonEnvironment
from gpu_checkup.model.unknown import known
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.probes.launcher import Launcher

# Never "ready": only a check can say that.
FilesVerdict = Literal["broken", "warnings", "no-fault-found", "no-framework"]

# Following one torch's libraries takes about 0.2 s. A count, unlike a deadline, repeats its verdicts.
FOLLOWED_IN_FULL = 3
_WORST_FIRST: tuple[FilesVerdict, ...] = ("broken", "warnings", "no-fault-found", "no-framework")


class Entry(Struct, frozen=True, kw_only=True):
    python: str
    kind: EnvironmentKind
    label: str
    version: str | None
    source: str  # "active", "remembered", or how it was found
    frameworks: tuple[str, ...]
    verdict: FilesVerdict
    judged_from: Depth
    findings: tuple[Finding, ...]
    packages: dict[str, str]


class Survey(Struct, frozen=True, kw_only=True):
    environments: tuple[Entry, ...]  # the active one, remembered ones, then the worst first
    machine_findings: tuple[Finding, ...]  # these hold for every environment
    search: Search
    tables_date: str


def survey(
    machine: Facts | None = None,
    variables: Mapping[str, str] | None = None,
    listener: Callable[[Entry], None] | None = None,
    extra_folders: Sequence[str] = (),
) -> Survey:
    """`machine` may be any check's facts. `listener` gets each entry when judged, and may raise to stop."""
    variables = user_variables() if variables is None else variables
    with ThreadPoolExecutor(1) as pool, Launcher() as launcher:  # it closes first, and ends a hung child
        asking = pool.submit(lambda: machine_part(machine) if machine else read_machine(variables, launcher))
        discovery = find_interpreters(variables, extra_folders)
        found = [(read_python(each.python, variables), each.source) for each in discovery.interpreters]
        judge = _Judge(result_of(asking), variables)
    found.sort(key=lambda each: (_precedence(each[1]), not is_for_gpu(each[0]), -_changed_at(each[0])))
    entries = []
    for python, source in found:
        entries.append(judge.entry(python, source))
        if listener:
            listener(entries[-1])
    entries.sort(key=lambda entry: (_precedence(entry.source), _WORST_FIRST.index(entry.verdict)))
    return Survey(
        environments=tuple(entries),
        machine_findings=judge.machine_findings,
        search=discovery.search,
        tables_date=tables_date(),
    )


class _Judge:
    def __init__(self, machine: Facts, variables: Mapping[str, str]) -> None:
        self.machine_findings = tuple(cause.finding for cause in find_causes(machine))
        self._machine = machine
        self._variables = variables
        self._left_to_follow = FOLLOWED_IN_FULL

    def entry(self, python: PythonEnvironment, source: str) -> Entry:
        frameworks = tuple(framework.name for framework in installed_frameworks(python))
        can_follow = source == "active" or not _activation_changes_loading(python)
        depth: Depth = "build"
        if frameworks and can_follow and self._left_to_follow and not python.missing_base:
            self._left_to_follow -= 1
            depth = "libraries"
        findings: tuple[Finding, ...] = ()
        if frameworks or python.missing_base or any(map(is_gpu_related, python.packages)):
            findings = self._findings(facts_from_files(self._machine, python, None, self._variables, depth))
        return Entry(
            python=python.python,
            kind=python.kind,
            label=label_of(python),
            version=known(python.version),
            source=source,
            frameworks=frameworks,
            verdict=_verdict(findings, bool(frameworks)),
            judged_from=depth,
            findings=findings,
            packages={name: package.version for name, package in python.packages.items()},
        )

    def _findings(self, facts: Facts) -> tuple[Finding, ...]:
        left_out = {(finding.id, finding.subjects) for finding in self.machine_findings}
        return tuple(
            cause.finding
            for cause in find_causes(facts)
            if cause.consumer or (cause.finding.id, cause.finding.subjects) not in left_out
        )


def _verdict(findings: Sequence[Finding], has_framework: bool) -> FilesVerdict:
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return "broken"
    if "warning" in severities:
        return "warnings"
    return "no-fault-found" if has_framework else "no-framework"


def _activation_changes_loading(python: PythonEnvironment) -> bool:
    """Then this shell's variables say nothing of the libraries that it gets when it is in use."""
    patterns = ("etc/conda/activate.d/*", "conda-meta/state", "bin/activate", "bin/postactivate")
    scripts = matching(python.prefix, *patterns)
    return any(re.search("LD_LIBRARY_PATH|LD_PRELOAD", text_or_empty(path)) for path in scripts) or (
        python.kind == "conda" and python.python.lower().endswith(".exe")  # it adds Library\bin to PATH
    )


def _precedence(source: str) -> int:
    return {"active": 0, "remembered": 1}.get(source, 2)


def _changed_at(python: PythonEnvironment) -> float:
    """Installing or removing a package changes its site folder."""
    return changed_at(python.site_folders[0]) if python.site_folders else 0
