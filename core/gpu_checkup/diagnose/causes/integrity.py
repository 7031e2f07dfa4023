"""`import` does not reach a whole copy of the package."""

from collections.abc import Iterator

from gpu_checkup.compat.libraries import component_of, family_of, file_name
from gpu_checkup.compat.packages import record_of, records
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.architecture import cannot_run_on
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import other_builds, reinstall
from gpu_checkup.diagnose.search_path import drop_entries, entries_of
from gpu_checkup.model.actions import SetVariable
from gpu_checkup.model.finding import Finding, Fix, Severity
from gpu_checkup.model.integrity import Damage, Shadow
from gpu_checkup.model.library import Consumer
from gpu_checkup.words import _, counted

DAMAGED: Kind = Kind(
    "install-damaged",
    "target",
    lambda case, seen: _damaged_by_text(case, seen),
    lies_in="software",
    hides_others=True,
)
SHADOWED: Kind = Kind(
    "module-shadowed", "target", lambda case, seen: _shadowed_by_text(seen), lies_in="use", hides_others=True
)

_SHOWN_FILES = 3


@reports(DAMAGED)
def damaged(case: Case) -> Iterator[Cause]:
    for damage in (each for each in _damage_in(case) if each.count):
        record = record_of(damage.package)
        name = record.name if record else damage.package
        users = [each for each in case.facts.consumers if each.name == name or _loads_part_of(each, damage)]
        unfound = {
            each.name for user in users for each in user.resolutions if not each.path and not each.rejected
        }
        if not record and not damage.cut and unfound & set(map(file_name, damage.missing)):
            continue  # the missing library is the finding, and has the same fix
        failures = list(dict.fromkeys(test for user in users for test in case.failures_for(user)))
        is_needed = any(case.outcome(user) != "passed" for user in users) if users else record is not None
        if not (record or damage.cut or failures):  # makers of images delete libraries that nothing loads
            is_needed = False
        yield evidenced(
            _finding_for(case, damage),
            failures,
            *_damage_lines(damage),
            consumer=name if record or not users else users[0].name,
            confidence="proven",
            severity="error" if is_needed else "warning",
        )


@reports(DAMAGED)
def damaged_file(case: Case) -> Iterator[Cause]:
    """One that no wheel's record lists, such as conda's or a program's own."""
    users = dict.fromkeys(case.facts.app.damaged if case.facts.app else ()) | {
        path: consumer
        for consumer in case.facts.consumers
        if not consumer.standby and not case.found(DAMAGED, consumer=consumer.name)
        for each in consumer.resolutions
        for path in each.damaged
        if not each.optional
    }
    has_other_code = any(each.gpu_code for each in case.facts.consumers if each.kind == "app")
    for path, user in users.items():
        finding = DAMAGED.finding(
            "{name} is damaged",
            "The file is cut short or spoilt, as after an interrupted download or a full disk.",
            fix(
                "Install again the package or program that it came with",
                note="In conda, add --force-reinstall to the install command.",
            ),
            about=[file_name(path)],
            name=file_name(path),
        )
        yield evidenced(
            finding,
            case.load_failures(user) if user else (),
            _("Read: {files}", files=path),
            consumer=user.name if user else "app",
            confidence="proven",
            severity="warning" if has_other_code and not user else "error",
            files=[path],
        )


@reports(DAMAGED)
def half_replaced(case: Case) -> Iterator[Cause]:
    """Users replace files on purpose, so it takes an import that fails, or more of them than a patch has."""
    for damage in (each for each in _damage_in(case) if each.replaced and not each.count):
        record = record_of(damage.package)
        name = record.name if record else damage.package
        failures = [test for test in case.failures if test.id in (f"{name}.import", f"torch.{name}")]
        is_untested = case.outcome(Consumer(name)) == "untested" and not case.found(DAMAGED, consumer=name)
        if failures or (damage.is_mixed and is_untested):
            yield evidenced(
                _finding_for(case, damage),
                failures,
                *(_("{path} was replaced.", path=path) for path in damage.replaced[:_SHOWN_FILES]),
                consumer=name,
                confidence="likely",
                severity="error" if failures else "warning",
            )


def _damaged_by_text(case: Case, seen: Suspicion) -> Finding:
    package = (*seen.names, "torch")[0].lower()
    again = fix("Uninstall {package}, and install the same build again", package=package)
    return _not_whole(package, case.title_of(Consumer(package)), again)


def _shadowed_by_text(seen: Suspicion) -> Finding:
    return SHADOWED.finding(
        "A file or folder named {package} hides the installed package",
        "Python looks in the script's folder, and in the working folder, before it looks among the packages.",
        fix("Start the program from another folder, or rename that file or folder"),
        package=(*seen.names, "torch")[0].lower(),
    )


