"""What to install for a program that has a record, and for a computer that has no Python."""

from msgspec.structs import replace

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.advice.render import render
from gpu_checkup.advice.wording import blocker
from gpu_checkup.compat.architectures import last_toolkit
from gpu_checkup.compat.drivers import driver_meets
from gpu_checkup.compat.packages import PackageRecord
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.compat.versions import pair
from gpu_checkup.model.actions import Run, ShellLine
from gpu_checkup.model.advice import Advice, Machine, Option
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.system import System
from gpu_checkup.words import _


def requirements_of(program: PackageRecord) -> tuple[str, ...]:
    """Empty for one that brings its own CUDA code."""
    return program.stacking.needs or program.program.needs.packages


def advise_download(program: PackageRecord, machine: Machine, system: System) -> Advice:
    """Its record's way out of a build that does not fit is also the way to a first one."""
    blockers = _unmet_needs(program, machine, system)
    has_old_gpu = any(map(last_toolkit, machine.capabilities))
    causes = ["gpu-too-old-for-build"] * has_old_gpu + ["cpu-only-build", "gpu-too-new-for-build"]
    ways = (
        each
        for cause in causes
        for each in program.program.fixes
        if cause in each.causes
        and each.summary
        and each.os in (None, machine.os)
        and "download" in (each.editions or ["download"])
    )
    options = []
    if not blockers and (way := next(ways, None)):
        actions = (ShellLine(way.line),) if way.line else ()
        fix = render(
            Fix(_(way.summary), note=_(way.note) if way.note else None, actions=actions), system, None
        )
        reason = _(
            "{title} brings its own CUDA code, and needs only the driver. This is its makers’ advice.",
            title=program.title,
        )
        options.append(Option(program.name, "", None, fix.commands, reason, fix.summary, fix.where, fix.note))
    return Advice(
        package=program.name,
        machine=machine,
        options=tuple(options),
        blockers=blockers,
        alternatives=(),
        builds=(),
        tables_date=tables_date(),
    )


def _unmet_needs(program: PackageRecord, machine: Machine, system: System) -> tuple[Finding, ...]:
    needs, title = program.program.needs, program.title
    if needs.capability and any(each < pair(needs.capability) for each in machine.capabilities):
        why = _("It needs compute capability {capability} or later.", capability=needs.capability)
        return (blocker("gpu-too-old-for-build", _("This GPU is too old for {title}", title=title), why),)
    if needs.driver and machine.driver and not driver_meets(machine.driver, needs.driver):
        why = _("It needs driver {driver} or later.", driver=needs.driver)
        fixes = driver_fixes(system, machine.capabilities, needs.driver)
        return (blocker("driver-too-old", _("The driver is too old for {title}", title=title), why, *fixes),)
    return ()


def getting_python(version: str, system: System) -> tuple[Fix, str]:
    """The steps to a new environment, and its interpreter. uv needs no administrator."""
    if system.os == "windows":
        fetch, uv = (
            ShellLine('powershell -ExecutionPolicy ByPass -c "irm https://astral.sh/uv/install.ps1 | iex"'),
            ShellLine(rf'powershell -c "& $HOME\.local\bin\uv.exe venv --seed --python {version} gpu-env"'),
        )
    else:
        fetch = ShellLine("curl -LsSf https://astral.sh/uv/install.sh | sh")
        uv = ShellLine(f"~/.local/bin/uv venv --seed --python {version} gpu-env")
    actions = (
        (Run(("uv", "venv", "--seed", "--python", version, "gpu-env")),)
        if "uv" in system.tools
        else (fetch, uv)
    )
    python = r".\gpu-env\Scripts\python.exe" if system.os == "windows" else "gpu-env/bin/python"
    note = _(
        "No Python was found here, so the first commands fetch Python {version} into gpu-env, with the "
        "installer uv. Run your program with {python}.",
        version=version,
        python=python,
    )
    return render(Fix("", note=note, actions=actions), system, None), python


def after_getting_python(option: Option, first: Fix) -> Option:
    note = " ".join(filter(None, (first.note, option.note)))
    return replace(
        option,
        commands=(*first.commands, *option.commands),
        note=note,
        actions=(*first.actions, *option.actions),
    )
