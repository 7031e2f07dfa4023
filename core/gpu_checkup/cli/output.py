"""Printing results, as JSON or for people."""

import json
import os
import shutil
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TypeVar

import msgspec

from gpu_checkup.cli.wrapping import columns
from gpu_checkup.engine.progress import Progress
from gpu_checkup.model.report import Report, Software
from gpu_checkup.words import _

T = TypeVar("T")

_CHILDREN_STARTED_SECONDS = 0.3
_MARKS = {"works": ("✔", "ok"), "warning": ("▲", "!"), "broken": ("✖", "X")}
EXIT_STATUS = {"ready": 0, "warnings": 0, "broken": 1, "incomplete": 3}


def print_json(document: object) -> None:
    """In ASCII, so that it survives any console code page and any file name."""
    print(json.dumps(msgspec.to_builtins(document), indent=1))


def print_result(result: T, arguments: Namespace, for_people: Callable[[T], None]) -> None:
    if arguments.json:
        print_json(result)
    else:
        for_people(result)


def load_view_meanwhile(arguments: Namespace) -> None:
    """rich is slow to import, so that happens once the children are at work."""
    if not arguments.json:
        timer = threading.Timer(_CHILDREN_STARTED_SECONDS, import_module, ["gpu_checkup.cli.report_view"])
        timer.daemon = True
        timer.start()


def show_report(report: Report, arguments: Namespace) -> int:
    report, status = through_gate(report, arguments)
    if arguments.json:
        print_json(report)
    else:
        from gpu_checkup.cli.report_view import print_report

        print_report(report, arguments.verbose)
    return status


def through_gate(report: Report, arguments: Namespace) -> tuple[Report, int]:
    """The report under --ignore and --strict, and its exit status."""
    ignored, strict = getattr(arguments, "ignore", ()), getattr(arguments, "strict", False)
    if not ignored and not strict:
        return report, EXIT_STATUS[report.verdict]
    from gpu_checkup.diagnose.gate import gate_verdict, ignoring

    report = ignoring(report, ignored)
    return report, EXIT_STATUS[gate_verdict(report, ignored, strict)]


@contextmanager
def status_line() -> Iterator[Callable[[Progress], None] | None]:
    """A listener that keeps one line of a terminal up to date, under each framework's verdict so far."""
    if not sys.stderr or not sys.stderr.isatty():
        yield None
        return
    width = min(70, max(20, shutil.get_terminal_size().columns - 1))
    said: list[Software] = []

    def show(progress: Progress) -> None:
        for verdict in (each for each in progress.software if each.name not in [it.name for it in said]):
            said.append(verdict)
            print(f"\r{_fitted(_verdict_line(verdict), width)}", file=sys.stderr)
        text = {
            "reading": _("Asking the driver"),
            "testing": _("Testing {names}", names=", ".join(dict.fromkeys(progress.pending))),
            "proving": _("Trying a fix"),
            "experimenting": _("Looking for the cause. {note}", note=progress.note),
        }[progress.stage]
        print(f"\r{_fitted(f'{text}...', width)}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        # The report repeats the verdicts, so they are wiped where the terminal can move up.
        moves = "WT_SESSION" in os.environ or os.environ.get("TERM", "dumb") != "dumb"
        wipe = f"\x1b[{len(said)}A\x1b[J" if said and moves else ""
        print(f"\r{'':{width}}\r{wipe}", end="", file=sys.stderr, flush=True)


def _verdict_line(verdict: Software) -> str:
    is_unicode = (sys.stderr.encoding or "").lower().startswith("utf")
    mark = _MARKS.get(verdict.state, ("–", "-"))[not is_unicode]
    line = " ".join(filter(None, (mark, verdict.title, verdict.version))) + f": {verdict.caption}"
    return "".join(each if each.isprintable() else "?" for each in line)


def _fitted(text: str, width: int) -> str:
    if columns(text) > width:
        while columns(text) > width - 3:
            text = text[:-1]
        text += "..."
    return text + " " * (width - columns(text))
