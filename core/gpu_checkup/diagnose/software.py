"""A verdict for each framework, package and program, and whether a fault is really mended."""

from collections.abc import Iterator, Sequence

from gpu_checkup.compat.packages import records
from gpu_checkup.diagnose.kind import Cause
from gpu_checkup.diagnose.queries import Queries
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.report import Report, Software, SoftwareState
from gpu_checkup.words import _, counted


def judge_software(facts: Facts, causes: Sequence[Cause]) -> tuple[Software, ...]:
    queries = Queries(facts)
    return (
        ()
        if queries.is_text_only
        else tuple(_judge(queries, each, causes) for each in _listed(queries, causes))
    )


def _listed(queries: Queries, causes: Sequence[Cause]) -> Iterator[Consumer]:
    """Helpers that another package brought are left to that one. A program's back ends are one entry."""
    chosen = [
        each
        for each in queries.facts.consumers
        if each.kind not in ("python", "system") and not each.brought_by
    ]
    by_name = {each.name: each for each in reversed(chosen)}
    # Those with no binary that could be read show by their tests or their faults.
    others = [*(test.group for test in queries.facts.tests), *(cause.consumer or "" for cause in causes)]
    for name in dict.fromkeys(
        [*(each.name for each in chosen), *(each for each in others if each in records())]
    ):
        installed = queries.packages.get(name)
        yield by_name.get(name) or Consumer(name, version=installed.version if installed else None)


def _judge(queries: Queries, consumer: Consumer, causes: Sequence[Cause]) -> Software:
    own = [cause.finding for cause in causes if _is_about(queries, cause, consumer)]
    state, caption = _state(queries, consumer, own)
    ids = tuple(dict.fromkeys(finding.id for finding in own))
    return Software(consumer.name, queries.title_of(consumer), consumer.version, state, caption, ids)


def _is_about(queries: Queries, cause: Cause, consumer: Consumer) -> bool:
    groups = {test.group for test in cause.explains}
    if consumer.name == cause.consumer:
        return True
    if consumer.name in groups:  # torchvision is tested in torch's process
        return cause.consumer not in records() or queries.outcome(consumer) == "failed"
    if consumer.extends_torch and cause.consumer == "torch":
        return cause.finding.severity == "error"
    if cause.consumer or queries.outcome(consumer) == "passed" or consumer.cpu_only:
        return False
    given = queries.libraries(path for run in queries.facts.runs if run.group in groups for path in run.given)
    on_its_files = set(given) & set(queries.libraries(each.path for each in consumer.cuda_files))
    return "driver" in groups or consumer.kind != "package" or bool(on_its_files)


def _state(queries: Queries, consumer: Consumer, findings: Sequence[Finding]) -> tuple[SoftwareState, str]:
    outcome = queries.outcome(consumer)
    worst = findings[0] if findings else None  # they come in order of severity
    if worst and (worst.severity == "error" or (outcome == "failed" and worst.id != "not-tested")):
        return "broken", worst.title
    if worst and worst.severity == "warning":
        return "warning", worst.title
    if consumer.cpu_only:
        return "cpu-only", _("This build uses the CPU")
    tests = [test for test in queries.facts.tests if test.group == consumer.name]
    if outcome == "passed":
        passed = sum(test.passed_on_gpu for test in tests)
        return "works", counted("{count} test passed on the GPU", "{count} tests passed on the GPU", passed)
    if worst:
        return "untested", worst.title
    if skipped := next((test.detail for test in tests if test.status == "skipped"), None):
        return "untested", skipped.rstrip(".")
    if consumer.kind == "command":
        return "untested", _("The libraries that it loaded show no fault")
    return "untested", _("Not started; its files show no fault")


def is_mended(finding: Finding, before: Report, after: Report) -> bool:
    """A finding also goes when its package is removed, or when its test no longer runs."""
    now = {each.name: each.state for each in after.software}
    for each in (each for each in before.software if finding.id in each.findings):
        had_no_other = each.findings == (finding.id,)
        if now.get(each.name) in (None, "cpu-only") or (now[each.name] == "broken" and had_no_other):
            return False
    passing = {(test.id, test.gpu) for test in after.tests if test.status == "passed"}
    # Those of other faults that remain may go on failing.
    still_failing = {test.group for test in after.tests if test.went_wrong}
    failed = [test for test in before.tests if test.went_wrong and test.group not in still_failing]
    # A test that stood in for lack of a GPU gives way to the real ones of its group.
    at_work = {test.group for test in after.tests if test.passed_on_gpu}
    return all(
        (test.id, test.gpu) in passing or (test.gpu is None and test.group in at_work) for test in failed
    )
