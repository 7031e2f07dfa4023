"""A library is nowhere, out of reach, or for another platform."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat import libraries
from gpu_checkup.compat.libraries import (
    component_of,
    cuda_major_of,
    file_name,
    folder_name,
    kind_of_name,
    name_version,
)
from gpu_checkup.compat.packages import PackageRecord, frameworks
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.versions import numbers
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import evidenced, library_label
from gpu_checkup.diagnose.kind import BY_RUNNING, Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import package_fixes
from gpu_checkup.diagnose.search_path import (
    drop_entries,
    entries_of,
    put_first,
    search_variable,
    wheel_folders,
    wheels_first,
)
from gpu_checkup.model.actions import Install, Prepend, Snippet
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.library import Consumer, Library
from gpu_checkup.model.results import TestResult
from gpu_checkup.words import _, later, listed

_BRING_NO_LIBRARIES = ("onnxruntime", "ctranslate2", "tensorflow")


def _missing_from_text(case: Case, seen: Suspicion) -> Finding:
    consumer = Consumer(seen.variant) if seen.variant else seen.consumer
    finding = missing_finding(case, _named(seen), consumer)
    if any(map(component_of, seen.names)) or not consumer or consumer.name not in _BRING_NO_LIBRARIES:
        return finding
    # The adviser's build comes with the libraries that it needs.
    advised = package_fixes(consumer.name, case.facts, cuda_major=consumer.cuda_major or 12)[:1]
    return replace(finding, fixes=(*(each for each in advised if each.actions), *finding.fixes))


def _off_path_from_text(case: Case, seen: Suspicion) -> Finding:
    finding = off_path_finding(case, _named(seen), [], seen.consumer)
    first = wheels_first(case, _("Put the libraries of NVIDIA's packages on LD_LIBRARY_PATH"))
    return replace(finding, fixes=(*first, *finding.fixes))


def _wrong_platform_from_text(case: Case, seen: Suspicion) -> Finding:
    names = case.facts.pasted.library_names if case.facts.pasted else ()
    return wrong_platform_finding(
        case, (*names, "library.dll" if case.system.os == "windows" else "library.so")[0]
    )


def _named(seen: Suspicion) -> list[str]:
    return [name for name in seen.names if component_of(name) or name.lower().endswith(".dll")][:1] or [
        _("A library")
    ]


MISSING: Kind = Kind("library-missing", "libraries", _missing_from_text, "software", BY_RUNNING)
OFF_PATH: Kind = Kind("library-not-on-path", "libraries", _off_path_from_text, "software", BY_RUNNING)
WRONG_PLATFORM: Kind = Kind(
    "library-wrong-platform", "libraries", _wrong_platform_from_text, "software", BY_RUNNING
)


def _major_in_use(case: Case, names: Sequence[str]) -> int:
    """For a library whose name does not tell: that of the CUDA beside it, else the one most software uses."""
    beside = (cuda_major_of(library.name) for library in case.facts.libraries if case.is_own(library))
    is_cudnn_8 = any("cudnn" in name and name_version(name)[:1] == (8,) for name in names)
    if not any(map(name_version, names)):  # any generation would do
        return (case.driver_cuda or (12,))[0]
    return min(next(filter(None, beside), 12), 12 if is_cudnn_8 else 99)


def missing_finding(case: Case, names: Sequence[str], consumer: Consumer | None) -> Finding:
    major = next(filter(None, map(cuda_major_of, names)), consumer.cuda_major if consumer else None)
    major = major or _major_in_use(case, names)
    wheels = tuple(dict.fromkeys(filter(None, (libraries.wheel_requirement(name, major) for name in names))))
    return MISSING.finding(
        "{names} are missing" if names[1:] else "{names} is missing",
        "{title} needs these libraries by exactly that name. Another version under another name does not "
        "serve."
        if names[1:]
        else "{title} needs this library by exactly that name. Another version under another name does not "
        "serve.",
        *[_install_wheels(case, wheels, consumer)]
        if wheels and case.facts.python and not case.facts.app
        else (),
        *_fetch_by_hand(case, names, major, consumer),
        about=names,
        names=listed(names),
        title=case.title_of(consumer),
    )


def _fetch_by_hand(case: Case, names: Sequence[str], major: int, consumer: Consumer | None) -> Iterator[Fix]:
    if any(name.lower() == "zlibwapi.dll" for name in names):
        yield fix("Move to cuDNN 8.9.4 or later, which no longer needs zlibwapi.dll")
    elif any(map(component_of, names)):
        if case.facts.app or not case.facts.python:
            on_path = _("in a folder on {variable}", variable=search_variable(case.system))
            yield fix(
                "If the program's makers offer its CUDA libraries as a separate download, unpack them "
                "{where}",
                where=_("beside the program") if kind_of_name(names[0]) == "pe" else on_path,
            )
        is_cudnn = all("cudnn" in name for name in names)
        yield fix(
            "Install cuDNN" if is_cudnn else "Install the CUDA {major} Toolkit",
            note="It is at {address}. Do not rename another version's file, or take one from a DLL "
            "download site.",
            major=major,
            address=f"https://developer.nvidia.com/{'cudnn' if is_cudnn else 'cuda-toolkit'}-archive",
        )
    elif case.is_text_only and not names[0].lower().endswith(".dll"):
        note = later("`gpu-checkup check` names them.")
        yield fix("Install the CUDA libraries of the version that it was built for", note=note)
    else:
        yield fix("Install {title} again, with every file that comes with it", title=case.title_of(consumer))


def _install_wheels(case: Case, wheels: tuple[str, ...], consumer: Consumer | None) -> Fix:
    # A wheel that is installed but lacks its file is damaged, and pip would call it satisfied.
    present = [
        f"{name}=={case.packages[name].version}"
        for name in map(requirement_name, wheels)
        if name in case.packages
    ]
    damaged = tuple(
        each for each in present if each.startswith(tuple(wanted.rstrip("*") for wanted in wheels))
    )
    if len(damaged) == len(wheels):
        return fix("Install the damaged package again", Install(damaged, reinstall=True))
    # Programs written for a TensorFlow of CUDA 11 do not run on a current one.
    is_old = case.is_text_only and consumer and consumer.name == "tensorflow" and "-cu11" in wheels[0]
    if consumer and consumer.name in frameworks() and consumer.name != "torch" and not is_old:
        # The adviser knows each framework's own extras, and which wheels would overwrite another's.
        advised = package_fixes(consumer.name, case.facts, cuda_major=consumer.cuda_major)
        if advised and advised[0].actions:
            return advised[0]
    if folders := wheel_folders(case, consumer, wheels):
        variable = search_variable(case.system)
        actions = Install(wheels), Prepend(variable, folders)
        return fix("Install it from PyPI, and put it on {variable}", *actions, variable=variable)
    return fix("Install it from PyPI", Install(wheels))


def off_path_finding(
    case: Case, names: Sequence[str], copies: Sequence[Library], consumer: Consumer | None
) -> Finding:
    fixes = put_first(case.system, copies)
    if case.system.os == "windows" and consumer and consumer.kind != "app" and copies:
        call = Snippet("import os; os.add_dll_directory({path})", folder_name(copies[0].path))
        fixes.append(
            fix(
                "If that is not enough, add the folder in your script, before the import",
                call,
                place="script",
            )
        )
    by_hand = fix(
        "Add the folder that holds it to {variable}",
        note="pip puts it under site-packages/nvidia.",
        variable=search_variable(case.system),
    )
    return OFF_PATH.finding(
        "{names} are installed, but not where {title} looks"
        if names[1:]
        else "{names} is installed, but not where {title} looks",
        "A library is found only in certain folders, and this one lies elsewhere.",
        *fixes or [by_hand],
        about=[*names, case.title_of(consumer)],
        names=listed(names),
        title=case.title_of(consumer),
    )


def wrong_platform_finding(case: Case, name: str, rejected: Sequence[str] = ()) -> Finding:
    variable = search_variable(case.system)
    folders = {folder_name(path).lower() for path in rejected}
    entries = [entry for entry in entries_of(case.system, variable) if entry.rstrip("/\\").lower() in folders]
    return WRONG_PLATFORM.finding(
        "The {name} that is found cannot be loaded here",
        "It is for another operating system or processor, such as a 32-bit one, or it is damaged.",
        *drop_entries(case.system, {variable: entries}),
        fix(
            "Replace it with the 64-bit {os} file of that name",
            os="Windows" if kind_of_name(name) == "pe" else "Linux",
        ),
        about=[name],
        name=name,
    )


def usable_copy(case: Case, name: str) -> Library | None:
    copies = [
        library
        for library in case.facts.libraries
        if name.lower() in (file_name(path).lower() for path in (library.path, *library.found_at))
        and library.kind == kind_of_name(name)
        and library.machine == case.system.architecture
        and not (library.owner and library.owner.kind == "stub")
    ]
    return min(copies, key=lambda library: not case.is_own(library), default=None)


def _libraries_named(case: Case, test: TestResult) -> Sequence[str]:
    named = case.symptoms_of(test, "library-named").get("library-named")
    return named.names if named else ()


@reports(MISSING, OFF_PATH)
def opened_late(case: Case) -> Iterator[Cause]:
    """A library failed to open one of its own parts, as NVRTC does its builtins, and said which."""
    for test in case.failing("load-failed"):
        asked = case.message_of(test).partition("cannot open")[0]
        names = [name for name in _libraries_named(case, test) if not asked or name in asked]
        names = [name for name in names if component_of(name) not in (None, *libraries.DRIVER_COMPONENTS)]
        if not names or test not in case.failures:
            continue
        last = names[-2:][0] if "any of" in test.detail else names[-1]  # cuDNN ends with the bare name
        name = next((each for each in names if usable_copy(case, each)), last)
        consumer = case.sufferer(test)
        failures = [each for each in case.failures if name in case.message_of(each)]
        if copy := usable_copy(case, name):
            finding, seen = (
                off_path_finding(case, [name], [copy], consumer),
                _("On disk: {file}", file=library_label(copy)),
            )
        else:
            finding, whole = (
                missing_finding(case, [name], consumer),
                libraries.title_of(component_of(name) or ""),
            )
            seen = _("It is part of {title}, and must be of the same release.", title=whole.split()[0])
        yield evidenced(finding, failures, seen, consumer=consumer.name if consumer else None, files=[copy])


@reports(OFF_PATH)
def needs_preloading(case: Case) -> Iterator[Cause]:
    """Our test loads the wheels' libraries first, which the user's program may not."""
    for consumer in case.frameworks:
        record = frameworks()[consumer.name]
        loaded = next((each for each in consumer.cuda_files if each.reason == "path"), None)
        if record.preload and loaded and not any(cause.consumer == consumer.name for cause in case.causes):
            finding = OFF_PATH.finding(
                "{title} finds its CUDA libraries only when asked to",
                "They are not on the search path, so a program that does not load them first gets the CPU.",
                _load_first(record, consumer),
                title=record.title,
            )
            seen = _("{name} is at {path}.", name=loaded.name, path=loaded.path)
            yield evidenced(finding, (), seen, consumer=consumer.name, severity="info")


def _load_first(record: PackageRecord, consumer: Consumer) -> Fix:
    if record.preload and numbers(consumer.version or "") >= numbers(record.preload_since):
        return fix("Load them before making a session", Snippet(record.preload), place="script")
    return fix("Import a CUDA build of torch first", Snippet("import torch"), place="script")
