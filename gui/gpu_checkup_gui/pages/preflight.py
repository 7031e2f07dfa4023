"""Whether a project's files will work, before anything is installed."""

import os
from collections.abc import Iterator, Sequence

from PySide6.QtWidgets import QWidget

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.report import Report
from gpu_checkup_gui import dialogs, theme
from gpu_checkup_gui.controller import Controller
from gpu_checkup_gui.pages.machine_page import Description, MachinePage
from gpu_checkup_gui.target import short_path
from gpu_checkup_gui.text import tr
from gpu_checkup_gui.view import View
from gpu_checkup_gui.widgets.basics import Button, ElidedLabel, Label, column, panel
from gpu_checkup_gui.widgets.finding_card import FindingCard
from gpu_checkup_gui.widgets.notices import banner, next_step
from gpu_checkup_gui.widgets.text_block import TextBlock
from gpu_checkup_gui.wording import TONES


def _judge(paths: Sequence[str], machine: Description | Facts | None) -> Report:
    from gpu_checkup.engine.preflight import PreflightOptions, preflight

    if isinstance(machine, Description):
        return preflight(paths, PreflightOptions(**machine._asdict()))
    return preflight(paths, PreflightOptions(), machine)


class PreflightPage(MachinePage):
    def __init__(self, controller: Controller) -> None:
        super().__init__(controller, tr("Before installing"))
        self.report: Report | None = None
        self._paths: tuple[str, ...] = ()
        self._asked: object = None
        self._task = controller.new_task()
        self._name = ElidedLabel(role="strong")
        choose = Button(tr("Choose a file…"), self._choose, "folder")
        self._again = Button(tr("Read again"), lambda: self.open_paths(self._paths), "again")
        self.lay_out(choose, self._again, self._name, grow=self._name)

    def open_paths(self, paths: Sequence[str]) -> None:
        self._paths, self._asked = tuple(paths), None
        self.refresh()

    def display(self, view: View) -> None:
        machine = self.description(view) or (view.facts if view.report else None)
        is_waiting = view.is_running and not isinstance(machine, Description)
        question = (self._paths, None if is_waiting else machine, is_waiting)
        if question == self._asked:
            return
        self._asked, self.report, paths = question, None, self._paths
        self._task.cancel()
        self._again.setEnabled(bool(paths))
        self._name.setText(", ".join(map(short_path, paths)))
        if not paths:
            self.sheet.set_cards([_introduction()])
            return
        self.sheet.set_cards([banner("busy", tr("Reading…"))])
        if not is_waiting:
            self._task.start(
                lambda _: _judge(paths, machine),
                self._show,
                lambda message: self.sheet.set_cards(
                    [banner("warning", tr("This cannot be judged."), message)]
                ),
            )

    def _choose(self) -> None:
        if path := dialogs.ask_for_file(self, tr("Choose a requirements file, a lock file or a Dockerfile")):
            self.open_paths([path])

    def _show(self, report: Report) -> None:
        self.report = report
        describe = [] if report.facts.gpus else [Button(tr("Describe a computer"), self.start_describing)]
        summary = report.summary
        for plan in report.facts.plans:  # the whole path stands above
            summary = summary.replace(plan.path, os.path.basename(plan.path))
        verdict = banner(TONES[report.verdict], summary, "", *describe)
        self.sheet.set_cards([verdict, *map(FindingCard, report.findings), *_builds(report.facts)])


def _introduction() -> QWidget:
    text = tr(
        "Drop a requirements.txt, pyproject.toml, lock file, environment.yml, Dockerfile, wheel or project "
        "folder on the window. Nothing is run, built or downloaded."
    )
    return next_step(tr("Will it work on this GPU?"), text)


def _builds(facts: Facts) -> Iterator[QWidget]:
    from gpu_checkup.diagnose.plans.wording import build_caption, not_looked_up_caption, platform_caption

    for plan in facts.plans:
        lines = [
            f"{each.name} {each.version}: {text}" for each in plan.packages if (text := build_caption(each))
        ]
        title = tr("What {} would install").format(os.path.basename(plan.path))
        known: list[QWidget] = [TextBlock("\n".join(lines), title)] if lines else []
        unknown = [Label(text, "muted")] if (text := not_looked_up_caption(plan)) else []
        if known or unknown:
            about = Label(platform_caption(plan, facts), "muted")
            yield panel("card", column(Label(title, "title"), about, *known, *unknown), theme.PADDING)
