"""`gpu-checkup envs`."""

from argparse import Namespace

from gpu_checkup.cli.output import print_result
from gpu_checkup.collect.discovery.search import Search
from gpu_checkup.engine.survey import Survey, survey
from gpu_checkup.words import _, counted, later

_VERDICTS = {
    "broken": later("broken"),
    "warnings": later("warnings"),
    "no-fault-found": later("no fault in its files"),
    "no-framework": later("no framework"),
}


def run(arguments: Namespace) -> int:
    result = survey(extra_folders=arguments.folders)
    print_result(result, arguments, _print_survey)
    return 0


def _print_survey(result: Survey) -> None:
    from gpu_checkup.cli.terminal import Terminal

    terminal = Terminal()
    count = len(result.environments)
    found = counted("{count} Python environment found.", "{count} Python environments found.", count)
    terminal.line(found, style="bold")
    if result.machine_findings:
        terminal.heading(_("This computer, whichever environment you use:"))
    for finding in result.machine_findings:
        terminal.finding(finding)
    for entry in result.environments:
        terminal.line()
        state = _(_VERDICTS[entry.verdict])
        if entry.verdict == "no-fault-found" and entry.judged_from == "build":
            state = _("no fault in its build")
        active = f" ({_('active')})" if entry.source == "active" else ""
        label = f"{entry.label}{active}: {state}"
        terminal.line(terminal.mark(entry.verdict), " ", label, style="bold" if entry.frameworks else "")
        terminal.line(f"  {entry.python} ({entry.kind})", style="dim")
        for finding in entry.findings:
            terminal.line("  ", terminal.mark(finding.severity), f" {finding.title}  [{finding.id}]")
    terminal.line()
    terminal.paragraph(
        _("No environment was run. To test one and get its fixes: gpu-checkup check --python PATH")
    )
    if count := sum(bool(each.frameworks) and each.judged_from == "build" for each in result.environments):
        judged = counted(
            "{count} environment with a framework was judged from package versions and GPU code alone, "
            "without following the libraries that would load.",
            "{count} environments with a framework were judged from package versions and GPU code alone, "
            "without following the libraries that would load.",
            count,
        )
        terminal.paragraph(judged, style="dim")
    terminal.paragraph(search_line(result.search), style="dim")


def search_line(search: Search) -> str:
    budget = search.budget
    if "seconds" in search.limits_hit:
        limit = _(
            "The search stopped at its limit of {time:g} s, so some may be missing.", time=budget.seconds
        )
    elif "folders" in search.limits_hit:
        limit = _(
            "The search stopped at its limit of {count} folders, so some may be missing.",
            count=budget.folders,
        )
    else:
        limit = _("Deeper folders were left out.") if search.limits_hit else ""
    searched = _(
        "Folders searched: {count}, at most {depth} levels deep.",
        count=search.folders_searched,
        depth=budget.depth,
    )
    return " ".join(filter(None, (searched, limit, _("To search elsewhere, add --in FOLDER."))))
