"""Which build of a package to install: the newest that suits every GPU, the driver and the platform."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.advice.options import (
    find_blockers,
    list_alternatives,
    list_families,
    list_options,
    working_builds,
)
from gpu_checkup.advice.ranking import (
    Question,
    companions_for,
    installed_release,
    ranked_candidates,
)
from gpu_checkup.advice.render import render
from gpu_checkup.compat.gpu_names import capabilities_in
from gpu_checkup.compat.packages import (
    PackageRecord,
    advisable,
    find_advisable,
)
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.errors import InputError
from gpu_checkup.model.advice import Advice, Machine
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.system import System
from gpu_checkup.model.target import Installer, PythonEnvironment
from gpu_checkup.model.unknown import known


def machine_of(facts: Facts) -> Machine:
    python = facts.python
    return Machine(
        capabilities=tuple(sorted(set(capabilities_in(facts)))),
        driver=known(facts.driver.version),
        os=facts.system.os,
        architecture=facts.system.architecture,
        glibc=known(facts.system.glibc),
        python=known(python.version) if python else None,
        free_threaded=python is not None and python.free_threaded,
        cuda=known(facts.driver.cuda_version),
    )


def advise(
    package: str,
    machine: Machine,
    system: System,
    environment: PythonEnvironment | None = None,
    *,
    installer: Installer | None = None,
) -> Advice:
    framework = find_advisable(package)
    if framework is None:
        raise InputError(f"No advice for {package!r}. Known packages: {', '.join(advisable())}.")
    question = Question(
        framework,
        replace(machine, capabilities=tuple(sorted(set(machine.capabilities)))),
        system,
        environment,
        installer,
        companions_for(package, framework, environment),
    )
    candidates = ranked_candidates(question)
    options = tuple(list_options(question, candidates))
    return Advice(
        package=framework.install_name,
        machine=machine,
        options=options,
        blockers=() if options else find_blockers(question, candidates),
        alternatives=tuple(
            render(each, system, environment) for each in list_alternatives(question, candidates)
        ),
        builds=list_families(question, candidates),
        tables_date=tables_date(),
    )


def package_fixes(
    package: str, facts: Facts, *, cuda_major: int | None = None, avoid_installed_build: bool = False
) -> tuple[Fix, ...]:
    """The fixes for a finding about a package, best first. Empty for a package that the tables lack."""
    framework = find_advisable(package)
    if framework is None:
        return ()
    question = replace(
        _about(framework, package, facts), cuda_major=cuda_major, avoid_installed_build=avoid_installed_build
    )
    candidates = ranked_candidates(question)
    alternatives = list(list_alternatives(question, candidates))
    if best := next(working_builds(question, candidates), None):
        return (best[1], *alternatives)
    blockers = find_blockers(question, candidates)
    if cuda_major or avoid_installed_build:  # "no build exists" would only be true of the narrowed choice
        blockers = tuple(each for each in blockers if each.id.startswith("driver-"))
    return (*(fix for each in blockers for fix in each.fixes), *alternatives)


def every_working_fix(package: str, facts: Facts) -> Iterator[Fix]:
    """A switch to each other build that suits the machine, best first."""
    if framework := find_advisable(package):
        question = replace(_about(framework, package, facts), avoid_installed_build=True)
        yield from (fix for _build, fix in working_builds(question, ranked_candidates(question)))


def _about(framework: PackageRecord, package: str, facts: Facts) -> Question:
    return Question(
        framework,
        machine_of(facts),
        facts.system,
        facts.python,
        companions=companions_for(package, framework, facts.python),
        keep_version=installed_release(framework, facts.python),
        repair=True,
    )
