"""Parts of one CUDA library that come from different releases."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.libraries import DRIVER_COMPONENTS, component_of, family_of, folder_name, title_of
from gpu_checkup.diagnose import search_path
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import evidenced, library_label
from gpu_checkup.diagnose.kind import BY_RUNNING, Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import package_fixes
from gpu_checkup.diagnose.releases import beside, mixed_files, relation
from gpu_checkup.diagnose.search_path import keep_out, put_first, search_variable, variables_supplying
from gpu_checkup.model.actions import Install
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.library import Library
from gpu_checkup.model.results import TestResult
from gpu_checkup.words import _, later

MIX = Kind("library-mix", "libraries", lambda case, seen: _from_text(case, seen), "software", BY_RUNNING)

_FAMILIES_IN_PARTS = ("cublas", "cudnn")
_TITLE = later("Parts of {title} come from different installs")


def family_named(seen: Suspicion) -> str:
    said = seen.symptoms[0].line.lower().rpartition("symbol")[2]
    mentioned = re.search("nvjitlink|cudnn|cublas|nccl|cusparse|cusolver|cufft|cupti|nvrtc", said)
    names = [*([f"lib{mentioned[0]}.so"] if mentioned else []), *seen.names]
    return family_of(next(filter(None, map(component_of, names)), "cudart"))


def _from_text(case: Case, seen: Suspicion) -> Finding:
    family = family_named(seen) if seen.variant == "any" else seen.variant
    variable, torch = search_variable(case.system), seen.consumer
    entries = search_path.entries_of(case.system, variable)
    foreign = [each for each in entries if re.search("cuda|cudnn", each.lower()) and "-packages" not in each]
    confirm = later(
        "Confirm and undo the mix: put the packages' own libraries first in {variable}, then run your "
        "program again"
    )
    fixes = search_path.drop_entries(case.system, {variable: foreign})
    fixes = (
        fixes or search_path.wheels_first(case, _(confirm, variable=variable)) or _fixes(case, family, (), ())
    )
    if torch and torch.name == "torch" and torch.cuda_major in (12, 13) and family != "cudnn":
        # The other generation's files have other names, so the stray copy is never picked for them.
        for other in package_fixes("torch", case.facts, cuda_major=25 - torch.cuda_major)[:1]:
            summary = _("Or avoid the clash with another build. {fix}", fix=other.summary)
            fixes += [replace(other, summary=summary)] if other.actions else []
    return MIX.finding(
        _TITLE,
        "{title} works only with files of its own release. A CUDA Toolkit or another package on {variable} "
        "can supply one of them in place of the right one. Small operations then still pass while real work "
        "fails.",
        *fixes,
        about=[family],
        title=title_of(family),
        variable=variable,
    )


def _comes_through_a_variable(case: Case, library: Library) -> bool:
    """Its folder being on a search path is not enough: it may have been opened by its path."""
    reasons = {
        each.reason
        for consumer in case.facts.consumers
        for each in consumer.cuda_files
        if case.library(each.path) == library
    }
    won_otherwise = reasons and reasons <= {
        "path",
        "rpath",
        "program-folder",
        "library-folder",
        "added-folder",
    }
    return bool(variables_supplying(case.system, library)) and not won_otherwise


def _supplied(case: Case, mixed: Sequence[Library], own: Sequence[Library]) -> list[Library]:
    """The strays that a variable brings in."""
    strays = [library for library in mixed if library not in own and not case.is_own(library)]
    supplied = [library for library in strays if _comes_through_a_variable(case, library)]
    if len(supplied) == len(mixed):  # a folder that lacks the partner of its own file is the likelier stray
        supplied.sort(
            key=lambda library: sum(beside(case, library, other.name) is not None for other in mixed)
        )
    return supplied


def _fixes(case: Case, family: str, mixed: Sequence[Library], own: Sequence[Library]) -> list[Fix]:
    """`own` holds the files that should have been loaded."""
    supplied, title = _supplied(case, mixed, own), title_of(family)
    sides = [supplied]
    if len(supplied) == len(mixed):  # variables supply every part, so each side is tried
        sides = [
            [each for each in supplied if folder_name(each.path) == folder_name(one.path)] for one in supplied
        ]
    fixes = [each for side in sides for each in keep_out(case.system, side)]
    if not any("LD_PRELOAD" in library.places for library in supplied):
        fixes += put_first(case.system, own[:1])
    owners = sorted({library.owner.name for library in mixed if library.altered and library.owner})
    if damaged := tuple(f"{name}=={case.packages[name].version}" for name in owners if name in case.packages):
        fixes.append(fix("Install {title} again", Install(damaged, reinstall=True), title=title))
    by_hand = later(
        "Keep one copy of {title} in reach: remove the other, or take its folder out of {variable}"
    )
    return list(dict.fromkeys(fixes)) or [fix(by_hand, title=title, variable=search_variable(case.system))]


def _mix(case: Case, family: str, mixed: Sequence[Library]) -> Finding:
    own = [library for library in mixed if case.is_own(library)]
    own = own or [library for library in mixed if not _comes_through_a_variable(case, library)]
    source = _("these come from more than one")
    for stray in _supplied(case, mixed, own)[:1]:
        variable = variables_supplying(case.system, stray)[0]
        source = _("{variable} supplies {name} from another one", variable=variable, name=stray.name)
    return MIX.finding(
        _TITLE,
        "{title} works only with files of its own release, but {source}. Small operations can still pass "
        "while real work fails.",
        *_fixes(case, family, mixed, own),
        about=[family],
        title=title_of(family),
        source=source,
    )


def _views(case: Case) -> Iterator[tuple[list[Library], list[TestResult], bool]]:
    """Each process's libraries, its tests, and whether it was seen rather than predicted."""
    for run in case.facts.runs:
        yield case.libraries(run.loaded), case.tests_of(run), True
    ran = {run.group for run in case.facts.runs}
    for consumer in case.facts.consumers:
        if consumer.name not in ran and not consumer.standby and not case.facts.command:
            yield case.libraries(resolution.path for resolution in consumer.resolutions), [], False


