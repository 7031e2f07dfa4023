"""`gpu-checkup advise`."""

from argparse import Namespace
from datetime import date

from gpu_checkup.cli.consent import warn_before_running
from gpu_checkup.cli.output import print_result
from gpu_checkup.compat.versions import dotted
from gpu_checkup.engine.advise import Request, advice_for
from gpu_checkup.engine.options import Options
from gpu_checkup.model.advice import Advice, Machine
from gpu_checkup.model.finding import Fix
from gpu_checkup.words import _


def run(arguments: Namespace) -> int:
    machine = (tuple(arguments.gpu), arguments.driver, arguments.os, arguments.python_version)
    if arguments.python:
        warn_before_running(Options(python=arguments.python))
    first, *others = arguments.packages
    target = (arguments.python, arguments.installer)
    advice = advice_for(Request(first, *machine, *target, tuple(others), arguments.online, arguments.arch))
    print_result(advice, arguments, _print_advice)
    return 0 if advice.options else 1


def _print_advice(advice: Advice) -> None:
    from gpu_checkup.cli.terminal import Terminal

    terminal = Terminal()
    terminal.paragraph(
        _("{package} for {machine}", package=advice.package, machine=_machine_line(advice.machine)),
        style="bold",
    )
    if advice.options and not (advice.machine.capabilities and advice.machine.driver):
        terminal.paragraph(
            _("The right build depends on the GPU and the driver: give both --gpu and --driver.")
        )
    for number, option in enumerate(advice.options):
        terminal.line()
        fix = Fix(option.summary, option.commands, where=option.where, note=option.note)
        terminal.fix(_("Also works") if number else _("Best"), fix)
        terminal.paragraph(_("Why: {reason}", reason=option.reason), 4)
    if not advice.options:
        terminal.heading(_("No build is known to work as things are."))
    for finding in advice.blockers:
        terminal.finding(finding)
    for alternative in advice.alternatives:
        terminal.line()
        terminal.fix(_("Alternative"), alternative)
    if misfits := [build for build in advice.builds if not build.fits]:
        terminal.heading(_("Builds that do not fit"))
        for build in misfits:
            terminal.paragraph(f"{build.family} ({build.version}): {build.reason}", 2, bullet="- ")
    terminal.line()
    days = (date.today() - date.fromisoformat(advice.tables_date)).days
    when = (
        _("{date}, {days} days ago", date=advice.tables_date, days=days) if days > 1 else advice.tables_date
    )
    terminal.line(_("Compatibility data from {date}.", date=when), style="dim")


def _machine_line(machine: Machine) -> str:
    capabilities = _(" and ").join(map(dotted, dict.fromkeys(machine.capabilities)))
    parts = (
        _("{os} on {processor}", os=machine.os.capitalize(), processor=machine.architecture),
        _("compute capability {number}", number=capabilities) if capabilities else _("GPU unknown"),
        _("driver {driver}", driver=machine.driver) if machine.driver else _("driver unknown"),
        f"Python {machine.python}{'t' if machine.free_threaded else ''}"
        if machine.python
        else _("any Python"),
    )
    return ", ".join(parts)
