"""A report in the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from rich.text import Text

from gpu_checkup.cli.performance_view import print_speeds, print_use
from gpu_checkup.cli.terminal import Terminal
from gpu_checkup.compat.gpu_code import main_architectures
from gpu_checkup.compat.libraries import component_of
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.report import Report, Software
from gpu_checkup.model.results import TestResult
from gpu_checkup.words import _, later

REASONS = {
    "path": later("opened by its path"),
    "preload": "LD_PRELOAD",
    "rpath": "RPATH",
    "ld-library-path": "LD_LIBRARY_PATH",
    "runpath": "RUNPATH",
    "cache": later("the loader's cache"),
    "system": later("a system folder"),
    "program-folder": later("beside the program"),
    "library-folder": later("beside the library that needs it"),
    "added-folder": later("a folder that the program adds"),
    "current-folder": later("the current folder"),
    "path-variable": "PATH",
}


def print_report(report: Report, every_test: bool, file: TextIO | None = None) -> None:
    terminal = Terminal(file=file)
    terminal.line(terminal.mark(report.verdict), " ", report.summary, style="bold")
    if report.chain:
        terminal.line()
        terminal.table([(terminal.mark(link.state), link.title, link.caption) for link in report.chain])
    if report.facts.plans:
        from gpu_checkup.cli.plan_view import print_plans

        print_plans(terminal, report.facts, every_test)
    if not report.facts.speeds:  # `speed` starts none of them
        _print_software(terminal, report.software)
    print_use(terminal, report.facts)
    print_speeds(terminal, report.facts)
    for finding in report.findings:
        terminal.finding(finding)
    if report.question or report.assumed:
        terminal.line()
    for assumed in report.assumed:
        terminal.line(assumed)
    if report.question:
        terminal.line(_("The text does not decide. {question}", question=report.question), style="bold")
    for consumer in report.facts.consumers:
        if every_test or consumer.name in ("app", "command"):
            _print_libraries(terminal, consumer)
    if report.tests:
        terminal.heading(_("Tests: {counts}", counts=_counts(report.tests)))
        _print_tests(terminal, report.tests, every_test)
    terminal.line()
    target = f"Python: {report.facts.python.python}. " if report.facts.python and report.chain else ""
    terminal.line(target + _("Compatibility data from {date}.", date=report.tables_date), style="dim")


def _print_software(terminal: Terminal, software: Sequence[Software]) -> None:
    """A single one is the chain's last link."""
    if software[1:]:
        terminal.line()
        terminal.table(
            [(terminal.mark(each.state), each.title, each.version or "", each.caption) for each in software]
        )


def _print_libraries(terminal: Terminal, consumer: Consumer) -> None:
    rows: list[tuple[str | Text, str, str]] = []
    for each in consumer.resolutions:
        if component_of(each.name) or not (each.path or each.optional):
            state = "ok" if each.path else "skipped" if each.optional else "error"
            why = f" ({_(REASONS[each.reason])})" if each.reason else ""
            rows.append(
                (terminal.mark(state), each.name, f"{each.path}{why}" if each.path else _("not found"))
            )
            rows += [(" ", "", _("shadows {path}", path=path)) for path in each.shadows]
    if consumer.gpu_code:
        rows.append((" ", _("GPU code"), ", ".join(main_architectures(consumer.gpu_code))))
    if rows:
        name = consumer.file if consumer.name == "app" and consumer.file else consumer.name
        title = (
            _("Libraries for {name} (not the back end for this GPU)")
            if consumer.standby
            else _("Libraries for {name}")
        )
        terminal.heading(title.format(name=name))
        terminal.table(rows)


def _counts(tests: Sequence[TestResult]) -> str:
    return ", ".join(
        f"{count} {_(status)}" for status, count in Counter(test.status for test in tests).items()
    )


def _print_tests(terminal: Terminal, tests: Sequence[TestResult], every_test: bool) -> None:
    if every_test:
        terminal.table(
            [
                (terminal.mark(test.status), test.id, _where(test), f"{test.seconds:.2f} s", _outcome(test))
                for test in tests
            ]
        )
        return
    rows = []
    for group in dict.fromkeys(test.group for test in tests):
        members = [test for test in tests if test.group == group]
        wrong = [test.id.partition(".")[2] for test in members if test.went_wrong]
        if all(test.status == "skipped" for test in members):
            rows.append((terminal.mark("skipped"), group, f"{_('skipped')}: {_(members[0].detail)}"))
        else:
            names = f" ({', '.join(dict.fromkeys(wrong[:4]))}{', ...' if wrong[4:] else ''})" if wrong else ""
            rows.append((terminal.mark("failed" if wrong else "passed"), group, _counts(members) + names))
    terminal.table(rows)


def _where(test: TestResult) -> str:
    return "" if test.gpu is None else f"GPU {test.gpu}"


def _outcome(test: TestResult) -> str:
    return ": ".join(filter(None, (_(test.status), _(test.detail.partition("\n")[0]))))
