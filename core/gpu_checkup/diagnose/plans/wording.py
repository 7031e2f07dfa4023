"""A plan in words: where each build comes from, and the verdict."""

from collections.abc import Iterator, Sequence

from gpu_checkup.advice.fit import needed_driver
from gpu_checkup.compat.versions import numbers
from gpu_checkup.diagnose.chain import gpu_names
from gpu_checkup.diagnose.plans.builds import as_installed, build_of, holder_of
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.plan import Plan, PlannedPackage
from gpu_checkup.model.report import Verdict
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, counted, later, listed

_PASSED_OVER = {
    "not-read": later("{location} names {url} in a way that this installer ignores."),
    "replaced": later("{location} names {url}, but a later --index-url replaces it."),
    "outranked": later("{location} names {url}, but the installer takes the best match of all its indexes."),
    "installed": later("{location} names {url}, but the installer keeps the build that is there already."),
}
_BASES = {
    "wheel": later("read from its binaries"),
    "sibling": later("read from a release of the same series"),
    "stated": later("as its makers state"),
    "unknown": "",
}


def build_caption(package: PlannedPackage) -> str:
    if package.cpu_only:
        return _("no CUDA")
    if package.source_build:
        return _("compiled as it is installed")
    if not package.cuda or (package.name.startswith("triton") and package.is_dependency):
        return ""
    code = ", ".join(each for each in package.architectures if each[-1].isdigit()) or ", ".join(
        package.architectures
    )
    return f"CUDA {package.cuda}" + (f": {code}" if code else "")


def basis_caption(package: PlannedPackage) -> str:
    return _(_BASES[package.basis]) if _BASES[package.basis] and build_caption(package) else ""


def platform_caption(plan: Plan, facts: Facts) -> str:
    python = f"Python {plan.python}" if plan.python else None
    parts = (
        plan.image.name if plan.image else plan.os.capitalize(),
        facts.system.architecture,
        _("{python}, assumed", python=python) if plan.python_is_assumed else python,
    )
    return ", ".join(filter(None, parts))


def not_looked_up_caption(plan: Plan) -> str:
    if not plan.not_looked_up:
        text = later("What these require is unknown, as PyPI has no wheel of them: {names}.")
        return _(text, names=", ".join(plan.not_read)) if plan.not_read else ""
    return counted(
        "What {count} other package requires was not looked up; --online does that.",
        "What {count} other packages require was not looked up; --online does that.",
        len(plan.not_looked_up),
    )


def origin_lines(package: PlannedPackage, plan: Plan) -> Iterator[str]:
    build = f"{package.name} {package.version}".strip()
    if package.index and "+" not in package.version:
        build += f" ({package.index})"
    yield _(
        "{location} has {line}, which brings {build} on {os}."
        if package.is_dependency
        else "{location} has {line}, which gives {build} on {os}.",
        location=package.location,
        line=package.asked_as,
        build=build,
        os=plan.os.capitalize(),
    )
    if package.cpu_only and package.source_build:
        yield _("It is compiled for the CPU unless it is told otherwise.")
    elif package.cpu_only and not package.index and package.name == "torch":
        yield _("PyPI's build for this platform has no CUDA. The others are on PyTorch's own indexes.")
    elif basis := basis_caption(package):
        yield f"{build}: {build_caption(package)} ({basis})."
    if held := package.held_by:
        yield _(
            "{location} has {line}, which no later release goes with.", location=held.location, line=held.text
        )
    if passed := package.passed_over:
        yield _(_PASSED_OVER[passed.why], location=passed.location, url=passed.url)


def summary_of_plans(facts: Facts, verdict: Verdict, findings: Sequence[Finding]) -> str:
    gpus, paths = gpu_names(facts) or _("an NVIDIA GPU"), [each.path for each in facts.plans]
    what = listed(paths) if len(paths) < 3 else _("These files")
    if verdict == "broken":
        errors = [each for each in findings if each.severity == "error"]
        count = counted("{count} problem found.", "{count} problems found.", len(errors))
        return f"{_('{what} will not work on {gpus} as it stands.', what=what, gpus=gpus)} {count}"
    if verdict == "incomplete":
        return _("No fault was found in {what}, but not all of it could be judged.", what=what)
    if not known(facts.driver.version) and (driver := _driver_needed(facts)):
        gpus = _("{gpus}, with driver {driver} or later", gpus=gpus, driver=driver)
    lead = _("The builds in {what} suit {gpus}.", what=what, gpus=gpus)
    warnings = sum(each.severity == "warning" for each in findings)
    rest = counted("There is {count} warning.", "There are {count} warnings.", warnings)
    return f"{lead} {rest if warnings else _('Nothing was run.')}"


def _driver_needed(facts: Facts) -> str | None:
    capabilities = tuple(filter(None, (known(each.capability) for each in facts.gpus)))
    needs = [
        needed_driver(build, Machine(capabilities, os=facts.system.os))
        for plan in facts.plans
        for consumer in as_installed(facts, plan).consumers
        if (package := holder_of(consumer.name, plan)) and (build := build_of(package))
    ]
    return max(filter(None, needs), key=numbers, default=None)