def _damage_in(case: Case) -> tuple[Damage, ...]:
    return case.facts.python.damage if case.facts.python else ()


def _not_whole(package: str, title: str, *fixes: Fix) -> Finding:
    return DAMAGED.finding(
        "{title} is not installed whole",
        "Some of its files are missing, cut short or from another release, as after an interrupted install, "
        "a full disk, a virus scanner, or the removal of a package that shared them.",
        *fixes,
        about=[package],
        title=title,
    )


def _finding_for(case: Case, damage: Damage) -> Finding:
    package, record = damage.package, record_of(damage.package)
    name = record.name if record else package
    fixes = [reinstall(case, package)] if damage.recorded else other_builds(case, Consumer(name))
    return _not_whole(package, record.title if record and package == name else package, *fixes)


def _loads_part_of(consumer: Consumer, damage: Damage) -> bool:
    families = {family_of(each) for each in map(component_of, (*damage.missing, *damage.cut)) if each}
    return consumer.kind == "package" and any(
        family_of(component_of(each.name) or "") in families for each in consumer.resolutions
    )


def _damage_lines(damage: Damage) -> Iterator[str]:
    if not damage.recorded:
        folder = damage.missing[0].partition("/")[0]
        yield _(
            "{site} holds a folder {folder} without its code, which imports as an empty module.",
            site=damage.site,
            folder=folder,
        )
        return
    yield from (_("{path} is cut short or spoilt.", path=path) for path in damage.cut[:_SHOWN_FILES])
    yield from (_("{path} is missing.", path=path) for path in damage.missing[:_SHOWN_FILES])
    yield counted(
        "{count} file in {site} is not as it was installed.",
        "{count} files in {site} are not as they were installed.",
        damage.count,
        site=damage.site,
    )


def stray_finding(path: str, module: str) -> Finding:
    return SHADOWED.finding(
        "{name} hides the installed {module}",
        "Python looks there first, so `import {module}` gets this in place of the package.",
        fix("Rename or move {path}", path=path),
        about=[module],
        name=file_name(path),
        module=module,
    )


@reports(SHADOWED)
def shadowed(case: Case) -> Iterator[Cause]:
    for shadow in case.facts.python.shadows if case.facts.python else ():
        record, consumer = records().get(shadow.package), case.consumer(shadow.package)
        is_here = shadow.route == "working-folder"  # our tests do not import from there, but a script would
        stray = shadow.path.removesuffix("__init__.py").rstrip("/\\")
        if any(stray in each.finding.files for each in case.causes):
            continue  # a watched command has already stumbled over it
        if not record or (consumer and case.outcome(consumer) == "passed" and not is_here):
            continue
        failures = [test for test in case.failures_in(shadow.package) if not is_here]
        severity: Severity = "info" if shadow.is_installed and not is_here else "warning"
        if failures or (not is_here and _is_worse(case, shadow, consumer)):
            severity = "error"
        yield evidenced(
            _other_install(case, shadow, record.title)
            if shadow.is_installed and not is_here
            else stray_finding(stray, record.import_name),
            failures,
            _("`import {module}` gets {path}.", module=record.import_name, path=shadow.path),
            _("That build has no CUDA.") if consumer and consumer.cpu_only and not is_here else None,
            _("Version {version} is installed at {path}.", version=shadow.hidden_version, path=shadow.hidden),
            consumer=shadow.package,
            confidence="proven",
            severity=severity,
        )


def _is_worse(case: Case, shadow: Shadow, consumer: Consumer | None) -> bool:
    if not shadow.path.endswith("__init__.py"):
        return True
    unfit = consumer and (
        consumer.cpu_only or any(cannot_run_on(case, consumer, each) for each in case.capabilities[:1])
    )
    return bool(unfit and shadow.hides_gpu_build)


def _other_install(case: Case, shadow: Shadow, title: str) -> Finding:
    return SHADOWED.finding(
        "Another {title} hides the one of this environment",
        "Python finds the other first, so installing {title} here again would change nothing.",
        *_out_of_the_way(case, shadow),
        about=[shadow.package],
        title=title,
    )


def _out_of_the_way(case: Case, shadow: Shadow) -> list[Fix]:
    if shadow.route == "user-site":
        return [
            fix(
                "Keep Python out of your user folder",
                SetVariable("PYTHONNOUSERSITE", "1"),
                note="Or uninstall the copy in {folder}.",
                folder=shadow.folder,
            )
        ]
    entries = entries_of(case.system, "PYTHONPATH")
    # An entry may be relative, or pass through a link.
    supplying = [each for each in entries if each.rstrip("/\\") == shadow.folder] or [
        each for each in entries if file_name(each.rstrip("/\\")) in (file_name(shadow.folder), ".", "")
    ]
    return drop_entries(case.system, {"PYTHONPATH": supplying or entries})
