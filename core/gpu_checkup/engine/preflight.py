"""Will it work, before it is installed? Files are read and judged. Nothing is executed or built."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from msgspec import Struct
from msgspec.structs import replace

from gpu_checkup.advice.wheels import machine_of
from gpu_checkup.collect.python.environment import read_python
from gpu_checkup.collect.python.layout import active_interpreter, interpreter_in, resolve_interpreter
from gpu_checkup.compat.drivers import cuda_version_of_driver
from gpu_checkup.compat.gpu_names import capability_of_pci_id
from gpu_checkup.compat.requirements import normalised
from gpu_checkup.diagnose.plans.causes import subject_of
from gpu_checkup.diagnose.report import diagnose, find_causes
from gpu_checkup.engine.described import (
    THIS_OS,
    described_driver,
    described_gpus,
    described_python,
    described_system,
)
from gpu_checkup.errors import InputError
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Severity
from gpu_checkup.model.gpu import Driver, Gpu
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import Plan, PlannedPackage
from gpu_checkup.model.report import Report
from gpu_checkup.model.system import OsName
from gpu_checkup.model.unknown import NOT_RECORDED, known
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.recipes.files.kinds import read_recipes
from gpu_checkup.recipes.files.names import is_interpreter
from gpu_checkup.recipes.installing import Ask
from gpu_checkup.recipes.planning import work_out
from gpu_checkup.recipes.recipe import Choices, Recipe
from gpu_checkup.words import _


class PreflightOptions(Struct, frozen=True, kw_only=True):
    """As the user typed them. With a GPU or a driver, this computer's are not looked at."""

    gpus: tuple[str, ...] = ()
    driver: str | None = None
    os: OsName | None = None
    architecture: str | None = None
    python_version: str | None = None
    extras: tuple[str, ...] = ()
    build_arguments: Mapping[str, str] = {}
    online: bool = False


def preflight(paths: Sequence[str], options: PreflightOptions, computer: Facts | None = None) -> Report:
    """Judges requirement files, projects, lock files, Dockerfiles, wheels or an installed environment.

    `computer` is any check's facts, to be used in place of a new look at this computer.
    """
    names = list(dict.fromkeys(paths))
    environments = [each for each in names if _is_environment(each)]
    if environments[1:]:
        raise InputError(_("Name one installed environment at a time."))
    choices = Choices(options.extras, options.build_arguments)
    recipes = [each for name in names if name not in environments for each in read_recipes(name, choices)]
    _check_extras(options.extras, recipes)
    facts, local_python = _machine_facts(options, computer)
    version, free_threaded = described_python(options.python_version)
    machine = replace(machine_of(facts), python=version, free_threaded=free_threaded)
    with ExitStack() as resolver:
        ask = None
        if options.online and recipes:
            from gpu_checkup.engine.preflight_online import asking

            ask = resolver.enter_context(asking())
        plans = [_with_remedies(each, choices, facts, machine, local_python, ask) for each in recipes]
    for name in environments:
        facts, plan = _installed(name, facts)
        plans.append(plan)
    return diagnose(replace(facts, plans=tuple(plans)))


def _is_environment(path: str) -> bool:
    return is_interpreter(path) or (os.path.isdir(path) and interpreter_in(path) is not None)


def _check_extras(extras: Sequence[str], recipes: Sequence[Recipe]) -> None:
    """A mistyped one would leave its packages unjudged without a word."""
    offered = dict.fromkeys(normalised(name) for each in recipes for name in each.extras)
    for name in (each for each in extras if offered and normalised(each) not in offered):
        raise InputError(
            _("There is no extra {name}, only: {names}.", name=repr(name), names=", ".join(offered))
        )


def _machine_facts(options: PreflightOptions, computer: Facts | None) -> tuple[Facts, str | None]:
    """Also the version of this computer's Python, if it is this computer that is meant."""
    named, driver = described_gpus(options.gpus), described_driver(options.driver)
    system = described_system(options.os or THIS_OS, options.architecture, named)
    gpus = tuple(Gpu(name, capability, at) for at, (name, capability) in enumerate(named))
    if gpus or driver:
        cuda = cuda_version_of_driver(driver, system.os) if driver else None
        return Facts(system, driver=Driver(driver or NOT_RECORDED, cuda or NOT_RECORDED), gpus=gpus), None

    from gpu_checkup.engine.machine import machine_part, read_machine

    here = machine_part(computer) if computer else read_machine()
    # Without a driver, the PCI bus still tells which GPU it is.
    cards = [each for each in known(here.adapters) or () if each.is_nvidia]
    guessed = (Gpu(each.name, found) for each in cards if (found := capability_of_pci_id(each.device_id)))
    gpus = tuple(each for each in here.gpus if known(each.capability)) or tuple(guessed)
    is_here = options.os in (None, here.system.os) and options.architecture is None
    facts = Facts(here.system if is_here else system, here.collected_at, driver=here.driver, gpus=gpus)
    if computer or not is_here:
        return facts, known(computer.python.version) if computer and computer.python and is_here else None
    interpreter = active_interpreter(user_variables())
    return facts, known(read_python(interpreter, user_variables()).version) if interpreter else None


def _with_remedies(
    recipe: Recipe,
    choices: Choices,
    facts: Facts,
    machine: Machine,
    local_python: str | None,
    ask: Ask | None,
) -> Plan:
    def faults(plan: Plan) -> dict[tuple[str, str], Severity]:
        causes = find_causes(replace(facts, plans=(plan,)))
        return {subject_of(each.finding): each.finding.severity for each in reversed(causes)}

    plan, installation = work_out(recipe, machine, local_python, ask)
    before: dict[tuple[str, str], Severity] = {
        each: severity for each, severity in faults(plan).items() if severity != "info"
    }
    if not before:
        return plan

    from gpu_checkup.recipes.mending import Mender

    mender = Mender(recipe, choices, machine, local_python, facts.system, faults, ask)
    return replace(plan, remedies=mender.remedies(plan, installation, before))


def _installed(path: str, machine: Facts) -> tuple[Facts, Plan]:
    from gpu_checkup.collect.machine.system import read_system
    from gpu_checkup.compat.gpu_code import main_architectures
    from gpu_checkup.engine.files import facts_from_files

    variables = user_variables()
    python = read_python(resolve_interpreter(path, variables), variables)
    if machine.system.os != THIS_OS:
        raise InputError(_("{path} is installed on this computer, so it cannot go with --os.", path=path))
    facts = facts_from_files(replace(machine, system=read_system(variables)), python, None, variables)
    packages = tuple(
        PlannedPackage(
            name=each.name,
            version=each.version or "",
            location=Location(path),
            asked_as=each.name,
            cuda=python.torch.cuda
            if each.name == "torch" and python.torch
            else (each.cuda_major and str(each.cuda_major)) or None,
            architectures=tuple(main_architectures(each.gpu_code)) if each.gpu_code else (),
            cpu_only=each.cpu_only,
            basis="wheel",
        )
        for each in facts.consumers
        if each.kind == "package"
    )
    return facts, Plan(
        path=path, os=THIS_OS, python=known(python.version), is_installed=True, packages=packages
    )
