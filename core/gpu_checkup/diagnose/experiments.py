"""Saying what an experiment showed, and giving it its due among the causes."""

from collections.abc import Iterator, Sequence

from gpu_checkup.diagnose.kind import Cause
from gpu_checkup.model.experiment import Experiment
from gpu_checkup.model.facts import Facts
from gpu_checkup.words import _, counted, listed


def is_conclusive(experiment: Experiment) -> bool:
    return experiment.ending == "found" and not experiment.outlasted


def confirmation(experiment: Experiment) -> str:
    subject = _("The command") if experiment.subject == "command" else experiment.subject
    if experiment.outlasted:
        return _(
            "{subject} ran far beyond its failure with that changed, and was then stopped, so its end was "
            "not seen.",
            subject=subject,
        )
    if experiment.ending != "found":
        return _(
            "{subject} passed with that changed, but the search ended before it could be confirmed.",
            subject=subject,
        )
    said = _(
        "{subject} passed {passes} with only that changed, and failed {failures} with nothing changed. The "
        "search took {runs}.",
        subject=subject,
        passes=counted("{count} time", "{count} times", experiment.passes),
        failures=counted("{count} time", "{count} times", experiment.failures),
        runs=counted("{count} run", "{count} runs", experiment.runs),
    )
    caution = _("If it fails only now and then, one pass may be chance.")
    return f"{said} {caution}" if experiment.passes == 1 else said


def has_explained_command(facts: Facts) -> bool:
    """Then what its messages suggest no longer matters."""
    return any(each.subject == "command" and each.culprits for each in facts.experiments)


def has_cleared_settings(facts: Facts, group: str) -> bool:
    return any(
        each.ending in ("nothing", "flaky") and each.subject.startswith(f"{group}.")
        for each in facts.experiments
    )


def with_what_was_ruled_out(causes: Sequence[Cause], facts: Facts) -> list[Cause]:
    """Each search that blamed nothing is told of under the finding for its failure."""
    causes = list(causes)
    for experiment in (each for each in facts.experiments if not each.culprits and causes):
        about = (
            position
            for position, cause in enumerate(causes)
            if any(experiment.subject in (test.id, test.group) for test in cause.explains)
        )
        position = next(about, 0)
        causes[position] = causes[position].quoting(*_lines(experiment))
    return causes


def _lines(experiment: Experiment) -> Iterator[str]:
    runs = counted("{count} run", "{count} runs", experiment.runs)
    if experiment.ending == "flaky":
        yield _("It does not fail the same way each time ({runs}), so no setting is blamed.", runs=runs)
    if ruled_out := [_kind(kind, count) for kind, count in experiment.ruled_out.items()]:
        yield _("Ruled out by experiment, in {runs}: {settings}.", runs=runs, settings=listed(ruled_out))
    if experiment.needed:
        yield counted(
            "{count} setting could not be ruled out: without it, the failure is another one.",
            "{count} settings could not be ruled out: without them, the failure is another one.",
            experiment.needed,
        )
    if experiment.off_gpu:
        yield _("Some runs ended well, but had left the GPU or skipped the work. Those do not count.")
    if experiment.ending == "stopped":
        yield _("The search for a setting at fault was cut short after {runs}.", runs=runs)


def _kind(kind: str, count: int) -> str:
    return {
        "variable": counted("{count} variable", "{count} variables", count),
        "entry": counted("{count} entry of a list", "{count} entries of lists", count),
        "limit": counted("{count} soft limit", "{count} soft limits", count),
        "cache": _("the caches of compiled kernels"),
        "user-site": _("the user's own packages"),
        "folder": _("the working folder"),
        "module": _("files that hide modules"),
        "gpu": _("the choice of GPU"),
        "import-order": _("the order of imports"),
    }.get(kind, kind)
