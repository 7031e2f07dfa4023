"""Joining what a text suggests with what the rules found."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from gpu_checkup.compat.packages import frameworks
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.app_bug import APP_BUG, app_bug_finding, what_passed
from gpu_checkup.diagnose.causes.builds import CPU_ONLY
from gpu_checkup.diagnose.causes.package_overlap import OVERLAP
from gpu_checkup.diagnose.causes.unexplained import NOT_TESTED
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import BY_CHECKING, Cause, Suspicion, fix
from gpu_checkup.diagnose.text.caution import with_least_change_first
from gpu_checkup.diagnose.text.fixes import after_what_was_tried, without_contradictions
from gpu_checkup.diagnose.text.ranking import rank
from gpu_checkup.explain.circumstances import other_vendor
from gpu_checkup.explain.symptoms import is_a_warning
from gpu_checkup.model.finding import Confidence, Finding
from gpu_checkup.model.pasted import Pasted, Reported
from gpu_checkup.words import _

_MOST_SUSPICIONS = 4
_WORTH_NAMING = 0.15  # of the first one's weight
_FROM_VERSIONS_ALONE = 0.7  # the weight of a rule's finding that no message points to
_CLEAR_LEAD = 0.54  # of all the weight; a near tie is no lead
_TELLING = 0.35  # the least weight at which a message outranks such a finding
_ABOUT_THE_GPU = re.compile(r"(?i)cuda|cudnn|cublas|gpu|nvidia|device|half|float16|memory")
_GOES_ON = re.compile(r"(?i)(?:switching|falling back|defaulting) to (?:the )?cpu|using (?:the )?cpu instead")


def conclude(case: Case, causes: Sequence[Cause], pasted: Pasted) -> list[Cause]:
    """The rules' causes, with the text's own, most likely first."""
    if not pasted.checked_here and (reported := [each for each in pasted.reported if each.id in case.kinds]):
        return [Cause(_as_reported(case, each)) for each in reported]
    return (_with_evidence_from_here if pasted.checked_here else _from_text)(case, causes, rank(case, pasted))


def _as_reported(case: Case, reported: Reported) -> Finding:
    """The check knew more than its summary shows, so its fix is better than any made from that."""
    finding = case.kinds[reported.id].finding(
        "{title}",
        "The text is GPU Checkup's own summary, of a check that found this.",
        fix("Follow the fix that the summary gives for it"),
        title=reported.title,
    )
    return replace(
        finding, evidence=(_("The text says: {line}", line=reported.title),), to_confirm=_(BY_CHECKING)
    )


def _lines(seen: Suspicion) -> list[str]:
    return [*(_("The text says: {line}", line=symptom.line) for symptom in seen.symptoms[:3]), *seen.reasons]


def _suggested(case: Case, seen: Suspicion, confidence: Confidence) -> Finding:
    kind = case.kinds[seen.id]
    assert kind.from_text, f"{kind.id} has no wording for a message"
    finding = evidenced(kind.from_text(case, seen), (), *_lines(seen), confidence=confidence).finding
    if case.facts.pasted and case.is_text_only:
        finding = after_what_was_tried(finding, seen.cause, case.facts.pasted)
    return replace(finding, to_confirm=_(kind.to_confirm))


def _from_text(case: Case, causes: Sequence[Cause], suspicions: Sequence[Suspicion]) -> list[Cause]:
    by_id = {suspicion.id: suspicion for suspicion in suspicions}
    weighed: list[tuple[float, Finding]] = []
    for cause in () if other_vendor(case.facts) else causes:
        finding, suspicion = cause.finding, by_id.pop(cause.finding.id, None)
        if suspicion:  # a message and the stated versions agree
            weight, finding = (
                1 + suspicion.weight,
                replace(
                    finding,
                    severity="error",
                    evidence=tuple(dict.fromkeys((*_lines(suspicion), *finding.evidence))),
                ),
            )
        elif finding.id == OVERLAP.id:  # harmless if the right one was installed last, which no list shows
            if _points_at_overlap(case, suspicions):
                weight, finding = 0.9, replace(finding, severity="error")
            else:
                weight, finding = 0.2, replace(finding, severity="info")
        elif finding.severity == "info":
            continue
        else:  # a real fault, but the message may be about another
            weight = _FROM_VERSIONS_ALONE if finding.severity == "error" else 0.25
            if suspicions and suspicions[0].weight >= _TELLING:
                weight = min(weight, 0.9 * suspicions[0].weight)
        weighed.append((weight, replace(finding, to_confirm=_(BY_CHECKING))))
    top = max([weight for weight, _finding in weighed] + [each.weight for each in by_id.values()], default=0)
    named = [each for each in by_id.values() if each.weight >= _WORTH_NAMING * top][:_MOST_SUSPICIONS]
    weighed += [(each.weight, _suggested(case, each, "possible")) for each in named]
    weighed.sort(key=lambda each: (each[1].severity == "info", -each[0]))
    total = sum(weight for weight, _finding in weighed)
    # A text proves nothing: it may be incomplete, or about two machines.
    findings = [
        replace(
            finding,
            confidence="likely" if weight >= max(0.5, _CLEAR_LEAD * total) or weight > 1 else "possible",
        )
        for weight, finding in weighed
    ]
    if case.facts.pasted and case.facts.pasted.unrecognised and suspicions and not causes:
        findings = [replace(finding, confidence="possible") for finding in findings]
        if error := _error_after_falling_back(case.facts.pasted):
            findings = [_not_the_gpu(error), *(replace(each, severity="info") for each in findings[:1])]
    return [
        Cause(with_least_change_first(case, each, by_id.get(each.id)))
        for each in without_contradictions(findings)
    ]


def _error_after_falling_back(pasted: Pasted) -> str | None:
    """An error that is not about the GPU, from a program that had only warned and gone on with the CPU."""
    lines = [each.line for each in pasted.symptoms]
    went_on = all(map(is_a_warning, lines)) and any(map(_GOES_ON.search, lines))
    if not went_on or any(map(_ABOUT_THE_GPU.search, pasted.unrecognised)):
        return None
    return pasted.unrecognised[-1]


def _not_the_gpu(error: str) -> Finding:
    finding = APP_BUG.finding(
        "The error does not come from the GPU",
        "The program warned, went on with the CPU, and failed there. Mending the warning would not end the "
        "error.",
        fix(
            "Update the package that raises the error, and check the program's input",
            note="An older release often cannot read a newer model.",
        ),
    )
    evidence = (_("The text says: {line}", line=error),)
    return replace(finding, severity="info", confidence="possible", evidence=evidence)


def _points_at_overlap(case: Case, suspicions: Sequence[Suspicion]) -> bool:
    """The error names what the overlapping packages provide."""
    pasted, python = case.facts.pasted, case.facts.python
    lines = [*(each.line for each in pasted.symptoms), *pasted.unrecognised] if pasted else []
    subjects = (
        [each.packages[0].removeprefix("nvidia-").partition("-")[0] for each in python.overlaps]
        if python
        else []
    )
    is_open = (
        not suspicions or suspicions[0].id == CPU_ONLY.id or case.kinds[suspicions[0].id].link == "libraries"
    )
    return is_open and any(subject in line.lower() for subject in subjects for line in lines)


def _with_evidence_from_here(
    case: Case, causes: Sequence[Cause], suspicions: Sequence[Suspicion]
) -> list[Cause]:
    if not suspicions:
        return list(causes)
    by_id = {each.id: each for each in suspicions}
    causes = [cause for cause in causes if not _is_unexplained_command(cause)]
    if confirmed := [
        cause for cause in causes if cause.finding.id in by_id and cause.finding.severity != "info"
    ]:
        first = [cause.quoting(*_lines(by_id[cause.finding.id])[:1]) for cause in confirmed]
        return first + [cause for cause in causes if cause not in confirmed]
    faults = [cause for cause in causes if cause.finding.severity == "error"]
    if faults and case.facts.command:
        return causes
    worthy = [each for each in suspicions if each.weight >= _WORTH_NAMING * suspicions[0].weight]
    found = _unconfirmed(
        case, worthy[:_MOST_SUSPICIONS], by_id.get(APP_BUG.id), None if faults else what_passed(case)
    )
    return [*faults, *map(Cause, found), *(cause for cause in causes if cause not in faults)]


def _is_unexplained_command(cause: Cause) -> bool:
    return cause.finding.id == NOT_TESTED.id and any(test.group == "command" for test in cause.explains)


def _unconfirmed(
    case: Case, suspicions: Sequence[Suspicion], bug: Suspicion | None, passed: str | None
) -> list[Finding]:
    """What the text still suggests, when no rule found it here. `passed` tells of a set-up with no fault."""
    left = [each for each in suspicions if not passed or not _is_ruled_out(case, each)]
    titles = (_suggested(case, each, "possible").title for each in suspicions if each not in left)
    ruled_out = [_("Ruled out here: “{title}”.", title=title) for title in titles]
    found = [_suggested(case, each, "likely" if each.weight >= 0.8 else "possible") for each in left]
    if passed and (not left or left[0] is bug or left[0].weight < 0.5):
        finding = app_bug_finding(case, bug.variant if bug else "")
        general = _("The set-up passes, so the fault is probably in the program")
        finding = replace(
            finding,
            title=finding.title if finding.subjects else general,
            confidence="likely" if bug else "possible",
            evidence=(*_lines(bug or suspicions[0])[:1], passed),
        )
        found = [finding, *(each for each in found if each.id != APP_BUG.id)]
    found[0] = replace(found[0], evidence=(*found[0].evidence, *ruled_out))
    nothing_failed_here = passed and (not case.facts.command or case.facts.command.succeeded)
    return [replace(finding, severity="warning") for finding in found] if nothing_failed_here else found


def _is_ruled_out(case: Case, seen: Suspicion) -> bool:
    lies_in = case.kinds[seen.id].lies_in
    if lies_in != "software":
        return lies_in == "machine"
    # Its own software has to be what was tested. A command's own complaint stands unless it is a guess.
    if case.facts.command:
        return seen.weight < 0.6
    tested = {test.group for test in case.facts.tests if test.passed_on_gpu}
    return bool(tested & set(frameworks()) or case.facts.app or (seen.weight < 0.2 and "cublas" in tested))
