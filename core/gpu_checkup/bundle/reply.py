"""Support's answer, meant to end the ticket: every fix in order, and no request for what was sent."""

from collections.abc import Iterator, Sequence

from gpu_checkup.bundle.markdown import code, fenced, fix_blocks, joined, text
from gpu_checkup.bundle.overview import knows_os
from gpu_checkup.bundle.senders_fixes import for_sender
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.languages import ENGLISH, SENDER, nearest_language
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.report import Report
from gpu_checkup.repair.wishes import can_repair
from gpu_checkup.words import _, counted, later, speaking

_CAUSE = {
    "proven": later("The cause: **{title}**"),
    "likely": later("The likely cause: **{title}**"),
    "possible": later("A possible cause: **{title}**"),
}
_IN_A_TERMINAL = ("terminal", "active-environment", "host-if-contained")


def reply(report: Report, language: str | None = None) -> str:
    """For the person whose facts these are, so nothing further is redacted."""
    if language is None:
        return joined(list(_blocks(for_sender(report))))
    with speaking(language_of_sender(report.facts) if language == SENDER else language):
        return reply(diagnose(report.facts))


def language_of_sender(facts: Facts) -> str:
    return nearest_language(facts.system.language or "") or ENGLISH


def _blocks(report: Report) -> Iterator[str]:
    facts = report.facts
    problems = [finding for finding in report.findings if finding.severity != "info"]
    if not problems:
        yield from (text(report.summary), _what_was_checked(facts), *_request(report))
        return
    if problems[0].severity != "error":
        yield text(report.summary)
    # A check's findings all hold. A text's possible causes are rivals, to be tried in turn.
    sure = [each for each in problems if not facts.is_text_only or each.confidence != "possible"]
    steps = sure or problems[:1]
    if steps[1:]:
        yield counted(
            "There is {count} thing to put right.",
            "There are {count} things to put right. Take them in this order.",
            len(steps),
        )
        yield _what_was_checked(facts)
    given: list[Fix] = []
    assumed = " ".join(map(text, report.assumed))
    for number, finding in enumerate(steps, 1):
        yield f"**{number}. {text(finding.title)}**" if steps[1:] else _heading(finding)
        yield text(finding.explanation)
        yield "" if steps[1:] else _what_was_checked(facts)
        yield assumed if number == 1 else ""  # before anything is pasted
        yield from _remedy(finding, given)
    for finding in (each for each in problems if each not in steps):
        yield _("If that does not help, it may be this: **{title}**", title=text(finding.title))
        yield text(finding.explanation)
        yield from _remedy(finding, given)
    yield from _ways_to_do_it(report, given)
    yield text(report.question) if report.question else _closing(facts)


def _heading(finding: Finding) -> str:
    heading = _CAUSE[finding.confidence] if finding.severity == "error" else later("To note: **{title}**")
    return _(heading, title=text(finding.title))


def _remedy(finding: Finding, given: list[Fix]) -> Iterator[str]:
    """Its best fix, which is added to those given, and the others by name."""
    if not finding.fixes:
        return
    fix, *others = finding.fixes
    if fix.commands and any(fix.commands == earlier.commands for earlier in given):
        yield _("The commands above put this right too.")
        return
    given.append(fix)
    yield from fix_blocks(
        _("The fix, which passed a test on your computer") if fix.verified else _("What to do"), fix
    )
    for other in others:
        if other.commands and (
            other in finding.first_fixes or not fix.commands
        ):  # or the first was only advice
            given.append(other)
        yield from fix_blocks(_("Another way"), other) if other in given or not other.commands else ()


def _what_was_checked(facts: Facts) -> str:
    path = facts.python.python if facts.python else ""
    python = code(path) if "/" in path or "\\" in path else ""
    if facts.command:
        program = code(" ".join(facts.command.words)[:200])
    else:
        program = text(facts.program.title) if facts.program else code(facts.app.path) if facts.app else ""
    if program and python:
        return _("This is about {program}, with the Python at {python}.", program=program, python=python)
    if python:
        return _("This is about the Python at {python}.", python=python)
    if program:
        return _("This is about {program}.", program=program)
    return "" if facts.is_text_only else _("No Python or program was checked, only the GPU and its driver.")


def _ways_to_do_it(report: Report, given: Sequence[Fix]) -> Iterator[str]:
    """For someone who has never opened a terminal."""
    system = report.facts.system
    if not any(fix.commands and fix.place in _IN_A_TERMINAL for fix in given):
        return
    if not report.facts.is_text_only and can_repair(report):
        yield _(
            "You need no terminal for this: check the same program in GPU Checkup's window, and press "
            "**Fix it…**. It shows its plan first, and can be undone."
        )
    if system.os == "windows":
        name = {"cmd": "cmd", "bash": "Git Bash"}.get(system.shell, "PowerShell")
        yield _(
            "To paste commands, press the Windows key, type {terminal} and press Enter. Then paste one line "
            "at a time, with Enter after each.",
            terminal=name,
        )
    elif not knows_os(report.facts):
        yield _(
            "To paste commands, open PowerShell on Windows, or Terminal on Linux, from your applications. "
            "Paste one line at a time, with Enter after each."
        )
    elif not (system.container or system.wsl):
        yield _(
            "To paste commands, open Terminal from your applications and press Ctrl+Shift+V. Press Enter "
            "after each line."
        )


def _closing(facts: Facts) -> str:
    if facts.is_text_only:
        return _(
            "If it still fails after that, open GPU Checkup on that computer, choose your program, press "
            "**Export…** and send us the file. It shows what a log cannot."
        )
    return _("If it still fails after that, check again, press **Export…** and send us the new bundle.")


def _request(report: Report) -> Iterator[str]:
    """With no fault to mend: the one thing that would show more."""
    facts = report.facts
    if report.question:
        yield text(report.question)
    elif facts.is_text_only:
        yield _(
            "Please open GPU Checkup on that computer, choose your program, press **Export…** and send us "
            "the file. In a terminal, this writes it:"
        )
        yield fenced(["gpu-checkup check --bundle bundle.zip"])
    elif facts.command or facts.pasted:
        yield _(
            "So what you sent shows no fault in the GPU's set-up, and reinstalling is unlikely to help. "
            "Please tell us what you expected the program to do, and what it did instead."
        )
    else:
        yield (
            _("So the cause is not known yet.")
            if report.verdict == "incomplete"
            else _("So the set-up passed.")
        )
        yield _(
            "If your program fails, paste its error into the window's **Explain** page, test it there, press "
            "**Export…** and send us that file. Or run it as below, and send the bundle.zip that this writes."
        )
        yield fenced([f"gpu-checkup run --bundle bundle.zip -- {_('YOUR COMMAND')}"])
