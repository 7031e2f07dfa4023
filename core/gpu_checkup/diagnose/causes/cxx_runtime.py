"""The C++ or OpenMP runtime is missing or too old."""

import re
from collections.abc import Iterator

from gpu_checkup.compat.builds import index_url
from gpu_checkup.compat.libraries import file_name, folder_name, is_cxx_runtime
from gpu_checkup.compat.releases import companion_versions
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.distributions import family_of_system, system_install
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import BY_RUNNING, Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.search_path import drop_entries, entries_of
from gpu_checkup.model.actions import CondaInstall, Install, Run, SetVariable
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.words import _

CXX_RUNTIME = Kind(
    "cxx-runtime", "libraries", lambda case, seen: _from_text(case, seen), "software", BY_RUNNING
)

_DEBIAN_PACKAGES = {"libgomp": "libgomp1", "libomp": "libomp-dev", "libstdc++": "libstdc++6"}


def _from_text(case: Case, seen: Suspicion) -> Finding:
    match seen.variant:
        case "two-openmp":
            return CXX_RUNTIME.finding(
                "Two copies of the OpenMP runtime are loaded",
                "Two packages each bring their own, usually conda's NumPy and pip's PyTorch.",
                fix(
                    "In a new environment, install NumPy and your framework with the same installer",
                    note="KMP_DUPLICATE_LIB_OK only hides the message, and can give wrong results.",
                ),
            )
        case "libstdc++":
            path = re.search(r"\S*/libstdc\+\+\.so\.6", seen.symptoms[0].line)
            return runtime_finding(case, "libstdc++.so.6", path[0] if path else "libstdc++.so.6")
        case "old-msvc":
            return runtime_finding(case, "msvcp140.dll", r"C:\Windows\System32\msvcp140.dll")
        case "openmp":
            return runtime_finding(case, "libomp140.x86_64.dll")
    pasted = case.facts.pasted
    is_linux = case.system.os == "linux" and (not pasted or pasted.states_os or pasted.checked_here)
    is_from_windows = any("winerror" in each.line.lower() for each in seen.symptoms)
    likeliest = "libstdc++.so.6" if is_linux and not is_from_windows else "msvcp140.dll"
    return runtime_finding(case, next(filter(is_cxx_runtime, seen.names), likeliest))


def runtime_finding(
    case: Case, name: str, too_old: str | None = None, newer_copy: str | None = None
) -> Finding:
    """`too_old` is the path of the copy that was found, when there was one."""
    if name.lower().startswith("libomp140"):
        runtime, fixes = _("Microsoft's OpenMP runtime"), _without_debug_openmp(case)
    elif name.lower().endswith(".dll"):
        runtime, fixes = _("Microsoft's Visual C++ runtime"), _windows_fixes(case, too_old)
    else:
        runtime = _("The C++ runtime") if "stdc" in name else _("A compiler's runtime")
        fixes = _newer_on_linux(case, too_old, newer_copy) if too_old else [_install_on_linux(case, name)]
    return CXX_RUNTIME.finding(
        "{runtime} is too old" if too_old else "{runtime} is missing",
        "The software was built with a compiler whose {name} it needs, and {what}. CUDA itself is not at "
        "fault.",
        *fixes,
        runtime=runtime,
        name=name,
        what=_("an older copy is found first") if too_old else _("no copy is found"),
    )


def _without_debug_openmp(case: Case) -> list[Fix]:
    """That runtime comes only with Visual Studio, not with the Redistributable."""
    release, _plus, tag = case.version_of("torch").partition("+")
    if release == "2.4.0":
        along = (
            f"{name}=={each}" for name, each in companion_versions("2.4.1").items() if name in case.packages
        )
        install = Install(("torch==2.4.1", *along), index_url(tag) if re.fullmatch(r"cu\d+", tag) else None)
        return [fix("Install PyTorch 2.4.1, which does not need it", install)]
    return [fix("Update the package that needs it: PyTorch 2.4.0 did, and 2.4.1 and later do not")]


def _windows_fixes(case: Case, too_old: str | None) -> list[Fix]:
    processor = "arm64" if case.system.architecture == "aarch64" else "x64"
    install = fix(
        "Install the current Visual C++ Redistributable",
        Run(("winget", "install", "--exact", "--id", f"Microsoft.VCRedist.2015+.{processor}")),
        note="Or download it from https://aka.ms/vs/17/release/vc_redist.{processor}.exe",
        processor=processor,
    )
    if not too_old or "system32" in too_old.lower():
        return [install]
    update = fix(
        "Update the software that put an old copy in {folder}",
        note="If that is PyQt5, importing your framework before it also works.",
        folder=folder_name(too_old),
    )
    return [update, install]


def _newer_on_linux(case: Case, too_old: str, newer_copy: str | None) -> list[Fix]:
    python = case.facts.python
    entries = [
        each
        for each in entries_of(case.system, "LD_LIBRARY_PATH")
        if each.rstrip("/") == folder_name(too_old)
    ]
    fixes = drop_entries(case.system, {"LD_LIBRARY_PATH": entries})
    if python.kind == "conda" if python else "conda" in too_old:
        fixes.append(fix("Update conda's copy", CondaInstall(("libstdcxx",))))
    if newer_copy and not fixes:
        preload = ":".join([newer_copy, *entries_of(case.system, "LD_PRELOAD")])
        fixes.append(fix("Use the system's newer copy", SetVariable("LD_PRELOAD", preload)))
    return [*fixes, fix("Use a build made for your distribution, or a newer distribution")]


def _install_on_linux(case: Case, name: str) -> Fix:
    package = "libgomp" if "gomp" in name else "libomp" if "omp" in name else "libstdc++"
    if commands := system_install(
        family_of_system(case.system), debian=_DEBIAN_PACKAGES[package], fedora=package
    ):
        return fix("Install it", *commands)
    return fix("Install your distribution's {package} package", package=package)


@reports(CXX_RUNTIME)
def runtime_too_old(case: Case) -> Iterator[Cause]:
    for consumer in case.facts.consumers:
        if consumer.standby or case.outcome(consumer) in ("passed", "imported"):
            continue
        lacking = [
            each for each in consumer.missing_symbols if each.provider and is_cxx_runtime(each.provider)
        ]
        if not lacking or not (provider := lacking[0].provider):
            continue
        shadowed = (path for each in consumer.resolutions if each.path == provider for path in each.shadows)
        system_copy = next((path for path in shadowed if path.startswith(("/usr/lib", "/lib"))), None)
        lines = (
            _(
                "{file} needs {names}, which {other} lacks.",
                file=each.needed_by,
                names=", ".join(each.symbols[:3]),
                other=each.provider,
            )
            for each in lacking[:3]
        )
        finding = runtime_finding(case, file_name(provider), provider, system_copy)
        yield evidenced(
            finding, case.load_failures(consumer), *lines, consumer=consumer.name, files=[provider]
        )
