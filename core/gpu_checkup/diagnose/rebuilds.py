"""Fixes that replace the software with another build of it."""

from typing import Any

from msgspec.structs import replace

from gpu_checkup.compat.architectures import first_toolkit, last_toolkit
from gpu_checkup.compat.builds import cuda_of_index, index_url
from gpu_checkup.compat.packages import PackageRecord, record_of, records
from gpu_checkup.compat.versions import dotted
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.kind import fix
from gpu_checkup.model.actions import CondaInstall, Install, SourceBuild
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.gpu import Capability, Gpu
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.target import Package, PythonEnvironment
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later

# The kinds of card that need different builds, for a text that names no GPU.
_CARDS: dict[str, tuple[str, tuple[Capability, ...]]] = {
    "newer": (later("For GTX 16, RTX and newer cards: {fix}"), ((7, 5), (12, 0))),
    "older": (later("For GTX 10 and older cards: {fix}"), ((6, 1),)),
}


def package_fixes(package: str, facts: Facts, **narrowed: Any) -> tuple[Fix, ...]:
    """The adviser is loaded only once a rule needs it."""
    from gpu_checkup.advice import wheels

    return wheels.package_fixes(package, facts, **narrowed)


def other_builds(case: Case, consumer: Consumer | None, cards: str | None = None) -> tuple[Fix, ...]:
    """A build that fits this GPU and driver: a command for a framework, a description for anything else.

    Where a text names no GPU, one for each kind of card, or for the kind that `cards` names.
    """
    record = records().get(consumer.name) if consumer else None
    if record and record.source_build and case.facts.python:
        installed = case.packages.get(record.install_name)
        if record.conda_gpu_build and installed and installed.installer == "conda":
            return (fix("Install conda-forge's CUDA build", CondaInstall((record.conda_gpu_build,))),)
        return (built_here(_("Build it on this computer, with CUDA"), record),)
    if record:
        if case.is_text_only and (fixes := _from_text(case, record, cards)):
            return fixes
        if fixes := package_fixes(record.name, case.facts, avoid_installed_build=True):
            return fixes
    return (_described_build(case, consumer),)


def _from_text(case: Case, record: PackageRecord, cards: str | None) -> tuple[Fix, ...]:
    facts = case.facts
    # A text seldom lists them. A companion that is left behind breaks, and a CPU edition spoils the other.
    if beside := record.companions or ((record.name,) if record.name in record.variants else ()):
        python = facts.python or PythonEnvironment("python", "")
        packages = {name: Package("") for name in beside} | python.packages
        facts = replace(facts, python=replace(python, packages=packages))
    if case.capabilities:
        return _for_any_driver(record, facts)
    if not cards and not record.companions:  # only PyTorch has no build for both kinds
        return _for_any_driver(record, replace(facts, gpus=(Gpu(capability=(6, 1)), Gpu(capability=(8, 6)))))
    forms = []
    for label, capabilities in [_CARDS[cards]] if cards else _CARDS.values():
        gpus = tuple(Gpu(capability=each) for each in capabilities)
        forms += [(label, each) for each in _for_any_driver(record, replace(facts, gpus=gpus))[:1]]
    if forms[1:] and forms[0][1].actions == forms[1][1].actions:
        return (forms[0][1],)
    return tuple(
        replace(each, summary=_(label, fix=each.summary), other_form=number > 0)
        for number, (label, each) in enumerate(forms)
    )


def _for_any_driver(record: PackageRecord, facts: Facts) -> tuple[Fix, ...]:
    """CUDA 13 needs driver 580, so it is chosen only where the driver is known."""
    if not (known(facts.driver.version) or known(facts.driver.cuda_version)):
        fixes = package_fixes(record.name, facts, cuda_major=12, avoid_installed_build=True)
        if fixes and fixes[0].actions:
            return fixes
    return package_fixes(record.name, facts, avoid_installed_build=True)


def reinstall(case: Case, distribution: str) -> Fix:
    """The very build that is there, from where it came."""
    record, version = record_of(distribution), case.version_of(distribution)
    summary = _("Install {name} again", name=distribution)
    if record and record.source_build:
        return built_here(summary, record)
    tag = version.partition("+")[2]
    index = index_url(tag) if tag == "cpu" or cuda_of_index(tag) else None
    return Fix(summary, actions=(Install((case.as_installed(distribution),), index, reinstall=True),))


def built_here(summary: str, record: PackageRecord, is_installed: bool = True) -> Fix:
    """Installs a package of which PyPI has only the source."""
    assert record.source_build
    build = SourceBuild(tuple(record.source_build.config_settings.items()), record.source_build.isolated)
    install = Install(
        (record.install_name,), replaces=(record.install_name,) if is_installed else (), build=build
    )
    return Fix(summary, note=_(record.source_build.note), actions=(install,))


def _described_build(case: Case, consumer: Consumer | None) -> Fix:
    oldest = max(filter(None, map(first_toolkit, case.capabilities)), default=None)
    limits = [*map(last_toolkit, case.capabilities), case.driver_cuda]
    major = min((each[0] for each in limits if each), default=None)
    since = _("{version} or later", version=dotted(oldest)) if oldest and oldest >= (11, 8) else None
    cuda = f"{major} ({since})" if major and since else major or since
    if consumer and consumer.kind == "package" and consumer.version:
        return fix(
            "Install a release of {title} that is built for this GPU, with CUDA {cuda}"
            if cuda
            else "Install a release of {title} that is built for this GPU",
            note="Its makers list their builds. If you do not use it on the GPU, nothing need be done.",
            title=case.title_of(consumer),
            cuda=cuda,
        )
    numbers = ";".join(dict.fromkeys(f"{major}{minor}" for major, minor in case.capabilities))
    # Whoever downloaded a program has no use for a compiler's flags.
    compiles = not case.is_text_only or case.has_clue("configuring-a-build")
    otherwise = (
        ""
        if compiles
        else later("Update the program, or choose the download that names your card or that CUDA.")
    )
    return fix(
        "Get a build for this GPU, made with CUDA {cuda}" if cuda else "Get a build for this GPU",
        note='If you build it with CMake, pass -DCMAKE_CUDA_ARCHITECTURES="{numbers}".'
        if numbers and compiles
        else otherwise,
        cuda=cuda,
        numbers=numbers,
    )
