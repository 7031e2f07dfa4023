"""Whether a repair is an improvement: its causes are gone, and nothing that worked is broken."""

from collections import Counter
from collections.abc import Sequence

from gpu_checkup.model.finding import Finding
from gpu_checkup.model.report import Report
from gpu_checkup.repair.wishes import problems
from gpu_checkup.words import _


def objection(before: Report, after: Report, mends: Sequence[Finding]) -> str | None:
    earlier = Counter(finding.id for finding in problems(before))
    now = Counter(finding.id for finding in problems(after))
    for kind, count in Counter(finding.id for finding in mends).items():
        if now[kind] > earlier[kind] - count:
            title = next(finding.title for finding in problems(after) if finding.id == kind)
            return _("The fault remains: {title}.", title=title)
    return _lost_test(before, after) or _lost_build(before, after) or _new_fault(before, after)


def is_tested_on_gpu(before: Report, after: Report) -> bool:
    """The GPU itself passing says nothing for a package that was not started on it."""
    passed = _passed_on_gpu(after)
    if any(test.went_wrong for test in after.tests):
        return False
    if after.facts.app:
        return bool(passed - {"driver"})
    return bool(passed & _packages(after)) and not untested_packages(before, after)


def untested_packages(before: Report, after: Report) -> list[str]:
    """Of those that failed before or have changed, the ones that passed nothing on the GPU."""
    failed = {test.group for test in before.tests if test.went_wrong}
    changed = {each.name for each in after.facts.consumers if each not in before.facts.consumers}
    return sorted(((failed | changed) & _packages(after)) - _passed_on_gpu(after))


def _passed_on_gpu(report: Report) -> set[str]:
    passed = {test.group for test in report.tests if test.passed_on_gpu}
    # torchvision's test is one of torch's, and runs on the GPU that those use.
    has_vision = any((test.id, test.status) == ("torch.torchvision", "passed") for test in report.tests)
    return passed | {"torchvision"} if has_vision and "torch" in passed else passed


def _packages(report: Report) -> set[str]:
    return {each.name for each in report.facts.consumers if each.kind == "package"}


def _lost_test(before: Report, after: Report) -> str | None:
    """A library's tests may go with the library. A package's may not."""
    results = {(test.id, test.gpu): test for test in after.tests}
    packages = _packages(before)
    for test in before.tests:
        now = results.get((test.id, test.gpu))
        if test.status != "passed" or (now and now.status == "passed"):
            continue
        if (now and now.went_wrong) or test.group in packages:
            return _(
                "The test {test} passed before, and now does not. {detail}",
                test=test.id,
                detail=now.detail if now else "",
            ).strip()
    return None


def _lost_build(before: Report, after: Report) -> str | None:
    had_gpu = {each.name for each in before.facts.consumers if each.cuda_major and not each.cpu_only}
    lost = next((each.name for each in after.facts.consumers if each.cpu_only and each.name in had_gpu), None)
    return _("{name} would lose its GPU support.", name=lost) if lost else None


def _new_fault(before: Report, after: Report) -> str | None:
    """One that only shows now, further on in something that failed anyway, is not the repair's doing."""
    known = {finding.id for finding in before.findings if finding.severity == "error"}
    new = next((each for each in after.findings if each.severity == "error" and each.id not in known), None)
    failed = {(test.group, test.id) for test in before.tests if test.went_wrong}
    fresh = {(test.group, test.id) for test in after.tests if test.went_wrong} - failed
    was_hidden = bool(fresh) and {group for group, _id in fresh} <= {group for group, _id in failed}
    return _("It brings a new fault: {title}.", title=new.title) if new and not was_hidden else None
