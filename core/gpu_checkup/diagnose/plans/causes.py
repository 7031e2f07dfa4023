"""Each plan's causes, with the line that is to blame and the edit that mends it."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.architectures import architecture_name
from gpu_checkup.compat.published import published_names
from gpu_checkup.diagnose.causes import planned
from gpu_checkup.diagnose.causes.architecture import GPU_TOO_NEW, GPU_TOO_OLD
from gpu_checkup.diagnose.causes.builds import CPU_ONLY, PLATFORM
from gpu_checkup.diagnose.causes.cxx_runtime import CXX_RUNTIME
from gpu_checkup.diagnose.causes.driver_age import DRIVER_TOO_OLD, PTX_TOO_NEW
from gpu_checkup.diagnose.causes.integrity import DAMAGED
from gpu_checkup.diagnose.causes.library_absent import MISSING, OFF_PATH, WRONG_PLATFORM
from gpu_checkup.diagnose.causes.library_mix import MIX
from gpu_checkup.diagnose.causes.package_mismatch import MISMATCH
from gpu_checkup.diagnose.causes.package_overlap import OVERLAP
from gpu_checkup.diagnose.kind import Cause, Rule, fix
from gpu_checkup.diagnose.plans.builds import as_installed, holder_of
from gpu_checkup.diagnose.plans.wording import origin_lines
from gpu_checkup.model.actions import Install
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import Plan, PlannedPackage
from gpu_checkup.model.unknown import known

# The causes that lie in the builds. The rest need a machine to look at, or a test.
_OF_BUILDS = {CPU_ONLY, PLATFORM, OVERLAP, MISMATCH, GPU_TOO_OLD, GPU_TOO_NEW, DRIVER_TOO_OLD, PTX_TOO_NEW}
_OF_FILES = {DAMAGED, MISSING, OFF_PATH, WRONG_PLATFORM, MIX, CXX_RUNTIME}
_SEVERITIES = ("error", "warning", "info")


def causes_of_plans(
    facts: Facts, rules: Sequence[Rule], apply: Callable[[Facts, Sequence[Rule]], list[Cause]]
) -> list[Cause]:
    found: dict[object, Cause] = {}
    for plan in facts.plans:
        if facts.from_bundle:  # a stranger may have written them
            plan = replace(plan, remedies=())
        wanted = _OF_BUILDS | _OF_FILES if plan.is_installed else _OF_BUILDS
        chosen = [rule for rule in rules if rule in planned.RULES or wanted.intersection(rule.kinds)]
        for alone in _each_named_gpu(as_installed(facts, plan)):
            for cause in apply(alone, chosen):
                finding = _located(cause, plan)
                if _is_moot(finding, plan):
                    continue
                key = (finding.id, finding.title, finding.location)
                found.setdefault(key, dataclasses.replace(cause, finding=finding))
    return sorted(found.values(), key=lambda cause: _SEVERITIES.index(cause.finding.severity))


def _is_moot(finding: Finding, plan: Plan) -> bool:
    """A CPU build that only came along; or a mismatch of packages that the installer refuses anyway."""
    if finding.id == MISMATCH.id and finding.subjects != ("numpy",):
        return any(each.is_conflict for each in plan.dead_ends)
    return (finding.id, finding.severity) == (CPU_ONLY.id, "info")


def _each_named_gpu(facts: Facts) -> Iterator[Facts]:
    """On one computer, a second GPU matters less than the first. Named ones all matter alike."""
    distinct = {known(each.capability): each for each in reversed(facts.gpus)}
    if (
        known(facts.collected_at)
        or len(distinct) < 2
        or not all(architecture_name(each or (0, 0)) for each in distinct)
    ):
        yield facts
    else:
        yield from (replace(facts, gpus=(each,)) for each in reversed(distinct.values()))


def subject_of(finding: Finding) -> tuple[str, str]:
    """What stays the same when a file is edited and judged again."""
    return finding.id, finding.subjects[0] if finding.subjects else ""


def _blamed(cause: Cause, plan: Plan) -> PlannedPackage | None:
    named = [each for name in cause.finding.subjects if (each := plan.package(name))]
    if cause.finding.id == OVERLAP.id:
        users = (each for each in plan.packages if each.cudnn and each.name != "torch")
        return next((each for each in named if each.cpu_only), None) or next(iter(named or users), None)
    if named and named[0].name != cause.consumer:
        return named[0]
    return holder_of(cause.consumer, plan) if cause.consumer else None


def _has_gpu_build(plan: Plan) -> bool:
    return any(each.cuda and not each.cpu_only for each in plan.packages)


def _located(cause: Cause, plan: Plan) -> Finding:
    finding = cause.finding
    if plan.is_installed:
        is_about_it = finding.location is None and (cause.consumer or finding.id == OVERLAP.id)
        return replace(finding, location=Location(plan.path)) if is_about_it else finding
    if finding.location is None and (package := _blamed(cause, plan)):
        # What the rules say of files on disk does not hold yet.
        own = () if finding.id in (OVERLAP.id, CPU_ONLY.id) else finding.evidence
        others = [each for name in finding.subjects if (each := plan.package(name)) and each is not package]
        lines = (line for each in (package, *others) for line in origin_lines(each, plan))
        finding = replace(
            finding,
            location=package.location,
            subjects=finding.subjects or (cause.consumer or package.name,),
            evidence=(*lines, *own),
            confidence="likely" if finding.confidence == "proven" else finding.confidence,
        )
        if finding.id == CPU_ONLY.id and finding.severity == "info" and package.source_build:
            finding = replace(finding, severity="warning")  # the file names it, and forgot its flag
        if finding.id == CPU_ONLY.id and finding.severity == "warning" and not _has_gpu_build(plan):
            finding = replace(finding, severity="error")  # whatever brought it, nothing will use the GPU
        if package.name not in published_names() and finding.confidence == "likely" and package.cuda:
            finding = replace(finding, severity="error")  # a wheel that the user names is no bystander
        if finding.id == OVERLAP.id and package.name not in finding.subjects:
            finding = replace(finding, fixes=(fix("Choose builds of one CUDA generation for both"),))
        # A package that is not in the tables may well hold NumPy back.
        if package.name == "numpy" and not package.is_pinned and finding.severity == "error":
            finding = replace(finding, severity="warning", confidence="possible")
    mends = [each.fix for each in plan.remedies if subject_of(finding) in each.cures][:1]
    is_install = [any(isinstance(action, Install) for action in each.actions) for each in finding.fixes]
    others_fixes = (each for each, installs in zip(finding.fixes, is_install, strict=True) if not installs)
    # With a tested edit, a command that changes some environment only distracts.
    return replace(finding, fixes=(*mends, *others_fixes)) if mends else finding
