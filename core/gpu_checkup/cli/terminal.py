"""Text for people in a terminal. Whatever came from the user's machine is printed as text, never as
markup.
"""

import errno
import re
from collections.abc import Sequence
from typing import TextIO

from rich.console import Console
from rich.text import Text

from gpu_checkup.cli.wrapping import columns, wrapped
from gpu_checkup.model.finding import Edit, Finding, Fix
from gpu_checkup.words import _, later

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NARROWEST, _USUAL_WIDTH, _WIDEST = 10, 80, 110
# (symbol, its ASCII stand-in, style). Colour never carries the meaning alone.
_MARKS = {
    "good": ("✔", "ok", "green"),
    "bad": ("✖", "X", "red"),
    "warning": ("▲", "!", "yellow"),
    "neutral": ("–", "-", "dim"),
    "info": ("i", "i", "cyan"),
}
_MARK_OF = {
    **dict.fromkeys(("ready", "ok", "passed", "works"), "good"),
    **dict.fromkeys(("broken", "error", "failed", "crashed", "timed-out"), "bad"),
    **dict.fromkeys(("warnings", "warning"), "warning"),
    "info": "info",
}
# The model's own words, which are shown as they are.
_SHOWN_VALUES = (
    *(later("proven"), later("likely"), later("possible")),
    *(later("passed"), later("failed"), later("crashed"), later("timed-out"), later("skipped")),
)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1, which means "broken"."""
        raise BrokenPipeError(errno.EPIPE, "The reader has left")


class Terminal:
    def __init__(self, to_errors: bool = False, file: TextIO | None = None) -> None:
        self._console = _Console(
            file=file,
            force_jupyter=False,
            color_system=None if file else "auto",
            stderr=to_errors,
            highlight=False,
            markup=False,
            emoji=False,
            soft_wrap=True,
        )
        if self._console.width < _NARROWEST:  # COLUMNS=0 means that nobody knows
            self._console.width = _USUAL_WIDTH
        self._shown_edits: set[tuple[Edit, ...]] = set()
        self._width = min(self._console.width, _WIDEST)

    def mark(self, state: str) -> Text:
        symbol, plain, style = _MARKS[_MARK_OF.get(state, "neutral")]
        return Text(symbol if self._console.encoding.startswith("utf") else plain, style)

    def line(self, *parts: str | Text, style: str = "") -> None:
        """One line, never wrapped, so that a command in it can be copied."""
        clean = (_CONTROL.sub("?", part) if isinstance(part, str) else part for part in parts)
        self._console.print(Text.assemble(*clean, style=style))

    def heading(self, *parts: str | Text) -> None:
        self.line()
        self.line(*parts, style="bold")

    def paragraph(self, text: str, indent: int = 0, style: str = "", bullet: str = "") -> None:
        first, rest = " " * indent + bullet, " " * (indent + len(bullet))
        lines = wrapped(text, self._width - len(first))
        self.line(first + f"\n{rest}".join(lines) if lines else "", style=style)

    def table(self, rows: Sequence[Sequence[str | Text]], indent: int = 2) -> None:
        widths = [max(columns(str(cell)) for cell in column) for column in zip(*rows, strict=False)]
        for row in rows:
            padded = (
                part
                for cell, width in zip(row[:-1], widths, strict=False)
                for part in (cell, " " * (width - columns(str(cell)) + 2))
            )
            self.line(" " * indent, *padded, row[-1])

    def finding(self, finding: Finding) -> None:
        self.line()
        title = Text(_CONTROL.sub("?", finding.title), "bold")
        self.line(
            self.mark(finding.severity), " ", title, Text(f"  [{finding.id}, {_(finding.confidence)}]", "dim")
        )
        if finding.location:
            self.line("  ", str(finding.location))
        self.paragraph(finding.explanation, 2)
        if finding.to_confirm:
            self.paragraph(_("To confirm: {how}", how=finding.to_confirm), 2)
        for number, fix in enumerate(finding.fixes):
            self.line()
            self.fix(_("Other fix") if number else _("Fix"), fix)
        if finding.evidence:
            self.line()
            self.line("  ", _("Evidence"), style="dim")
        for line in finding.evidence:
            self.paragraph(line, 2, "dim", "- ")

    def fix(self, label: str, fix: Fix) -> None:
        heading = (
            later("{label} (tested: it works): {summary}") if fix.verified else later("{label}: {summary}")
        )
        self.paragraph(_(heading, label=label, summary=fix.summary), 2, "bold")
        if fix.commands and fix.where:
            self.paragraph(_("Paste into {where}:", where=fix.where), 4)
        for line in (line for command in fix.commands for line in command.split("\n")):
            self.line("      ", line, style="cyan")
        if fix.edits and fix.edits in self._shown_edits:
            self.paragraph(_("The same edits as above."), 4)
            return
        self._shown_edits.add(fix.edits)
        for edit in fix.edits:
            self.line("    ", str(edit.location), style="dim")
            for line in edit.as_diff():
                self.line("      ", line, style="green" if line[0] == "+" else "red")
        if fix.note:
            self.paragraph(fix.note, 4)
