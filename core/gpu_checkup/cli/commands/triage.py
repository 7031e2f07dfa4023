"""`gpu-checkup triage`."""

from argparse import Namespace
from collections.abc import Sequence

from gpu_checkup.bundle.overview import one_line
from gpu_checkup.bundle.triage import Group, Total, Triage, Wiring, to_csv, triage
from gpu_checkup.bundle.write import check_destination, write_atomically
from gpu_checkup.cli.output import print_result
from gpu_checkup.words import _, counted

_SHOWN_FILES = 2


def run(arguments: Namespace) -> int:
    if arguments.csv is not None:
        check_destination(arguments.csv)
    result = triage(arguments.folder)
    if arguments.csv is not None:
        write_atomically(to_csv(result).encode(), arguments.csv)
    print_result(result, arguments, _print)
    return 0


def _print(result: Triage) -> None:
    from rich.text import Text

    from gpu_checkup.cli.terminal import Terminal

    terminal = Terminal()
    if not result.rows and not result.bad:
        terminal.line(_("There are no bundles or tickets under {folder}.", folder=one_line(result.folder)))
    if result.rows:
        terminal.line(_what_was_read(result), style="bold")
        terminal.line()
        terminal.table(
            [
                (terminal.mark(each.verdict), str(each.count), _cause(each), one_line(each.title)[:80])
                for each in result.totals
            ]
        )
        terminal.heading(_("By GPU and driver"))
        rows: list[Sequence[str | Text]] = [(" ", _("Count"), _("Cause"), _("GPU"), _("Driver"), _("Files"))]
        rows += [(terminal.mark(group.verdict), *_cells(group)) for group in result.groups]
        terminal.table(rows)
    if result.wirings:
        terminal.heading(_("By links and NCCL's variables"))
        heading = (_("Count"), _("Broken"), _("Links"), "/dev/shm", _("Variables"), _("Files"))
        terminal.table([heading, *map(_wiring_cells, result.wirings)])
    if result.bad:
        title = counted("{count} file could not be read", "{count} files could not be read", len(result.bad))
        terminal.heading(title)
        terminal.table([(one_line(each.file), one_line(each.reason)) for each in result.bad])
    if result.ignored:
        terminal.line()
        terminal.line(
            _("Left out, as neither bundle nor text: {files}", files=_some(result.ignored)), style="dim"
        )


def _what_was_read(result: Triage) -> str:
    tickets = sum(row.source == "ticket" for row in result.rows)
    bundles = len(result.rows) - tickets
    parts = (
        bundles and counted("{count} bundle", "{count} bundles", bundles),
        tickets and counted("{count} ticket", "{count} tickets", tickets),
    )
    return _("By cause: {files}", files=", ".join(part for part in parts if part))


def _cause(group: Group | Total) -> str:
    return group.cause or f"({group.verdict})"


def _some(files: Sequence[str]) -> str:
    shown, more = one_line(", ".join(files[:_SHOWN_FILES])), len(files) - _SHOWN_FILES
    return _("{files} and {count} more", files=shown, count=more) if more > 0 else shown


def _wiring_cells(wiring: Wiring) -> list[str]:
    links = "; ".join(filter(None, (wiring.links, wiring.pcie)))
    texts = (one_line(text)[:100] or "-" for text in (links, wiring.shared_memory, wiring.nccl))
    return [str(len(wiring.files)), str(wiring.broken), *texts, _some(wiring.files)]


def _cells(group: Group) -> list[str]:
    gpu, driver = one_line(group.gpu)[:60] or "-", one_line(group.driver)[:20] or "-"
    return [str(group.count), _cause(group), gpu, driver, _some(group.files)]
