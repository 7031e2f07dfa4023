"""What a program's latest log and its packs' messages add to the rules' causes."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.app_bug import APP_BUG
from gpu_checkup.diagnose.causes.program import PROGRAM_MESSAGE
from gpu_checkup.diagnose.causes.unexplained import NOT_TESTED, TEST_FAILED
from gpu_checkup.diagnose.kind import Cause, Suspicion, fix
from gpu_checkup.diagnose.own_ways import pack_fix
from gpu_checkup.diagnose.text.ranking import rank
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.program import Pack, PackMessage
from gpu_checkup.words import _

_TELLING = 0.25  # the least weight at which a log's message is worth the user's attention


def with_messages(case: Case, causes: Sequence[Cause]) -> list[Cause]:
    found = _with_log(case, list(causes))
    for pack in case.facts.packs:
        for message in reversed(pack.seen):
            found = _with_pack_message(case, found, pack, message)
        if pack.problem:
            note = PROGRAM_MESSAGE.finding(
                "A pack could not be used in full", "{problem}", problem=pack.problem
            )
            found.append(Cause(replace(note, severity="info", evidence=(pack.path,))))
    return found


def _with_log(case: Case, causes: list[Cause]) -> list[Cause]:
    """A log tells of an earlier run, so what the check does not confirm is at most a warning."""
    facts, program = case.facts, case.facts.program
    if program is None or program.logged is None:
        return causes
    with_text = Case(replace(facts, pasted=program.logged), case.kinds)
    suspicions = [each for each in rank(with_text, program.logged) if each.symptoms]
    confirmed = {each.id: each for each in suspicions}
    causes = [
        cause.quoting(_log_line(confirmed[cause.finding.id], program.log))
        if cause.finding.id in confirmed
        else cause
        for cause in causes
    ]
    first = next((each for each in suspicions if each.weight >= _TELLING), None)
    if first is None or any(
        cause.finding.severity == "error" or cause.finding.id == first.id for cause in causes
    ):
        return causes
    kind = case.kinds[first.id]
    if kind.lies_in == "use" and kind.from_text and kind is not APP_BUG:
        finding = replace(kind.from_text(with_text, first), severity="warning")
    else:
        finding = PROGRAM_MESSAGE.finding(
            "The last run of {title} reported a GPU fault",
            "The check found no cause for it, so it may have passed. The log says: {line}",
            fix("Start {title} again, and then check again", title=program.title),
            title=program.title,
            line=first.symptoms[0].line,
        )
        # Where its own framework has just computed, the log is out of date.
        has_passed = any(case.outcome(each) == "passed" for each in case.frameworks)
        finding = replace(finding, severity="info" if has_passed else "warning", confidence="possible")
    return [Cause(finding).quoting(_log_line(first, program.log)), *causes]


def _log_line(seen: Suspicion, log: str | None) -> str:
    return _("{log} says: {line}", log=log, line=seen.symptoms[0].line)


def _with_pack_message(case: Case, causes: list[Cause], pack: Pack, message: PackMessage) -> list[Cause]:
    line = _("The pack for {title} knows this line: {line}", title=pack.title, line=message.line)
    fixes = (pack_fix(pack, message.fix),) if message.fix else ()
    same = next((cause for cause in causes if cause.finding.id == message.cause), None)
    if same:
        joined = same.amended(fixes=(*fixes, *same.finding.fixes))
        return [joined.quoting(line), *(cause for cause in causes if cause is not same)]
    is_old = not (case.facts.command or case.is_text_only) and bool(
        case.facts.program and case.facts.program.log
    )
    finding = Finding(
        message.cause if message.cause and message.cause in case.kinds else PROGRAM_MESSAGE.id,
        "warning" if is_old else message.severity,
        "likely",
        message.title,
        _("The pack for {title} says: {text}", title=pack.title, text=message.explanation or message.title),
        (line, pack.path),
        fixes,
    )
    rest = [cause for cause in causes if not _is_a_guess(cause)]
    proven = [
        cause for cause in rest if cause.finding.confidence == "proven" and cause.finding.severity == "error"
    ]
    return [*proven, Cause(finding), *(cause for cause in rest if cause not in proven)]


def _is_a_guess(cause: Cause) -> bool:
    """Given only because nothing explained the command's failure."""
    is_of_command = bool(cause.explains) and all(test.group == "command" for test in cause.explains)
    return (cause.finding.id in (NOT_TESTED.id, TEST_FAILED.id) and is_of_command) or (
        cause.finding.id == APP_BUG.id and cause.finding.confidence == "possible"
    )
