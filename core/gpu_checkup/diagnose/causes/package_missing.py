"""A GPU package is not installed, or the installer finds no build of it."""

import re
from collections.abc import Iterator

from gpu_checkup.compat.builds import index_url
from gpu_checkup.compat.packages import advisable, record_of, records
from gpu_checkup.compat.requirements import normalised
from gpu_checkup.compat.versions import numbers
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.add_ons import do_without, package_named
from gpu_checkup.diagnose.causes.package_mismatch import matching_fixes
from gpu_checkup.diagnose.kind import Kind, Suspicion, fix
from gpu_checkup.diagnose.rebuilds import built_here, other_builds
from gpu_checkup.model.actions import Install, Run
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later

PACKAGE_MISSING: Kind = Kind("package-missing", "target", lambda case, seen: _absent(case, seen), "software")
NO_BUILD: Kind = Kind(
    "no-installable-build",
    "target",
    lambda case, seen: _no_build(case, seen),
    "use",
    later("`gpu-checkup advise PACKAGE` on that computer lists the builds that fit it."),
)

# Modules that have no record, and are not installed by their own name or at all from PyPI.
_DISTRIBUTIONS = {
    "pynvml": "nvidia-ml-py",
    "cuda": "cuda-python",
    "nvidia-ml-py": "nvidia-ml-py",
    "accelerate": "accelerate",
    "deepspeed": "deepspeed",
    "pycuda": "pycuda",
    "setuptools": "setuptools",
    "torch-geometric": "torch-geometric",
}
_TRITON_LAGS_TORCH = 4  # torch 2.8 goes with Triton 3.4


def _absent(case: Case, seen: Suspicion) -> Finding:
    module = (*seen.names, seen.variant or "triton")[0].lower()
    record = records().get(module) or record_of(package_named(module))
    package = record.name if record else normalised(module)
    return PACKAGE_MISSING.finding(
        "{package} is not installed",
        "The program needs it, and the Python that runs the program does not have it. Installing it into "
        "another Python does not help.",
        *([_into_own_python()] if _is_elsewhere(case, package) else _installing(case, package)),
        *do_without(package, installed=False),
        about=[package],
        package=package,
    )


def _is_elsewhere(case: Case, package: str) -> bool:
    """The text shows it installed, so the Python that it names is not the program's."""
    line = case.facts.pasted.clues.get("already-satisfied", "") if case.facts.pasted else ""
    return f"satisfied: {package}" in line.lower().replace("_", "-")


def _into_own_python() -> Fix:
    return fix(
        "Install it with the program's own Python",
        note="It is in another Python. Look in the program's folder for venv or python_embeded, and run "
        "that Python with -m pip install.",
    )


def _installing(case: Case, package: str) -> Iterator[Fix]:
    record, torch = records().get(package), case.packages.get("torch")
    release = numbers(torch.version)[:2] if torch else ()
    if package == "triton" and case.system.os == "windows":
        series = f"==3.{release[1] - _TRITON_LAGS_TORCH}.*" if (2, 6) <= release <= (2, 10) else ""
        note = (
            ""
            if series
            else later("Its release must go with torch's: 3.2 with 2.6, 3.3 with 2.7, and so on.")
        )
        yield fix("Install triton-windows", Install((f"triton-windows{series}",)), note=note)
    elif package == "triton":  # torch pins the one that it works with
        pin = f"torch=={torch.version.partition('+')[0]}" if torch and release else "torch"
        yield fix("Install the Triton that goes with this torch", Install((pin, "triton")))
    elif record and record.built_for == "torch" and record.mend != "own-torch":
        yield from _beside_torch(case, package, bool(release))
    elif record and record.source_build:
        yield built_here(_("Build it on this computer, with CUDA"), record, is_installed=False)
    # For an extension, the adviser would bring a torch of its choice in place of one that it cannot see.
    elif record and (record.kind == "framework" or (torch and package in advisable())):
        yield from other_builds(case, Consumer(package))
    elif record and (
        record.variants or package not in record.distributions
    ):  # it goes by other names on PyPI
        yield fix("See which build fits with `gpu-checkup advise {package}`", package=package)
    elif record or package in _DISTRIBUTIONS:
        yield fix("Install {package}", Install((_DISTRIBUTIONS.get(package, package),)), package=package)
    else:
        yield fix(
            "Build and install {package} as the program's instructions say",
            note="It compiles GPU code, so it needs a CUDA Toolkit of PyTorch's CUDA version. A "
            "package of that "
            "name on PyPI may be something else.",
            package=package,
        )


