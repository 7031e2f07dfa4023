"""Packages that were built for another release of what they depend on."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.builds import index_url
from gpu_checkup.compat.libraries import cuda_major_of, file_name
from gpu_checkup.compat.packages import (
    PackageKind,
    PackageRecord,
    frameworks,
    matching_names,
    of_kind,
    record_of,
    records,
)
from gpu_checkup.compat.releases import companion_versions
from gpu_checkup.compat.requirements import allows, normalised, parse_requirement
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.add_ons import do_without, package_named
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import built_here, other_builds
from gpu_checkup.diagnose.search_path import unset
from gpu_checkup.explain.symptoms import symptoms_in
from gpu_checkup.model.actions import Install, Remove
from gpu_checkup.model.finding import Finding, Fix, Severity
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.pasted import Symptom
from gpu_checkup.model.target import TorchBuild
from gpu_checkup.words import _, later

MISMATCH = Kind(
    "package-mismatch", "target", lambda case, seen: _from_text(case, seen), "software", replaces_build=True
)

_TORCH_SYMBOL = re.compile(r"_ZN?K?(3c10|2at|5torch|6caffe2)|@(c10|at|torch)@|^(aoti_)?torch_")
_BUILD_TAG = re.compile(r"cu\d+|cpu")
_INDEX_HAS_XFORMERS = (2, 1)
_NUMPY_TOO_NEW = ("numpy-limit", "numpy-1-build", "numpy-attribute")
# The first release seen to fall back on a file for a neighbouring CUDA version.
_BITSANDBYTES_FALLS_BACK = (0, 50)


def _other_release(package: str) -> Finding:
    return MISMATCH.finding(
        "The program was written for another release of {package}",
        "It uses a name that the installed release does not have yet, or no longer has.",
        fix(
            "Install the release of {package} that the program's requirements name",
            note="Take its CUDA build. If they name none, update the package that raises the error, or take "
            "the release of the program's own time.",
            package=package,
        ),
        package=package,
    )


def _from_text(case: Case, seen: Suspicion) -> Finding:
    if seen.variant == "numpy":
        return _numpy_too_new(case, seen.symptoms[0], seen.consumer)
    if seen.variant == "api":
        return _other_release((*seen.names, "torch")[0])
    if names := [
        *([seen.variant] if seen.variant else []),
        *(name for name in map(package_named, seen.names) if name != "torch"),
        *(["torchvision"] if "c++ ops" in seen.symptoms[0].line.lower() else []),
    ]:
        return _finding(case, names[0])
    return MISMATCH.finding(
        "A package does not match its framework",
        "It holds compiled code that works only with the release that it was made for.",
        fix(
            "Install the package that fails again, in the build for your framework's release and CUDA version"
        ),
    )


def _finding(case: Case, package: str) -> Finding:
    record = record_of(package) or frameworks().get(package.partition("-")[0])
    base = record.built_for if record and record.built_for else "torch"
    return MISMATCH.finding(
        "{package} does not match the installed {base}",
        "{package} holds compiled code that works only with the release and CUDA version of {base} that it "
        "was made for.",
        *matching_fixes(case, package, record),
        about=[package],
        package=package,
        base=frameworks()[base].title if base in frameworks() else base,
    )


def matching_fixes(case: Case, package: str, record: PackageRecord | None) -> Sequence[Fix]:
    torch, _plus, tag = case.version_of("torch").partition("+")
    pin = (f"torch=={torch}",) if torch else ()
    index = index_url(tag) if _BUILD_TAG.fullmatch(tag) else None  # PyPI's builds have no tag
    if (
        record
        and record.mend == "paired-release"
        and (fault := _torch_fault(case))
        and fault.id != MISMATCH.id
    ):
        return fault.fixes  # they bring its companions; one for today's torch would undo them
    match record and record.mend:
        case None if case.consumer(package):  # nothing says that its newest release would fit
            return [
                fix("Install the build of {package} that its makers offer for this torch", package=package)
            ]
        case "same-release" if record:
            plugins = matching_names(record.gpu_distributions, case.packages)
            extra = next((each.split("-")[1] for each in plugins), "cuda12")
            return [
                fix(
                    "Install the parts of one release",
                    Install((case.as_installed(record.name, f"[{extra}]"),)),
                )
            ]
        case "paired-release" if wanted := companion_versions(torch).get(package):
            install = Install((*pin, f"{package}=={wanted}"), index, (package,))
            return [
                fix(
                    "Install the {package} that goes with torch {torch}",
                    install,
                    package=package,
                    torch=torch,
                )
            ]
        case "paired-release" if consumer := case.consumer("torch"):
            return other_builds(case, consumer)
        case "paired-release":
            return [fix("Install torch and {package} in one command, from one index", package=package)]
        case "rebuild" if record:
            remove = fix("Or remove it: most libraries then use PyTorch's own attention", Remove((package,)))
            return [built_here(_("Install it again for this torch"), record), remove]
        case "from-torch-index" if not torch:  # the newest would bring its own torch, on Windows without CUDA
            return [_for_this_torch(package), *do_without(package)]
        case "from-torch-index":
            index = index if numbers(torch) >= _INDEX_HAS_XFORMERS else None
            install = Install((*pin, package), index, (package,))
            return [
                fix("Install the {package} that goes with this torch", install, package=package),
                *do_without(package),
            ]
        case "own-torch" if record:
            install = Install((case.as_installed(package),), replaces=("torch",))
            return [fix("Let {title} install the torch that it was built for", install, title=record.title)]
    if case.is_text_only and (record is None or record.pinned_by_torch):
        return [_for_this_torch(package)]
    return [
        fix("Install the newest {package}", Install((*pin, package), replaces=(package,)), package=package)
    ]


def _for_this_torch(package: str) -> Fix:
    return fix(
        "Install {package} again, in the build for your torch and its CUDA version",
        note="Uninstall it first. If you compiled it, delete its build folder and compile it again. "
        "Leave torch "
        "as it is.",
        package=package,
    )


def _unmet_pin(case: Case, package: str) -> str | None:
    """The evidence, if the package declares a version of torch other than the installed one."""
    own, torch = case.packages[package], case.version_of("torch")
    for text in own.requires:
        wanted = parse_requirement(text)
        is_of_torch = wanted and not wanted.marker and normalised(wanted.name) == "torch"
        if wanted and is_of_torch and not allows(wanted.specifier, torch):
            needs = later("{package} {version} needs {text}, but {base} is {its}.")
            return _(needs, package=package, version=own.version, text=text, base="torch", its=torch)
    return None


def _torch_fault(case: Case) -> Finding | None:
    found = (cause.finding for cause in case.causes if cause.consumer == "torch")
    return next((finding for finding in found if finding.severity == "error"), None)


def _beside_torch(case: Case, kind: PackageKind) -> list[PackageRecord]:
    """Installed packages of that kind; none where torch is to be replaced, as they then come with it."""
    if _torch_fault(case):
        return []
    return [
        each for each in of_kind(kind).values() if each.built_for == "torch" and each.name in case.packages
    ]


def _companion_sign(case: Case, record: PackageRecord) -> str | None:
    if "torch" not in case.packages:
        return None
    name, torch = record.name, (case.torch or case.packages["torch"]).version
    version = case.version_of(name)
    tags = [each.partition("+")[2] for each in (torch, version)]
    compared = None if record.minds_cuda_minor else len("cu12")
    if all(map(_BUILD_TAG.fullmatch, tags)) and tags[0][:compared] != tags[1][:compared]:
        return _(
            "{name} is {version}, but {other} is {its}.", name="torch", version=torch, other=name, its=version
        )
    if case.packages[name].requires:
        return _unmet_pin(case, name)
    wanted = companion_versions(torch).get(name)
    if wanted and version and numbers(version)[:2] != numbers(wanted)[:2] and numbers(torch) < (2, 14):
        return _(
            "torch {torch} goes with {name} {wanted}, not {version}.",
            torch=torch,
            name=name,
            wanted=wanted,
            version=version,
        )
    return None


@reports(MISMATCH)
def companions(case: Case) -> Iterator[Cause]:
    for record in _beside_torch(case, "companion"):
        tests = [
            test
            for test in case.tests
            if test.id.startswith(f"torch.{record.name}") and test.status != "skipped"
        ]
        failures = [test for test in tests if test in case.failures]
        sign = _companion_sign(case, record) if failures or not tests else None
        if sign or set(failures) & set(case.failing("companion-broken")):
            yield evidenced(_finding(case, record.name), failures, sign, consumer=record.name)


@reports(MISMATCH)
def extensions(case: Case) -> Iterator[Cause]:
    if not case.facts.python or _torch_fault(case):
        return
    unrecorded = [
        each.name for each in case.facts.consumers if each.extends_torch and each.name not in records()
    ]
    for name in (*(record.name for record in _beside_torch(case, "extension")), *unrecorded):
        lines = list(_binary_signs(case.torch, case.consumer(name) or Consumer(name)))
        pin = _unmet_pin(case, name) if name in case.packages else None
        failures = case.failures_in(name)
        if lines or (pin and failures):
            yield evidenced(_finding(case, name), failures, *lines, pin, consumer=name)
        elif pin:
            yield evidenced(
                _finding(case, name), (), pin, consumer=name, confidence="possible", severity="warning"
            )


def _binary_signs(torch: TorchBuild | None, extension: Consumer) -> Iterator[str]:
    for missing in extension.missing_symbols:
        if symbol := next(filter(_TORCH_SYMBOL.search, missing.symbols), None):
            yield _(
                "{file} needs {symbol}, which this torch lacks.",
                file=file_name(missing.needed_by),
                symbol=symbol,
            )
    major = pair(torch.cuda)[0] if torch and torch.cuda else None
    for each in extension.resolutions:
        if not each.path and not each.optional and cuda_major_of(each.name) not in (None, major):
            yield _(
                "It needs {name}, but torch has CUDA {major}.",
                name=each.name,
                major=major or _("nowhere in it"),
            )


@reports(MISMATCH)
def plugins(case: Case) -> Iterator[Cause]:
    """A framework's GPU plug-in is of another release than its core, as happens with JAX."""
    for record in (each for each in frameworks().values() if each.mend == "same-release"):
        core, consumer = case.packages.get(record.built_for or ""), case.consumer(record.name)
        if not core or not core.version or (consumer and case.outcome(consumer) == "passed"):
            continue
        strays = {
            name: each
            for name in matching_names(record.gpu_distributions, case.packages)
            if (each := case.version_of(name)) and numbers(each)[:3] != numbers(core.version)[:3]
        }
        lines = [
            _(
                "{name} is {version}, but {other} is {its}.",
                name=name,
                version=each,
                other=record.built_for,
                its=core.version,
            )
            for name, each in strays.items()
        ]
        if strays:
            failures = case.failures_in(record.name)
            yield evidenced(_finding(case, next(iter(strays))), failures, *lines, consumer=record.name)


