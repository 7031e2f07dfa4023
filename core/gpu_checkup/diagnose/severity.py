"""Keeping a cause's severity in proportion to what it does to this user."""

from gpu_checkup.compat.packages import records
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.bad_setting import BAD_SETTING
from gpu_checkup.diagnose.kind import Cause
from gpu_checkup.model.finding import Severity
from gpu_checkup.model.library import Consumer


def in_proportion(case: Case, cause: Cause) -> Cause:
    finding, package = cause.finding, case.consumer(cause.consumer or "")
    severity = _milder(case, cause) if finding.severity == "error" else None
    if package and case.is_add_on(package):
        severity = _of_add_on(case, cause, package) or severity
        cause = cause.amended(subjects=finding.subjects or (package.name,))
    return cause.amended(severity=severity or finding.severity)


def _of_add_on(case: Case, cause: Cause, package: Consumer) -> Severity | None:
    """What only its files show of a package that nothing is known to use."""
    if cause.explains or cause.finding.severity == "info":
        return None
    if package.brought_by and not case.kinds[cause.finding.id].hides_others:
        return "info"
    record = records().get(package.name)
    return "warning" if record is None or record.often_a_bystander else None


def _worked_despite(cause: Cause) -> bool:
    """Of a command that ended well. Our tests need things that it may not, such as the driver's compiler.

    Without CUDA it has worked on the CPU, and wrong results would not have stopped it.
    """
    groups = {test.group for test in cause.explains}
    if "command" in groups or not groups:
        return groups == {"command"}
    return not any(test.id == "driver.init" or test.miscalculated for test in cause.explains)


def _milder(case: Case, cause: Cause) -> Severity | None:
    facts, groups = case.facts, {test.group for test in cause.explains}
    if case.is_for_other_os and cause.consumer is None and "driver" in groups:
        return "info"  # about this computer, where the program will not run
    if groups and all(map(case.is_bystander, groups)):
        # Whoever has set a variable for it means to use it. And torch.compile uses what torch brings.
        is_set_up = cause.finding.id == BAD_SETTING.id and any(fix.actions for fix in cause.finding.fixes)
        return "warning" if is_set_up or any(records()[each].pinned_by_torch for each in groups) else "info"
    if facts.command and facts.command.succeeded and _worked_despite(cause):
        return "warning"
    # Programs use the first GPU unless told otherwise, and another may be someone else's.
    first = [test for test in facts.tests if test.gpu == 0]
    elsewhere = cause.explains and all(test.gpu not in (None, 0) for test in cause.explains)
    if case.kinds[cause.finding.id].of_one_gpu and elsewhere and not any(test.went_wrong for test in first):
        return "warning"
    return None
