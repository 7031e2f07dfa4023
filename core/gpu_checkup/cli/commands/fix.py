"""`gpu-checkup fix`."""

import sys
from argparse import Namespace

from gpu_checkup.cli.consent import warn_before_running
from gpu_checkup.cli.output import print_result
from gpu_checkup.cli.questions import ask, require_terminal
from gpu_checkup.cli.report_view import print_report
from gpu_checkup.cli.terminal import Terminal
from gpu_checkup.engine.options import Options
from gpu_checkup.repair.repairer import Repairer
from gpu_checkup.repair.results import Plan, Repair, Update
from gpu_checkup.words import _

_MARKS = {"fixed": "ok", "planned": "info", "nothing-to-fix": "ok", "needs-you": "warning"}
_SUCCESSES = ("fixed", "planned", "nothing-to-fix")


class _Dialogue:
    """On standard error, so that standard output is the result alone."""

    def __init__(self, says_yes: bool) -> None:
        self._says_yes = says_yes
        self._terminal = Terminal(to_errors=True)
        self._stage = ""
        self._is_mid_line = False

    def tell(self, update: Update) -> None:
        if update.stage != self._stage:
            self._stage = update.stage
            self.end_line()
            self._terminal.line(f"{update.text}...", style="dim")
        elif update.stage == "downloading" and sys.stderr.isatty():
            share = "" if update.fraction is None else f" ({update.fraction:.0%})"
            print(f"\r  {update.text + share:60}", end="", file=sys.stderr, flush=True)
            self._is_mid_line = True

    def agree(self, plan: Plan) -> bool:
        self.end_line()
        _print_plan(self._terminal, plan)
        return self._says_yes or ask(_("Try it on a copy, and apply it if it passes?"))

    def end_line(self) -> None:
        if self._is_mid_line:
            print(file=sys.stderr)
            self._is_mid_line = False


def run(arguments: Namespace) -> int:
    if not arguments.yes and not arguments.dry_run:
        require_terminal(
            _("there is no terminal to ask in. Give --yes to repair, or --dry-run for the plan.")
        )
    options = Options(
        python=arguments.python,
        app=arguments.app,
        quick=arguments.quick,
        timeout=arguments.timeout,
        packs=tuple(arguments.pack),
    )
    warn_before_running(options)
    dialogue = _Dialogue(arguments.yes)
    try:
        agree = None if arguments.dry_run else dialogue.agree
        repair = Repairer(options, agree, dialogue.tell).run()
    finally:
        dialogue.end_line()
    print_result(repair, arguments, _print_repair)
    return 0 if repair.outcome in _SUCCESSES else 1


def _print_plan(terminal: Terminal, plan: Plan) -> None:
    terminal.line()
    for title in plan.mends:
        terminal.paragraph(_("To mend: {title}", title=title), style="bold")
    for step in plan.steps:
        terminal.paragraph(step.description, 2, bullet="- ")
    for text in (plan.cost, *plan.cautions):
        terminal.paragraph(text, 2)
    terminal.line()


def _print_repair(repair: Repair) -> None:
    terminal = Terminal()
    if repair.outcome == "planned" and repair.plan:
        _print_plan(terminal, repair.plan)
    elif repair.outcome not in _SUCCESSES:
        print_report(repair.after if repair.applied and repair.after else repair.before, False)
        terminal.line()
    for attempt in repair.attempts:
        if attempt.reason != repair.message and (attempt.steps or repair.outcome not in _SUCCESSES):
            terminal.paragraph(_("Given up: {reason}", reason=attempt.reason), style="dim")
    terminal.line(terminal.mark(_MARKS.get(repair.outcome, "error")), " ", repair.message, style="bold")
    if repair.outcome == "fixed" and repair.after:
        terminal.paragraph(repair.after.summary, 2)
    for note in repair.notes:
        terminal.paragraph(note, 2)
    if repair.applied:
        terminal.paragraph(_("`gpu-checkup undo`, with the same --python or --app, takes it back."), 2)