def _beside_torch(case: Case, package: str, is_torch_known: bool) -> Iterator[Fix]:
    record = records()[package]
    if record.mend == "rebuild" and case.system.os == "windows":
        yield _ready_made(package)
    elif record.mend == "rebuild":
        yield built_here(_("Install {package}", package=package), record, is_installed=False)
    elif is_torch_known or record.mend != "from-torch-index":
        yield from matching_fixes(case, package, record)[:1]
    else:  # the newest would bring its own torch, which on Windows has no CUDA
        yield fix(
            "Install the {package} that goes with your torch, from the index that torch came from",
            note="Name your torch in the same command, as in torch==2.8.0, so that it is not replaced.",
            package=package,
        )


def _ready_made(package: str) -> Fix:
    return fix(
        "Install a ready-made {package} wheel for your Python, torch and CUDA version",
        note="The wheel's name gives all three. Look on the project's releases page; for Windows, its makers "
        "may point to wheels that others build.",
        package=package,
    )


def tag_sought(seen: Suspicion) -> str | None:
    """The index of PyTorch's that has the build which the installer looked for."""
    return next((name for name in seen.names[1:] if re.fullmatch(r"cu\d+|[cx]pu|rocm[\d.]+", name)), None)


def _no_build(case: Case, seen: Suspicion) -> Finding:
    package = normalised(seen.names[0]) if seen.names else _("the package")
    tag = tag_sought(seen)
    if seen.variant == "python":
        return NO_BUILD.finding(
            "This Python is not the one that the program asks for",
            "Each release is built for a few Python versions, for 64-bit systems only, and not "
            "always for Windows.",
            _other_python(case),
        )
    if seen.variant == "source":
        return NO_BUILD.finding(
            "There is no ready-made {package} here, and compiling it failed",
            "The installer found no wheel for this Python and system, so it tried to build one. The reason "
            "stands further up, at the first line with “error” in it.",
            _ready_made(package),
            *do_without(package, installed=False),
            package=package,
        )
    if tag:
        fixes = (_from_own_index(seen, tag), _other_python(case))
        named = case.facts.pasted.clues.get("index-named", "") if case.facts.pasted else ""
        return NO_BUILD.finding(
            "The installer finds no {package} with +{tag}",
            "Builds with such a tag are only on PyTorch's own index, and each exists for a few "
            "Python versions."
            if tag.startswith("cu")
            else "Builds with such a tag are only on PyTorch's own index, and each exists for a few Python "
            "versions and systems. This one cannot use an NVIDIA GPU: for that, see "
            "`gpu-checkup advise torch`.",
            *(fixes[::-1] if f"/whl/{tag}" in named else fixes),
            package=package,
            tag=tag,
        )
    return NO_BUILD.finding(
        "The installer finds no build of {package} for this Python and system",
        "Each release is built for a few Python versions, for 64-bit systems only, and not "
        "always for Windows.",
        *_instead(case, package, seen.variant, "=" in seen.symptoms[0].line),
        package=package,
    )


def _from_own_index(seen: Suspicion, tag: str) -> Fix:
    if seen.variant == "uv":
        return fix(
            "Name PyTorch's index in pyproject.toml, under [tool.uv]",
            note='Add a [[tool.uv.index]] with name = "pytorch" and url = "{url}", and under '
            '[tool.uv.sources] the line torch = {{ index = "pytorch" }}.',
            url=index_url(tag),
        )
    return fix("Run the same command again with --extra-index-url {url}", url=index_url(tag))


def _instead(case: Case, package: str, variant: str, is_pinned: bool) -> Iterator[Fix]:
    record = record_of(package)
    if variant == "wheel":
        yield _ready_made(package)
    elif package == "triton" and case.system.os == "windows":
        yield from _installing(case, package)
    elif package == "tensorflow-gpu" and not is_pinned and case.system.os == "linux":
        yield from other_builds(case, Consumer("tensorflow"))
    elif package.startswith("faiss"):
        yield fix("Install faiss-gpu from conda-forge: PyPI has it only for Python 3.10 and older, on Linux")
    elif (
        package != "tensorflow-gpu"
        and case.system.os == "windows"
        and (package.startswith("nvidia-n") or (record and record.elsewhere))
    ):
        yield fix("Use it inside WSL 2", Run(("wsl", "--install")), place="administrator")
    yield _other_python(case)
    yield fix("Or drop the pinned version, and see which fit with `gpu-checkup advise`")


def _other_python(case: Case) -> Fix:
    version = known(case.facts.python.version) if case.facts.python else None
    return fix(
        "Make a new environment with the 64-bit Python that the program asks for",
        note="This is Python {version}. Older programs usually need 3.10, and the newest Python is "
        "supported last."
        if version
        else "Older programs usually need Python 3.10, and the newest Python is supported last.",
        version=version,
    )
