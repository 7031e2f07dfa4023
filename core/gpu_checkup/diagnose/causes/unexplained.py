"""What is left when every other rule has had its turn."""

from collections.abc import Callable, Iterator

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.compat.packages import records
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.package_mismatch import MISMATCH
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.experiments import has_cleared_settings
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.explain.symptoms import symptoms_in
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.pasted import Pasted
from gpu_checkup.words import later

NOT_TESTED = Kind("not-tested", "target", leaves_incomplete=True)
TEST_FAILED = Kind("test-failed", None)

_SEND_BUNDLE = later("Export a bundle, and send it to whoever supports your software")
_SAYS_OUTRIGHT = 0.7  # the least weight at which a message names a test's cause


@reports(NOT_TESTED)
def could_not_test(case: Case) -> Iterator[Cause]:
    """A slow start is not a fault. It leaves the check incomplete."""
    python = case.facts.python
    slow = [test for test in case.failures if test.status == "timed-out" and test.id.endswith(".import")]
    silent = f"{python.python}: {python.start_error}" if python and python.start_error else None
    if slow or silent:
        finding = NOT_TESTED.finding(
            "Python could not be tested",
            "It did not start, or did not finish importing in time.",
            fix(
                "Check again with more time, or choose another Python",
                note="In a terminal, --timeout sets the time.",
            ),
        )
        yield evidenced(finding, slow, silent, confidence="proven", severity="info")


@reports()
def known_message(case: Case) -> Iterator[Cause]:
    """A framework's test failed with a message that would name its cause if it were pasted."""
    for test in list(case.failures):
        consumer = case.consumer(test.group) or (Consumer(test.group) if test.group in records() else None)
        if test not in case.failures or not (consumer and consumer.kind == "package"):
            continue
        from gpu_checkup.diagnose.text.ranking import rank

        pasted = Pasted(tuple(case.symptoms_of(test).values()), checked_here=True, states_os=True)
        for seen in rank(case, pasted)[:1]:
            kind, seen.consumer = case.kinds[seen.id], consumer
            # The other rules have seen the machine itself, and our own tests are no faulty program.
            if kind.from_text and kind.lies_in == "software" and seen.weight >= _SAYS_OUTRIGHT:
                alike = [
                    each for each in case.failing(seen.symptoms[0].signature) if each.group == test.group
                ]
                yield evidenced(kind.from_text(case, seen), alike, consumer=test.group, confidence="likely")


@reports(MISMATCH)
def warned(case: Case) -> Iterator[Cause]:
    """A package passed its tests, but said on the way that a part of it does not fit."""
    troubled = {cause.consumer for cause in case.causes} | {
        test.group for test in case.tests if test.went_wrong
    }
    for run in (run for run in case.facts.runs if run.log and run.group in records()):
        symptoms = () if run.group in troubled else tuple(symptoms_in(run.log).values())
        if not symptoms:
            continue
        from gpu_checkup.diagnose.text.ranking import rank

        for seen in rank(case, Pasted(symptoms, checked_here=True, states_os=True))[:1]:
            if seen.id == MISMATCH.id and seen.weight >= _SAYS_OUTRIGHT and MISMATCH.from_text:
                seen.consumer = case.consumer(run.group)
                finding, lines = MISMATCH.from_text(case, seen), (each.line for each in seen.symptoms)
                yield evidenced(finding, (), *lines, consumer=run.group, severity="warning")


@reports(TEST_FAILED)
def test_failed(case: Case) -> Iterator[Cause]:
    failures = [test for test in case.failures if test.group != "command"]
    if not failures:
        return
    groups = dict.fromkeys(test.group for test in failures)
    only_nvml = all(test.id == "driver.nvml" for test in failures)
    where = (
        later("The failure is in the driver itself.")
        if "driver" in groups
        else later("The failure is in {groups}.")
    )
    finding = TEST_FAILED.finding(
        "{count} tests failed for a reason that GPU Checkup does not know"
        if failures[1:]
        else "{count} test failed for a reason that GPU Checkup does not know",
        "The failure is in the driver's management library, which nvidia-smi uses." if only_nvml else where,
        *_for_the_driver(case) if "driver" in groups else (),
        fix(_SEND_BUNDLE),
        count=len(failures),
        groups=", ".join(groups),
    )
    only_slow = all(test.status == "timed-out" for test in failures)
    yield evidenced(
        finding,
        failures,
        confidence="possible" if only_slow else None,
        severity="warning" if only_nvml else None,
    )


def _for_the_driver(case: Case) -> tuple[Fix, ...]:
    """A variable or a limit fails its tests just as well, so it is blamed only once those are cleared."""
    if has_cleared_settings(case.facts, "driver") or any(test.miscalculated for test in case.failures):
        return fix("Restart the computer"), *driver_fixes(case.system, case.capabilities)
    return (
        fix(
            "Check again, with time to look for a setting at fault",
            note="In a terminal, --experiment-time sets the time.",
        ),
    )


@reports(NOT_TESTED)
def command_failed(case: Case) -> Iterator[Cause]:
    if failures := case.failures_in("command"):
        was_searched = any(each.subject == "command" for each in case.facts.experiments)
        search = fix(
            "If it is safe to run it several times, look for the cause by experiment",
            note="Choose Find the cause in the window, or use `gpu-checkup run --find-cause`.",
        )
        finding = NOT_TESTED.finding(
            "The command reported a problem that no test here reproduces",
            "Nothing that it loaded or printed points to a known cause.",
            *() if was_searched else (search,),
            fix(_SEND_BUNDLE),
        )
        yield evidenced(finding, failures, severity="info")


def rule_failed(rule: Callable[..., object], error: Exception) -> Cause:
    finding = NOT_TESTED.finding(
        "One of GPU Checkup's own rules failed",
        "The others ran, but a fault that this one looks for would have been missed.",
        fix("Export a bundle, and send it to the makers of GPU Checkup"),
    )
    seen = f"{rule.__module__.rpartition('.')[2]}.{rule.__name__}: {error!r}"[:400]
    return evidenced(finding, (), seen, confidence="proven", severity="info")
