"""What is said of advice, whether it is for one package's builds or for a stack."""

from collections.abc import Iterable, Sequence

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.advice.fit import gpu_label, needs_ptx
from gpu_checkup.compat.builds import Build
from gpu_checkup.compat.packages import PackageRecord
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.model.advice import Machine, Option
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.gpu import Capability
from gpu_checkup.model.system import System
from gpu_checkup.words import _, listed


def option_for(
    package: str, version: str, index: str | None, fix: Fix, reason: str, pins: tuple[str, ...] = ()
) -> Option:
    """From a fix that has been rendered."""
    return Option(
        package, version, index, fix.commands, reason, fix.summary, fix.where, fix.note, pins, fix.actions
    )


def why_it_fits(builds: Iterable[Build], machine: Machine, driver: str | None) -> list[str]:
    gpus = list(map(gpu_label, machine.capabilities))
    sentences = [
        _("It supports {gpus}, and runs on driver {driver} or later.", gpus=listed(gpus), driver=driver)
        if gpus
        else _("It runs on driver {driver} or later.", driver=driver)
    ]
    if any(needs_ptx(build, each) for build in builds for each in machine.capabilities):
        sentences.append(_("Its first start is slow, while the driver compiles its code for this GPU."))
    return sentences


def blocker(kind: str, title: str, why: str, *fixes: Fix, evidence: Iterable[str] = ()) -> Finding:
    """Tables prove nothing, so it is only likely."""
    return Finding(kind, "error", "likely", title, why, tuple(evidence), fixes)


def none_for_platform(names: str, records: Iterable[PackageRecord], machine: Machine) -> Finding:
    system = {"linux": "Linux", "windows": "Windows"}.get(machine.os) or _("this operating system")
    platform = system if machine.architecture == "x86_64" else f"{system} ({machine.architecture})"
    notes = dict.fromkeys(_(each.elsewhere[machine.os]) for each in records if machine.os in each.elsewhere)
    fix = Fix(_("Run it on Linux"), note=" ".join(notes) or _("On Windows, run it in WSL 2."))
    return blocker(
        "platform-unsupported",
        _("No GPU build of {names} is known for {platform}", names=names, platform=platform),
        _("The tables of {date} list no wheel of it that can use an NVIDIA GPU there.", date=tables_date()),
        *[fix] if machine.os == "windows" else (),
    )


def none_for_driver(names: str, why: str, needed: str | None, machine: Machine, system: System) -> Finding:
    title = _("The driver is too old for {names} on this GPU", names=names)
    evidence = (_("Driver {version}", version=machine.driver),) if machine.driver else ()
    fixes = driver_fixes(system, machine.capabilities, needed)
    return blocker("driver-too-old", title, why, *fixes, evidence=evidence)


def none_for_python(names: str, why: str, instead: str | None, machine: Machine) -> Finding:
    title = _(
        "No known build of {names} for this GPU runs on {python}", names=names, python=python_name(machine)
    )
    fix = Fix(_("Make an environment with the latest Python {python}, and ask again", python=instead))
    return blocker("platform-unsupported", title, why, fix)


def python_name(machine: Machine) -> str:
    name = f"Python {machine.python}"
    return _("free-threaded {python}", python=name) if machine.free_threaded else name


def none_for_glibc(names: str, why: str, machine: Machine) -> Finding:
    title = _("glibc {glibc} is too old for {names}", glibc=machine.glibc, names=names)
    fix = Fix(_("Use a newer Linux release, or a container made from one"))
    return blocker("platform-unsupported", title, why, fix)


def none_for_gpus(names: str, why: str, capabilities: Sequence[Capability], too_old: bool) -> Finding:
    gpus = listed(list(map(gpu_label, capabilities)))
    title = _("No known build of {names} supports {gpus}", names=names, gpus=gpus)
    return blocker("gpu-too-old-for-build" if too_old else "gpu-too-new-for-build", title, why)
