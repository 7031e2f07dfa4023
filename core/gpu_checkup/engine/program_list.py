"""A verdict for every GPU program on this computer, from its files and its log. None of them is run."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

from msgspec import Struct

from gpu_checkup.collect.discovery.search import Search
from gpu_checkup.collect.programs.search import find_programs
from gpu_checkup.collect.python.environment import read_python
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.engine.files import facts_from_files
from gpu_checkup.engine.machine import machine_part, read_machine
from gpu_checkup.engine.options import Options
from gpu_checkup.engine.packs import Packs
from gpu_checkup.engine.programs import options_for, python_that_cannot_start, variables_of, with_program
from gpu_checkup.engine.waiting import result_of
from gpu_checkup.errors import InputError
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.program import Program
from gpu_checkup.model.report import Report
from gpu_checkup.probes.environment import user_variables, with_changes
from gpu_checkup.probes.launcher import Launcher
from gpu_checkup.words import _

# Never "ready": only a test can say that.
ProgramVerdict = Literal["broken", "warnings", "incomplete", "no-fault-found"]
_WORST_FIRST: tuple[ProgramVerdict, ...] = ("broken", "warnings", "incomplete", "no-fault-found")


class Listed(Struct, frozen=True, kw_only=True):
    name: str
    path: str  # what `check --app` takes
    verdict: ProgramVerdict
    summary: str
    findings: tuple[Finding, ...]
    program: Program


class ProgramList(Struct, frozen=True, kw_only=True):
    apps: tuple[Listed, ...]  # the worst first
    machine_findings: tuple[Finding, ...]  # these hold for every program
    search: Search


def list_programs(
    variables: Mapping[str, str] | None = None, extra_folders: Sequence[str] = (), packs: Sequence[str] = ()
) -> ProgramList:
    variables = user_variables() if variables is None else variables
    records = Packs(packs).records
    with ThreadPoolExecutor(1) as pool, Launcher() as launcher:  # it closes first, and ends a hung child
        asking = pool.submit(read_machine, variables, launcher)
        programs, discovery = find_programs(variables, extra_folders, records)
        machine = result_of(asking)
    listed = [judge_program(machine, each, variables, packs_of(each, packs))[0] for each in programs]
    listed.sort(key=lambda each: _WORST_FIRST.index(each.verdict))
    return ProgramList(
        apps=tuple(listed), machine_findings=_faults(diagnose(machine)), search=discovery.search
    )


def packs_of(program: Program, packs: Sequence[str]) -> list[str]:
    """Those of the given files that speak of this program."""
    titles = (record.title for record in Packs(packs).records)
    return [path for path, title in zip(packs, titles, strict=False) if title == program.title]


def judge_program(
    machine: Facts, program: Program, variables: Mapping[str, str], packs: Sequence[str] = ()
) -> tuple[Listed, Report | None]:
    """`machine` may be any check's facts. There is no report where its files cannot be read."""
    options = options_for(program, Options(packs=tuple(packs)), variables)
    try:
        machine = _as_seen_by(program, machine, variables)
        report = diagnose(program_facts(machine, options, variables, Packs(packs)))
    except InputError as error:
        return _listed(program, "incomplete", str(error), ()), None
    except Exception as error:  # one odd folder must not cost the others their verdicts
        fault = _("GPU Checkup could not read it: {error}", error=f"{type(error).__name__}: {error}")
        return _listed(program, "incomplete", fault, ()), None
    return listed_from(report), report


def _as_seen_by(program: Program, machine: Facts, variables: Mapping[str, str]) -> Facts:
    """A launcher can hide GPUs. Its other variables are left out, as they could load its code."""
    hiding = [change for change in program.sets if change.variable == "CUDA_VISIBLE_DEVICES"]
    changed = with_changes(variables, hiding)
    return machine if changed == dict(variables) else read_machine(changed)


def program_facts(machine: Facts, options: Options, variables: Mapping[str, str], packs: Packs) -> Facts:
    variables = variables_of(options.program, variables)
    python = read_python(options.python, variables) if options.python else None
    depth: Literal["build", "libraries"] = (
        "build" if python_that_cannot_start(options.program) else "libraries"
    )
    facts = machine_part(machine)
    if python or options.app:
        facts = facts_from_files(facts, python, options.app, variables, depth)
    return with_program(facts, options, variables, packs)


def listed_from(report: Report) -> Listed:
    program, faults = report.facts.program, _faults(report)
    assert program is not None
    if faults:
        return _listed(
            program,
            "broken" if faults[0].severity == "error" else "warnings",
            faults[0].title,
            report.findings,
        )
    if not program.python and not program.binary:
        return _listed(program, "incomplete", _("Its Python was not found"), report.findings)
    return _listed(program, "no-fault-found", _("No fault in its files"), report.findings)


def _listed(program: Program, verdict: ProgramVerdict, summary: str, findings: tuple[Finding, ...]) -> Listed:
    return Listed(
        name=program.title,
        path=program.path,
        verdict=verdict,
        summary=summary,
        findings=findings,
        program=program,
    )


def _faults(report: Report) -> tuple[Finding, ...]:
    return tuple(finding for finding in report.findings if finding.severity != "info")
