"""Putting a program's own way of being mended among a finding's fixes."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.compat.applications import applications
from gpu_checkup.compat.packages import PackageRecord, frameworks
from gpu_checkup.diagnose.causes.app_bug import APP_BUG
from gpu_checkup.diagnose.causes.program import PROGRAM_MESSAGE
from gpu_checkup.diagnose.kind import Cause, fix
from gpu_checkup.model.actions import Action, Install, Run, SetVariable, ShellLine
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.program import OwnFix, Pack, Program
from gpu_checkup.words import _


def full_title(program: Program) -> str:
    """Such as "ComfyUI (portable)" or "Forge (Pinokio)"."""
    manager = applications().get(program.manager or "")
    detail = manager.title if manager else program.edition
    return f"{program.title} ({detail})" if detail and detail != program.title else program.title


def with_own_ways(cause: Cause, facts: Facts) -> Cause:
    finding, fixes = cause.finding, [_in_the_launcher(each, facts.program) for each in cause.finding.fixes]
    for own, pack in _own_fixes(facts):
        if _applies(own, cause, facts):
            fixes = _with(own, pack, fixes, facts)
    if finding.id in (APP_BUG.id, PROGRAM_MESSAGE.id):
        fixes += _where_to_report(facts)
    return cause.amended(fixes=tuple(fixes))


def _records(program: Program | None) -> list[PackageRecord]:
    names = (program.name, program.manager) if program else ()
    return [applications()[name] for name in names if name in applications()]


def _own_fixes(facts: Facts) -> Iterator[tuple[OwnFix, Pack | None]]:
    yield from ((own, None) for record in _records(facts.program) for own in record.program.fixes)
    yield from ((own, pack) for pack in facts.packs for own in pack.fixes)


def _applies(own: OwnFix, cause: Cause, facts: Facts) -> bool:
    edition = facts.program.edition if facts.program else None
    binaries = facts.app.binaries if facts.app else ()
    system = ("windows" if binaries[0].kind == "pe" else "linux") if binaries else facts.system.os
    return (
        cause.finding.id in own.causes
        and cause.finding.severity != "info"
        and own.os in (None, system)
        and (not own.editions or edition in own.editions)
        and _is_about(own.about, cause, facts)
    )


def _is_about(framework: str | None, cause: Cause, facts: Facts) -> bool:
    """A program's installer does not mend a framework that one of its add-ons brought."""
    concerned = {cause.consumer, *cause.finding.subjects} & set(frameworks())
    own = [name for record in _records(facts.program) for name in record.program.frameworks]
    wanted = {framework} if framework else set(own)
    return not concerned or not wanted or bool(concerned & wanted)


def _with(own: OwnFix, pack: Pack | None, fixes: list[Fix], facts: Facts) -> list[Fix]:
    if pack:  # whatever a bundle claims for it, it gets no actions and hides nothing
        new = pack_fix(pack, _filled(own.summary, fixes, facts), _filled(own.note, fixes, facts))
        return [*fixes, new] if own.order == "last" else [new, *fixes]
    if own.order == "note":
        return [
            replace(each, note=" ".join(filter(None, (each.note, _filled(_(own.note), [each], facts)))))
            if _installs(each)
            else each
            for each in fixes
        ]
    note = _filled(_(own.note), fixes, facts) if own.note else None
    new = Fix(_(own.summary), note=note, actions=_actions(own, facts))
    return {"only": [new], "first": [new, *fixes], "last": [*fixes, new]}[own.order]


def pack_fix(pack: Pack, summary: str, note: str = "") -> Fix:
    said = _("{summary} (from the pack for {title})", summary=summary.removesuffix("."), title=pack.title)
    return Fix(said, note=note or None, pack=pack.title)


def _installs(fix: Fix) -> list[Install]:
    return [action for action in fix.actions if isinstance(action, Install)]


def _filled(text: str, fixes: list[Fix], facts: Facts) -> str:
    """Not by `format`, which would let a pack's text look inside the values."""
    words: list[str] = []
    for install in [install for each in fixes for install in _installs(each)][:1]:
        words += [*install.requirements, *(["--index-url", install.index_url] if install.index_url else [])]
    folder = facts.program.folder if facts.program else ""
    return text.replace("{requirements}", " ".join(words)).replace("{folder}", folder or _("its folder"))


def _actions(own: OwnFix, facts: Facts) -> tuple[Action, ...]:
    if own.line:
        return (ShellLine(own.line),)
    folder = facts.program.folder if facts.program else ""
    return (
        (Run(tuple(word.replace("{folder}", folder) for word in own.command)),)
        if own.command and folder
        else ()
    )


def _in_the_launcher(general: Fix, program: Program | None) -> Fix:
    """A variable that the launcher sets cannot be changed from a terminal."""
    own = {change.variable for change in program.sets} if program else set()
    settings = [each for each in general.actions if isinstance(each, SetVariable) and each.variable in own]
    if program is None or not settings or settings[0].temporary:
        return general
    name, value = settings[0].variable, settings[0].value
    return fix(
        "In {files}, remove the line that sets {name}"
        if value is None
        else "In {files}, set {name} to {value}",
        note="The launcher sets it at each start. Open that file with a text editor; it is in {folder}.",
        files=program.script_with(name),
        name=name,
        value=value,
        folder=program.folder,
    )


def _where_to_report(facts: Facts) -> Iterator[Fix]:
    for pack in facts.packs:
        if pack.report_to:
            yield pack_fix(pack, _("Report it at {address}", address=pack.report_to))
    for record in _records(facts.program)[:1]:
        if record.program.report_to:
            yield fix("Report it at {address}", address=record.program.report_to)
