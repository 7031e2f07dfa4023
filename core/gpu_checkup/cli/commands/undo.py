"""`gpu-checkup undo`."""

from argparse import Namespace

from gpu_checkup.cli.output import print_json
from gpu_checkup.cli.questions import ask, require_terminal
from gpu_checkup.cli.terminal import Terminal
from gpu_checkup.engine.options import Options
from gpu_checkup.errors import InputError
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.repair import history
from gpu_checkup.repair.history import Kept
from gpu_checkup.repair.register import registered
from gpu_checkup.repair.results import Refusal, size_text
from gpu_checkup.repair.store import recover
from gpu_checkup.repair.target import root_of
from gpu_checkup.words import _


def run(arguments: Namespace) -> int:
    if not arguments.list and not arguments.yes:
        require_terminal(_("there is no terminal to ask in. Give --yes, or --list to see what is kept."))
    root = root_of(Options(python=arguments.python, app=arguments.app), user_variables())
    for message in recover(root) if root else ():
        Terminal(to_errors=True).paragraph(message)
    try:
        if arguments.list:
            is_named = arguments.python or arguments.app
            return _list([*filter(None, [root]), *([] if is_named else registered("kept"))], arguments.json)
        if root is None:
            raise InputError(
                _("no Python is active. Give --python or --app; --list shows what can be undone.")
            )
        return _change(root, arguments)
    except Refusal as reason:
        return _finish(arguments, "not-undone", str(reason))


def _list(roots: list[str], as_json: bool) -> int:
    found = [kept for kept in map(history.kept_in, dict.fromkeys(roots)) if kept.repairs or kept.unreadable]
    if as_json:
        print_json({"targets": found})
    elif not found:
        Terminal().line(_("There is no repair to undo."))
    for kept in () if as_json else found:
        _print_kept(Terminal(), kept, len(kept.repairs))
    return 0


def _change(root: str, arguments: Namespace) -> int:
    kept = history.kept_in(root)
    if not kept.repairs and kept.unreadable:
        raise Refusal(kept.unreadable[0])
    if not kept.repairs:
        return _finish(arguments, "nothing-to-undo", _("There is no repair to undo in {path}.", path=root))
    warnings = [] if arguments.free else history.changes_since(root)
    terminal = Terminal(to_errors=True)
    _print_kept(terminal, kept, len(kept.repairs) if arguments.free else 1)
    for warning in warnings:
        terminal.paragraph(warning, style="yellow")
    question = _("Delete the kept copies? The repairs stay for good.") if arguments.free else _("Undo it?")
    if not arguments.yes and not ask(question):
        raise Refusal(_("Nothing was changed."))
    if arguments.free:
        history.free(root)
        return _finish(arguments, "freed", _("Freed {size}.", size=size_text(kept.kept_bytes)))
    history.undo(root)
    message = _("{path} is as it was before the repair.", path=root)
    return _finish(arguments, "undone", message, steps=kept.repairs[0].steps, warnings=warnings)


def _print_kept(terminal: Terminal, kept: Kept, count: int) -> None:
    terminal.line(
        _("{path}: the kept copies take {size}", path=kept.path, size=size_text(kept.kept_bytes)),
        style="bold",
    )
    for repair in kept.repairs[:count]:
        terminal.paragraph(f"{repair.made_at}  {'; '.join(repair.mends)}", 2)
        for step in repair.steps:
            terminal.paragraph(step.description, 4, bullet="- ")
    for reason in kept.unreadable:
        terminal.paragraph(reason, 2, style="yellow")


def _finish(arguments: Namespace, outcome: str, message: str, **more: object) -> int:
    if arguments.json:
        print_json({"outcome": outcome, "message": message, **more})
    else:
        Terminal().paragraph(message)
    return 1 if outcome == "not-undone" else 0
