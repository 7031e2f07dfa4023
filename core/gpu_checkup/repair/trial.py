"""Checking a clone so that its report can be compared with the target's."""

import os

from msgspec.structs import replace

from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.engine.options import Options
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.report import Report
from gpu_checkup.model.strings import map_strings
from gpu_checkup.probes.environment import is_inside
from gpu_checkup.repair.draft import Draft
from gpu_checkup.repair.results import Blocked
from gpu_checkup.words import _


def without_logs(report: Report) -> Report:
    """A log tells of the past: it is no ground for a repair, and no repair changes it."""
    facts = report.facts
    if not (facts.program and facts.program.logged) and not any(pack.seen for pack in facts.packs):
        return report
    program = facts.program and replace(facts.program, logged=None)
    return diagnose(
        replace(facts, program=program, packs=tuple(replace(each, seen=()) for each in facts.packs))
    )


def options_for_clone(options: Options, facts: Facts, draft: Draft) -> Options:
    """The clone lies where no program would be recognised, so it is told whose it is."""
    program = options.program or (facts.program and replace(facts.program, sets=(), library_folders=()))
    if program:
        moved = (
            draft.inside(each) if os.path.isdir(draft.inside(each)) else each
            for each in program.library_folders
        )
        options = replace(options, program=replace(program, library_folders=tuple(moved)))
    if draft.target.python:
        return replace(options, python=draft.inside(draft.target.python.python))
    assert facts.app is not None
    path = facts.app.path if os.path.isdir(facts.app.path) else os.path.realpath(facts.app.path)
    return replace(options, app=draft.inside(path))


def as_of_target(report: Report, draft: Draft) -> Report:
    sites = report.facts.python.site_folders if report.facts.python else ()
    if draft.target.python and not any(
        is_inside(os.path.realpath(each), os.path.realpath(draft.folder)) for each in sites
    ):
        raise Blocked(_("The copy's Python does not use the copy's packages, so no trial is possible."))
    return map_strings(report, lambda _field, text: draft.outside(text))