@reports(MISMATCH)
def bitsandbytes(case: Case) -> Iterator[Cause]:
    python, package = case.facts.python, case.packages.get("bitsandbytes")
    if not (python and package and python.bitsandbytes_builds and python.torch and python.torch.cuda):
        return
    forced = case.system.variables.get("BNB_CUDA_VERSION")
    wanted, builds = forced or python.torch.cuda.replace(".", ""), python.bitsandbytes_builds
    has_neighbour = not forced and any(build[:2] == wanted[:2] for build in builds)
    if wanted in builds or (has_neighbour and numbers(package.version) >= _BITSANDBYTES_FALLS_BACK):
        return
    asker, held = "BNB_CUDA_VERSION" if forced else f"torch {python.torch.version}", ", ".join(builds)
    seen = _(
        "{asker} calls for libbitsandbytes_cuda{wanted}; it has {held}.",
        asker=asker,
        wanted=wanted,
        held=held,
    )
    finding = _finding(case, "bitsandbytes")
    finding = replace(finding, fixes=(unset("BNB_CUDA_VERSION"),)) if forced else finding
    failures = case.failures_in("bitsandbytes")
    severity: Severity = "warning" if has_neighbour and not failures else "error"
    yield evidenced(finding, failures, seen, consumer="bitsandbytes", severity=severity)


