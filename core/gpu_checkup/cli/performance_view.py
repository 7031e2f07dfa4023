"""Measured speed, and a command's use of the GPU, in the terminal."""

import sys

from rich.text import Text

from gpu_checkup.cli.terminal import Terminal
from gpu_checkup.diagnose.evidence import gpu_label
from gpu_checkup.diagnose.speed import (
    against_ceiling,
    ceiling_note,
    is_low,
    rate_amount,
    rate_title,
    readings,
)
from gpu_checkup.diagnose.use import state_of_use, use_figures, use_headline
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.speed import Rate
from gpu_checkup.words import _

_BAR_CELLS = 20


def print_use(terminal: Terminal, facts: Facts) -> None:
    state = state_of_use(facts)
    if state and facts.command and (use := facts.command.gpu_use):
        terminal.line()
        terminal.paragraph(" ".join([use_headline(use, state), *use_figures(use)]), 2)


def print_speeds(terminal: Terminal, facts: Facts) -> None:
    names = {gpu.cuda_index: gpu_label(gpu) for gpu in facts.visible_gpus}
    for speed in facts.speeds:
        terminal.heading(_("GPU {index}: {text}", index=speed.gpu, text=names.get(speed.gpu, "")))
        amounts = [rate_amount(rate.kind, rate.measured) for rate in speed.rates]
        width = max(map(len, amounts), default=0)
        terminal.table(
            [
                (rate_title(rate), amount.rjust(width), _bar(rate), against_ceiling(rate))
                for rate, amount in zip(speed.rates, amounts, strict=True)
            ]
        )
        if rows := list(readings(speed).values()):
            terminal.line()
            terminal.table(rows)
    if any(speed.rates for speed in facts.speeds):
        terminal.line()
        terminal.paragraph(ceiling_note(), 2, "dim")


def _bar(rate: Rate) -> Text:
    if rate.share is None:
        return Text(" " * _BAR_CELLS)
    full, empty = "█░" if (sys.stdout.encoding or "").lower().startswith("utf") else "#."
    cells = round(_BAR_CELLS * min(max(rate.share, 0), 1))
    return Text.assemble(
        (full * cells, "yellow" if is_low(rate) else "cyan"), (empty * (_BAR_CELLS - cells), "dim")
    )