@reports(MIX)
def mixed_parts(case: Case) -> Iterator[Cause]:
    views = list(_views(case))
    for family in _FAMILIES_IN_PARTS:
        suspicious = set(case.cuda_failures)
        mixed: list[Library] = []
        tests: list[TestResult] = []
        seen = False
        for libraries, its_tests, observed in views:
            failed = not suspicious.isdisjoint(its_tests)
            if files := mixed_files(case, libraries, family, failed):
                mixed += (library for library in files if library not in mixed)
                tests += its_tests
                seen |= observed
        if not mixed:
            continue
        failures = [test for test in tests if test in suspicious]
        lines = (
            _("Loaded: {file}" if seen else "Would load: {file}", file=library_label(each)) for each in mixed
        )
        # A mix fails only for some sizes and types.
        all_pass = not any(test.went_wrong for test in tests) and any(test.gpu is not None for test in tests)
        yield evidenced(
            _mix(case, family, mixed), failures, *lines, severity="warning" if all_pass else None, files=mixed
        )


@reports(MIX)
def lacking_functions(case: Case) -> Iterator[Cause]:
    """One CUDA library needs functions of a newer release of another, as cuSPARSE does of nvJitLink."""
    for consumer in case.facts.consumers:
        if consumer.standby or case.outcome(consumer) in ("passed", "imported"):
            continue
        for missing in consumer.missing_symbols:
            provider = case.library(missing.provider)
            if provider is None or provider.component in DRIVER_COMPONENTS:
                continue
            family = family_of(provider.component)
            if any(cause.finding.id == MIX.id and family in cause.finding.subjects for cause in case.causes):
                continue
            own = [each for each in _other_copies(case, provider) if case.is_own(each)]
            finding = MIX.finding(
                "The {title} that gets loaded is too old",
                "{user} gets a {name} that lacks functions it needs, so it cannot load.",
                *_fixes(case, family, [provider, *own], own),
                about=[family],
                title=title_of(family),
                user=case.title_of(consumer),
                name=provider.name,
            )
            names, label = ", ".join(missing.symbols[:3]), library_label(provider)
            lacks = _(
                "{file} needs {names}, which is not in {other}",
                file=missing.needed_by,
                names=names,
                other=label,
            )
            yield evidenced(finding, case.load_failures(consumer), lacks, files=[provider])


def _other_copies(case: Case, library: Library) -> list[Library]:
    return [
        each
        for each in case.facts.libraries
        if each.name == library.name and each != library and each.machine == library.machine
    ]


@reports(MIX)
def foreign_copy(case: Case) -> Iterator[Cause]:
    """A test failed, and a stranger's copy of a library was loaded in place of the one installed for it."""
    displaced: dict[Library, Library] = {}
    failures: list[TestResult] = []
    for run in case.facts.runs:
        its_failures = [test for test in case.failures_of(run) if test in case.cuda_failures]
        for library in case.libraries(run.loaded) if its_failures else ():
            if library.component in DRIVER_COMPONENTS or case.is_own(library):
                continue
            for own in _other_copies(case, library):
                if case.is_own(own) and relation(case, library, own) != "same":
                    displaced[library] = own
                    failures += (test for test in its_failures if test not in failures)
    if displaced:
        family = family_of(next(iter(displaced)).component)
        finding = MIX.finding(
            "Another install's {title} is loaded in place of the right one",
            "The software came with its own copy, but a different release is found first.",
            *_fixes(case, family, [*displaced, *displaced.values()], list(displaced.values())),
            about=[family],
            title=title_of(family),
        )
        lines = (
            _("Loaded {file} instead of {own}", file=library_label(used), own=library_label(own))
            for used, own in displaced.items()
        )
        yield evidenced(finding, failures, *lines, confidence="likely", files=displaced)