def _numpy_too_new(case: Case, symptom: Symptom | None, consumer: Consumer | None) -> Finding:
    installed, title = case.version_of("numpy"), case.title_of(consumer)
    requirement = f"numpy<{dotted(pair(installed))}" if installed else "numpy<2"
    if not symptom or symptom.signature != "numpy-attribute":
        requirement = f"numpy=={symptom.names[0]}.*" if symptom and symptom.names else "numpy<2"
    return MISMATCH.finding(
        "{numpy} is too new for {title}",
        "{title} relies on something that this NumPy no longer has. The GPU and CUDA are not at fault.",
        fix("Go back to an earlier NumPy", Install((requirement,))),
        fix("Or update {title}, once a release supports this NumPy", title=title),
        about=["numpy"],
        numpy=f"NumPy {installed}".strip(),
        title=title,
    )


@reports(MISMATCH)
def numpy_too_new(case: Case) -> Iterator[Cause]:
    """A framework uses something that the installed NumPy has removed."""
    failures = [test for test in case.failing(*_NUMPY_TOO_NEW) if test.group in frameworks()]
    if failures and "numpy" in case.packages:
        symptom, name = next(iter(case.symptoms_of(failures[0], *_NUMPY_TOO_NEW).values())), failures[0].group
        yield evidenced(_numpy_too_new(case, symptom, Consumer(name)), failures, consumer=name)


@reports(MISMATCH)
def built_for_numpy_1(case: Case) -> Iterator[Cause]:
    """It imports with only a warning, computes, and fails when it hands over an array."""
    numpy = case.packages.get("numpy")
    for consumer in case.frameworks if numpy and numbers(numpy.version) >= (2,) else ():
        logs = "\n".join(run.log for run in case.facts.runs if run.group == consumer.name)
        warning = next(iter(symptoms_in(logs, "numpy-1-build").values()), None) if logs else None
        since, release = frameworks()[consumer.name].numpy_2_since, numbers(consumer.version or "")
        is_older = bool(since and release and release < numbers(since)) and not case.is_text_only
        if (warning or is_older) and not case.has_passed(consumer, "numpy"):
            title = case.title_of(consumer)
            yield evidenced(
                _numpy_too_new(case, None, consumer),
                [test for test in case.failures if test.id == f"{consumer.name}.numpy"],
                warning.line if warning else None,
                _("{title} takes NumPy 2 from release {since} on.", title=title, since=since)
                if is_older
                else None,
                consumer=consumer.name,
            )
