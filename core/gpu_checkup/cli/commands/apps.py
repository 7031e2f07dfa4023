"""`gpu-checkup apps`."""

from argparse import Namespace

from gpu_checkup.cli.output import print_result
from gpu_checkup.engine.program_list import Listed, ProgramList, list_programs
from gpu_checkup.words import _, counted


def run(arguments: Namespace) -> int:
    result = list_programs(extra_folders=arguments.folders, packs=arguments.pack)
    print_result(result, arguments, _print_list)
    return 0


def _print_list(result: ProgramList) -> None:
    from gpu_checkup.cli.commands.envs import search_line
    from gpu_checkup.cli.terminal import Terminal
    from gpu_checkup.diagnose.own_ways import full_title

    terminal = Terminal()
    terminal.line(
        counted("{count} GPU program found.", "{count} GPU programs found.", len(result.apps)), style="bold"
    )
    if result.machine_findings:
        terminal.heading(_("This computer, whichever program you use:"))
    for finding in result.machine_findings:
        terminal.finding(finding)
    for app in result.apps:
        terminal.heading(terminal.mark(app.verdict), f" {full_title(app.program)}: {app.summary}")
        terminal.line(f"  {app.path}", style="dim")
        if step := _next_step(app):
            terminal.paragraph(_("Next: {step}", step=step), 2)
    terminal.line()
    terminal.paragraph(_("No program was run. To test one and get its fixes: gpu-checkup check --app NAME"))
    terminal.paragraph(search_line(result.search), style="dim")


def _next_step(app: Listed) -> str | None:
    faults = [finding for finding in app.findings if finding.severity != "info"]
    return next((fix.summary for finding in faults[:1] for fix in finding.fixes), None)
