"""`gpu-checkup diff`."""

from argparse import Namespace
from itertools import groupby

from gpu_checkup.bundle.compare import AREA_TITLES, Comparison, compare
from gpu_checkup.bundle.overview import one_line
from gpu_checkup.bundle.read import open_bundle
from gpu_checkup.cli.output import print_result
from gpu_checkup.words import _


def run(arguments: Namespace) -> int:
    comparison = compare(open_bundle(arguments.first), open_bundle(arguments.second))
    print_result(comparison, arguments, lambda each: _print(each, arguments.first, arguments.second))
    return 0


def _print(comparison: Comparison, first: str, second: str) -> None:
    from gpu_checkup.cli.terminal import Terminal

    terminal = Terminal()
    sides = (("A", comparison.first_verdict, first), ("B", comparison.second_verdict, second))
    terminal.table(
        [(side, terminal.mark(verdict), _(verdict), one_line(file)) for side, verdict, file in sides], 0
    )
    terminal.heading(comparison.summary)
    for area, rows in groupby(comparison.rows, lambda row: row.area):
        terminal.heading(_(AREA_TITLES[area]))
        if area == "packages":  # there may be hundreds, and their values are short
            table = [(one_line(row.what), _shown(row.first), _shown(row.second)) for row in rows]
            terminal.table([("", "A", "B"), *table])
            continue
        said = set()
        for row in rows:
            terminal.line("  ", one_line(row.what), style="cyan")
            terminal.table([("A", _shown(row.first)), ("B", _shown(row.second))], 4)
            if row.why and row.why not in said:
                terminal.paragraph(row.why, 4, "dim")
                said.add(row.why)


def _shown(value: str | None) -> str:
    return _("(none)") if value is None else one_line(value) or _("(empty)")
