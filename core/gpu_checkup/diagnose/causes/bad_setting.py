"""A variable, a limit or a folder breaks it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.limits import LIMITS, MEMORY_LIMITS
from gpu_checkup.compat.signatures import signatures
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.experiments import confirmation, is_conclusive
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.remedies import Remedy, limit_line, raise_limit, remedy_for
from gpu_checkup.model.actions import SetVariable
from gpu_checkup.model.experiment import Experiment
from gpu_checkup.model.finding import Finding, Fix, Severity
from gpu_checkup.model.results import NATIVE_GROUPS, TestResult
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later, listed

_STARTING = ("driver.init", "driver.context")
_FIRST_CALLS = ("cublas.create", "cublaslt.create")
_ROOM_FOR_A_CONTEXT = 2**30


def _named_variable(case: Case, variable: str) -> Finding:
    if (
        variable not in case.system.variables
        and (newer := variable.replace("_CUDA", "")) in case.system.variables
    ):
        variable = newer  # PyTorch reads both spellings
    return BAD_SETTING.finding(
        "{variable} has a value that cannot be used",
        "The message is about that environment variable, not about the GPU or the driver.",
        fix("Correct {variable}, or remove it", SetVariable(variable, None), variable=variable),
        about=[variable],
        variable=variable,
    )


BAD_SETTING: Kind = Kind(
    "bad-setting",
    "target",
    lambda case, seen: _named_variable(case, seen.variant),
    lies_in="use",
    to_confirm=later("`gpu-checkup run --find-cause -- YOUR COMMAND` finds the setting by experiment."),
)


@reports(BAD_SETTING)
def by_experiment(case: Case) -> Iterator[Cause]:
    for experiment in sorted(case.facts.experiments, key=lambda each: each.subject != "command"):
        kinds = {each.kind for each in experiment.culprits}
        if kinds - {"module"} and not _only_avoids_a_gpu(experiment):
            yield _cause(case, experiment)


@reports(BAD_SETTING)
def on_another_gpu(case: Case) -> Iterator[Cause]:
    """That a test passes elsewhere does not say what is wrong here, so the other rules come first."""
    for experiment in filter(_only_avoids_a_gpu, case.facts.experiments):
        yield _cause(case, experiment)


def _only_avoids_a_gpu(experiment: Experiment) -> bool:
    return experiment.subject != "command" and any(each.kind == "gpu" for each in experiment.culprits)


def _cause(case: Case, experiment: Experiment) -> Cause:
    remedies = list(
        dict.fromkeys(remedy_for(each, experiment.culprits, case) for each in experiment.culprits)
    )
    is_proven = is_conclusive(experiment)
    first, *others = _together(remedies)
    finding = BAD_SETTING.finding(
        "{culprits} breaks it" if len(remedies) == 1 else "{culprits} break it",
        "It fails as things are, and works with only that changed. {why}",
        replace(first, verified=is_proven),
        *others,
        about=dict.fromkeys(each.name for each in experiment.culprits),
        culprits=listed([each.culprit for each in remedies]),
        why=" ".join(dict.fromkeys(each.why for each in remedies)),
    )
    failures = _cured(case, experiment)
    return evidenced(
        replace(finding, title=remedies[0].title) if len(remedies) == 1 else finding,
        failures,
        *(each.evidence for each in remedies),
        confirmation(experiment),
        confidence="proven" if is_proven else "likely",
        severity=_severity(case, failures),
    )


def _together(remedies: Sequence[Remedy]) -> Sequence[Fix]:
    """Neither of two cures is enough alone, so they make one fix."""
    if len(remedies) == 1:
        return remedies[0].fixes
    fixes = [each.fixes[0] for each in remedies]
    spelt = all(each.actions and each.place == "terminal" for each in fixes)
    return [
        Fix(
            _("Make each of these changes: {changes}", changes="; ".join(each.summary for each in fixes)),
            note=" ".join(dict.fromkeys(each.note for each in fixes if each.note)) or None,
            actions=tuple(dict.fromkeys(action for each in fixes for action in each.actions))
            if spelt
            else (),
        ),
        *(() if spelt else (each for each in fixes if each.actions)),
    ]


def _cured(case: Case, experiment: Experiment) -> list[TestResult]:
    of_command = case.failures_in("command")
    if experiment.subject == "command":
        return of_command
    cured = [test for test in case.failures if (test.id, test.gpu) in experiment.cured]
    messages = {name for test in cured for name in case.symptoms_of(test)} - {"about-cuda"}
    printed = {each.signature for each in case.facts.pasted.symptoms} if case.facts.pasted else set()
    if experiment.subject in _STARTING or messages & printed:
        return cured + of_command
    stops_any_model = any(test.id in _FIRST_CALLS for test in cured)
    return cured + [test for test in of_command if stops_any_model and test in case.cuda_failures]


def _severity(case: Case, failures: Sequence[TestResult]) -> Severity:
    """Our own kernels may need what the user's software, which passed, does not."""
    if not failures:
        return "warning"
    outcomes = {case.outcome(each) for each in case.frameworks if not case.is_bystander(each.name)}
    ours = (*NATIVE_GROUPS, *(() if case.facts.visible_gpus[1:] else ["nccl"]))
    return "warning" if outcomes == {"passed"} and all(test.group in ours for test in failures) else "error"


@reports(BAD_SETTING)
def named_by_a_test(case: Case) -> Iterator[Cause]:
    """A framework's test failed with a complaint about a variable that is set."""
    for signature in signatures().values() if case.failures else ():
        for cause in signature.weights:
            kind, _slash, variable = cause.partition("/")
            if kind == BAD_SETTING.id and variable:
                finding = _named_variable(case, variable)
                failures = [test for test in case.failing(signature.id) if test.group != "command"]
                if failures and finding.subjects[0] in case.system.variables:
                    yield evidenced(finding, failures, confidence="likely")


@reports(BAD_SETTING)
def memory_limit(case: Case) -> Iterator[Cause]:
    """No experiment raises a hard limit, and `ulimit -v` sets one."""
    searched = any(each.ending == "nothing" for each in case.facts.experiments)
    limits = {
        name: limit
        for name, limit in case.system.limits.items()
        if name in MEMORY_LIMITS and not (searched and limit.hard is None)
    }
    free = [known(gpu.memory_free) for gpu in case.gpus]
    is_gpu_full = any(each is not None and each < _ROOM_FOR_A_CONTEXT for each in free)
    not_started = [test for test in case.failing("no-memory") if test.id in _STARTING and not is_gpu_full]
    signs = not_started or case.failing("no-address-space")
    if limits and signs:
        name, limit = min(limits.items(), key=lambda each: each[1].soft)
        finding = BAD_SETTING.finding(
            "The limit on {what} is too low for CUDA",
            "CUDA reserves far more addresses than it ever fills, so this limit stops it while memory is "
            "free. The GPU and the driver are not at fault.",
            raise_limit(name, None, limit),
            about=[name],
            what=_(LIMITS[name].title),
        )
        failures = list(case.failures) if not_started else signs
        yield evidenced(finding, failures, limit_line(name, limit), confidence="likely")
