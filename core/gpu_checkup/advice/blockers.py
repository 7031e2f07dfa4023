"""Why no build of a package works, and what would change that."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.advice.fit import Obstacle, gpu_label, is_below_build, obstacles
from gpu_checkup.advice.ranking import JudgedBuild, Question
from gpu_checkup.advice.switch import build_name
from gpu_checkup.advice.wording import (
    blocker,
    none_for_driver,
    none_for_glibc,
    none_for_gpus,
    none_for_platform,
    none_for_python,
    python_name,
)
from gpu_checkup.compat.architectures import architecture_name, is_integrated, last_toolkit
from gpu_checkup.compat.builds import Build, newest_known_python
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.gpu import Capability
from gpu_checkup.words import _


def blockers(question: Question, candidates: Sequence[JudgedBuild]) -> tuple[Finding, ...]:
    """For a question that none of the candidates answers."""
    if not candidates:
        return (none_for_platform(question.framework.title, [question.framework], question.machine),)
    with_code = [each for each in candidates if all(obstacle.kind != "gpu" for obstacle in each.obstacles)]
    if not with_code:
        return _gpu_blockers(question, [each.build for each in candidates])
    nearest = min(with_code, key=_distance)
    by_kind = {obstacle.kind: obstacle for obstacle in nearest.obstacles}
    return tuple(_finding(question, nearest.build, obstacle) for obstacle in by_kind.values())


def _distance(candidate: JudgedBuild) -> tuple[int, bool, bool, tuple[int, ...]]:
    """Fewest changes first; then a new driver or Python before a new operating system."""
    kinds = {obstacle.kind for obstacle in candidate.obstacles}
    driver = max(numbers(obstacle.driver or "") for obstacle in candidate.obstacles)
    return len(kinds), "glibc" in kinds, "unconfirmed" in kinds, driver


def _gpu_blockers(question: Question, builds: Sequence[Build]) -> tuple[Finding, ...]:
    machine = question.machine

    def has_code(build: Build, capability: Capability) -> bool:
        alone = replace(machine, capabilities=(capability,))
        return all(obstacle.kind != "gpu" for obstacle in obstacles(build, alone))

    unserved = [each for each in machine.capabilities if not any(has_code(build, each) for build in builds)]
    if unserved:
        return tuple(_unserved_gpu(question, builds, capability) for capability in unserved)
    title = _("No one build of {title} serves all these GPUs", title=question.framework.title)
    why = _("The builds for the newest of them have dropped the oldest. Each needs its own environment.")
    return (blocker("gpu-too-old-for-build", title, why, evidence=map(gpu_label, machine.capabilities)),)


def _unserved_gpu(question: Question, builds: Sequence[Build], capability: Capability) -> Finding:
    title = question.framework.title
    too_old = all(is_below_build(capability, build) for build in builds)
    if not too_old and architecture_name(capability) is None:
        return Finding(
            "gpu-too-new-for-build",
            "info",
            "possible",
            _(
                "Compute capability {number} is unknown to this release of GPU Checkup",
                number=dotted(capability),
            ),
            _(
                "Its tables date from {date}. A later {title} may well support this GPU.",
                date=tables_date(),
                title=title,
            ),
            fixes=(
                Fix(
                    _(
                        "Install the newest {title} for the newest CUDA, then run a check to test it",
                        title=title,
                    )
                ),
            ),
        )
    if is_integrated(capability):
        way_out = _("Use the {title} that NVIDIA builds for this board's JetPack release", title=title)
    else:
        way_out = _("Run on the CPU or another GPU, or build {title} from source for this one", title=title)
    oldest = min((build.version for build in builds), key=numbers)
    why = _("The tables go back to {title} {version}.", title=title, version=oldest)
    finding = none_for_gpus(title, why, [capability], too_old or last_toolkit(capability) is not None)
    return replace(finding, fixes=(Fix(way_out),))


def _finding(question: Question, build: Build, obstacle: Obstacle) -> Finding:
    machine, title = question.machine, question.framework.title
    why = _("The nearest match, {build}, {obstacle}.", build=build_name(build), obstacle=obstacle.text)
    match obstacle.kind:
        case "driver-too-old":
            return none_for_driver(title, why, obstacle.driver, machine, question.system)
        case "driver-too-new":
            fixes = driver_fixes(question.system, machine.capabilities)
            heading = _("Driver {driver} no longer supports this GPU", driver=machine.driver)
            return blocker("driver-blocked", heading, why, *fixes)
        case "python":
            finding = none_for_python(title, why, build.python.rpartition("-")[2], machine)
            if pair(machine.python or "") <= newest_known_python():
                return finding
            heading = _("{python} is unknown to this release of GPU Checkup", python=python_name(machine))
            return replace(finding, severity="info", confidence="possible", title=heading)
        case "glibc":
            return none_for_glibc(title, why, machine)
        case _:
            heading = _("No build of {title} is confirmed to work here", title=title)
            return Finding("gpu-too-new-for-build", "warning", "possible", heading, why)
