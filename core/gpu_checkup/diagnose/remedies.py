"""What to say of each kind of setting that an experiment has blamed, and how to change it for good."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpu_checkup.compat.limits import LIMITS
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.compat.variables import is_allowed_variable
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.kind import fix
from gpu_checkup.model.actions import Run, SetVariable, Snippet
from gpu_checkup.model.experiment import Setting, SettingKind
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.system import Limit
from gpu_checkup.words import _, listed


class Remedy(NamedTuple):
    culprit: str  # for a list of several
    title: str
    why: str
    evidence: str | None
    fixes: tuple[Fix, ...]  # the first is the change that was tried


def remedy_for(setting: Setting, culprits: Sequence[Setting], case: Case) -> Remedy:
    if setting.kind == "entry":
        return _entries([each for each in culprits if (each.kind, each.name) == ("entry", setting.name)])
    return _REMEDIES[setting.kind](setting, case)


def _variable(setting: Setting, case: Case) -> Remedy:
    name = setting.name
    shown = _('{name} is "{value}".', name=name, value=setting.value) if setting.value is not None else None
    return Remedy(
        name,
        _("The variable {name} breaks it", name=name),
        _("The GPU and the driver are not at fault."),
        shown or _("{name} is set. Its value is left out, since it may be a secret.", name=name),
        (fix("Remove {name}, or correct its value", SetVariable(name, None), name=name),),
    )


def _entries(settings: Sequence[Setting]) -> Remedy:
    name, rest = settings[0].name, settings[0].cure
    entries = listed(
        [each.value or _("entry {number}", number=(each.position or 0) + 1) for each in settings]
    )
    if is_allowed_variable(name):
        fixes: tuple[Fix, ...] = (
            fix("Take {entries} out of {name}", SetVariable(name, rest), entries=entries, name=name),
        )
    else:
        fixes = (
            fix(
                "Take {entries} out of {name}",
                note="The rest of its value is left out here, since it may be a secret.",
                entries=entries,
                name=name,
            ),
            fix("If you need none of it, remove {name}", SetVariable(name, None), name=name),
        )
    culprit = _("{entries} in {name}", entries=entries, name=name)
    return Remedy(
        culprit,
        _("Part of {name} breaks it: {entries}", entries=entries, name=name),
        _("The rest of {name} can stay.", name=name),
        None,
        fixes,
    )


def _limit(setting: Setting, case: Case) -> Remedy:
    what, limit = _(LIMITS[setting.name].title), case.system.limits[setting.name]
    return Remedy(
        _("the limit on {what}", what=what),
        _("The limit on {what} breaks it", what=what),
        _("The GPU and the driver are not at fault."),
        limit_line(setting.name, limit),
        (raise_limit(setting.name, None if setting.cure is None else int(setting.cure), limit),),
    )


def limit_line(name: str, limit: Limit) -> str:
    kind = LIMITS[name]
    if limit.hard == limit.soft:
        return _(
            "`ulimit {flag}` is {value}, as a hard limit.", flag=kind.flag, value=limit.soft // kind.unit
        )
    return _("`ulimit {flag}` is {value}.", flag=kind.flag, value=limit.soft // kind.unit)


def raise_limit(name: str, to: int | None, limit: Limit) -> Fix:
    kind = LIMITS[name]
    if limit.hard is None or to is not None:
        return fix(
            "Change the limit, in the terminal that starts your program",
            Run(("ulimit", "-S", kind.flag, "unlimited" if to is None else str(to // kind.unit))),
            note="To keep it so, find the `ulimit {flag}` in your shell's start-up files or your job script, "
            "and remove it.",
            flag=kind.flag,
        )
    return fix(
        "Start from a new terminal or job that does not run `ulimit {flag}`",
        note="A hard limit cannot be raised from within. It is set in a job script, in the shell's start-up "
        "files, in /etc/security/limits.conf, by a scheduler's limit on virtual memory, or by a container's "
        "--ulimit.",
        flag=kind.flag,
    )


def _cache(setting: Setting, case: Case) -> Remedy:
    name, old = setting.name, setting.value
    renew = fix("Point {name} at a new, empty folder", name=name)
    return Remedy(
        _("the cache of {name}", name=name),
        _("A cache of compiled kernels breaks it"),
        _("What it holds is damaged or was made for other software, or it cannot be written to."),
        _("It passes with {name} pointing at an empty folder.", name=name),
        (fix("Delete or rename {folder}; its kernels are compiled again", folder=old), renew)
        if old
        else (renew,),
    )


def _user_site(setting: Setting, case: Case) -> Remedy:
    return Remedy(
        _("a package in {folder}", folder=setting.value),
        _("A package in your user folder breaks it"),
        _("Python takes what `pip install --user` put there ahead of the environment's own packages."),
        _("The user's own packages are in {folder}.", folder=setting.value),
        (fix("Have Python leave that folder out", SetVariable(setting.name, setting.cure)),),
    )


def _folder(setting: Setting, case: Case) -> Remedy:
    return Remedy(
        _("the working folder"),
        _("Something in the working folder breaks it"),
        _("A library, a module or a settings file there is picked up, or the folder cannot be written to."),
        _("It fails in {folder}, and passes in an empty folder.", folder=setting.value),
        (
            fix(
                "Start it from another folder, or move things out of {folder} until it passes",
                folder=setting.value,
            ),
        ),
    )


def _module(setting: Setting, case: Case) -> Remedy:
    path = setting.value or setting.name
    return Remedy(
        path,
        _("A file of yours hides the module {name}", name=setting.name),
        _("Python looks beside the script first, so `import {name}` gets that file.", name=setting.name),
        _("{path} has the name of an installed module.", path=path),
        (fix("Rename {path}", path=path),),
    )


def _gpu(setting: Setting, case: Case) -> Remedy:
    return Remedy(
        _("the choice of GPU"),
        _("It fails on one GPU, and works on another"),
        _("The first may be full, faulty, or of a kind that this build lacks."),
        _("It passes on {gpu} (GPU {number}).", gpu=setting.name, number=setting.cure),
        (fix("Use the GPU that works", SetVariable("CUDA_VISIBLE_DEVICES", setting.cure)),),
    )


def _import_order(setting: Setting, case: Case) -> Remedy:
    """The names go into code, so they must be our own."""
    first, second = frameworks()[setting.name], frameworks()[setting.value or ""]
    return Remedy(
        _("the order of imports"),
        _("{second} works only if {first} is imported first", first=first.title, second=second.title),
        _("The package that is imported first decides which libraries both get."),
        None,
        (
            fix(
                "Import them in this order",
                Snippet(f"import {first.name}\nimport {second.name}"),
                place="script",
            ),
        ),
    )


_REMEDIES: dict[SettingKind, Callable[[Setting, Case], Remedy]] = {
    "variable": _variable,
    "limit": _limit,
    "cache": _cache,
    "user-site": _user_site,
    "folder": _folder,
    "module": _module,
    "gpu": _gpu,
    "import-order": _import_order,
}
