"""What a program's record or pack asks for, and what its launcher tells it."""

from collections.abc import Iterator

from gpu_checkup.compat.applications import applications
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.compat.requirements import allows, normalised, parse_requirement
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.gpu_use import NOT_USED
from gpu_checkup.diagnose.causes.unexplained import NOT_TESTED
from gpu_checkup.diagnose.evidence import capability_line, evidenced, gpu_label
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.rebuilds import package_fixes
from gpu_checkup.model.program import Needs
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _

NEEDS_MORE = Kind("program-needs-more", "target", lies_in="software")
PROGRAM_MESSAGE = Kind("program-message", "target", lies_in="use")

_USABLE_SHARE = 0.9  # a "4 GB" card reports a little less


@reports(NOT_TESTED)
def python_not_found(case: Case) -> Iterator[Cause]:
    facts, program = case.facts, case.facts.program
    if program and program.folder and not (facts.python or facts.app or facts.command):
        finding = NOT_TESTED.finding(
            "The Python of {title} was not found",
            "Its folder holds none, so only the GPU and the driver were checked.",
            fix("If it is new, start it once, so that it installs what it needs"),
            fix("Otherwise choose its Python: drop that on the window, or add --python PATH"),
            title=program.title,
        )
        yield evidenced(finding, (), program.folder, severity="info")


@reports(NOT_USED)
def told_to_use_the_cpu(case: Case) -> Iterator[Cause]:
    program = case.facts.program
    if program and program.cpu_flag and case.gpus:
        files = program.script_with(program.cpu_flag)
        finding = NOT_USED.finding(
            "{title} is told to use the CPU",
            "It is started with {flag}, which keeps it off the GPU.",
            fix(
                "Remove {flag} from {files}, or use its launcher for NVIDIA",
                flag=program.cpu_flag,
                files=files,
            ),
            title=program.title,
            flag=program.cpu_flag,
        )
        yield evidenced(finding, (), *program.scripts, confidence="proven")


@reports(NEEDS_MORE)
def unmet_needs(case: Case) -> Iterator[Cause]:
    program = case.facts.program
    if program and (record := applications().get(program.name or "")):
        yield from _unmet_packages(case, record.title, record.program.needs, None)
        yield from _unmet_hardware(case, record.title, record.program.needs, None)
    for pack in case.facts.packs:
        source = _("The pack {path} asks for this.", path=pack.path)
        yield from _unmet_packages(case, pack.title, pack.needs, source)
        yield from _unmet_hardware(case, pack.title, pack.needs, source)


def _unmet_packages(case: Case, title: str, needs: Needs, pack: str | None) -> Iterator[Cause]:
    python = case.facts.python
    if python is None or python.missing_base:
        return
    platform = {"sys_platform": "win32" if case.system.os == "windows" else "linux"}
    platform["platform_system"] = case.system.os.capitalize()
    if version := known(python.version):
        platform |= {"python_version": dotted(pair(version)), "python_full_version": version}
    for requirement in filter(None, map(parse_requirement, needs.packages)):
        if requirement.marker and not requirement.marker.evaluate(platform):
            continue
        name = normalised(requirement.name)
        installed, wanted = python.packages.get(name), f"{name}{requirement.specifier}"
        advice = fix("Install {wanted} in the way that {title} describes", wanted=wanted, title=title)
        # A text names only some of what is installed.
        if installed is None and not case.is_text_only and not (name == "torch" and python.torch):
            ours = () if pack or name not in frameworks() else package_fixes(name, case.facts)
            finding = NEEDS_MORE.finding(
                "{title} needs {name}, which is not installed",
                "Its Python lacks that package. Its installation may have stopped halfway.",
                *(ours or [advice]),
                about=[name],
                title=title,
                name=name,
            )
            yield evidenced(finding, (), python.python, pack, consumer=name, confidence="proven")
        elif installed and not allows(requirement.specifier, installed.version):
            finding = NEEDS_MORE.finding(
                "{title} needs {wanted}",
                "Its Python has release {version}.",
                advice,
                about=[name],
                title=title,
                wanted=wanted,
                version=installed.version,
            )
            yield evidenced(finding, (), python.python, pack)


def _unmet_hardware(case: Case, title: str, needs: Needs, pack: str | None) -> Iterator[Cause]:
    driver = case.driver_version
    if needs.driver and driver and numbers(driver) < numbers(needs.driver):
        finding = NEEDS_MORE.finding(
            "{title} needs driver {wanted} or later",
            "This computer has driver {driver}.",
            fix("Update the NVIDIA driver"),
            about=["driver"],
            title=title,
            wanted=needs.driver,
            driver=driver,
        )
        yield evidenced(finding, (), _("Driver {version}", version=driver), pack)
    capabilities = [known(gpu.capability) for gpu in case.gpus]
    if (
        needs.capability
        and capabilities
        and all(each and each < pair(needs.capability) for each in capabilities)
    ):
        finding = NEEDS_MORE.finding(
            "{title} needs a newer kind of GPU",
            "It asks for compute capability {wanted} or later.",
            fix("Look for an earlier release of {title} that supports this GPU", title=title),
            about=["capability"],
            title=title,
            wanted=needs.capability,
        )
        yield evidenced(finding, (), *map(capability_line, case.gpus), pack)
    sizes = [(known(gpu.memory_total) or 0) / 2**30 for gpu in case.gpus]
    if needs.memory_gb and sizes and all(0 < size < _USABLE_SHARE * needs.memory_gb for size in sizes):
        finding = NEEDS_MORE.finding(
            "{title} needs {wanted:g} GB of GPU memory",
            "With less, it may be slow or stop.",
            fix("Use its smallest model and settings"),
            about=["memory"],
            title=title,
            wanted=needs.memory_gb,
        )
        seen = (
            _("{gpu} has {size:.1f} GB.", gpu=gpu_label(gpu), size=size)
            for gpu, size in zip(case.gpus, sizes, strict=True)
        )
        yield evidenced(finding, (), *seen, pack, severity="warning")
