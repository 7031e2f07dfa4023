"""The wrong file was loaded as the driver's library."""

from collections.abc import Iterator

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.compat import errors
from gpu_checkup.compat.libraries import folder_name
from gpu_checkup.compat.versions import numbers
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.distributions import as_root, family_of_system
from gpu_checkup.diagnose.evidence import evidenced, library_label
from gpu_checkup.diagnose.kind import Cause, Kind, fix, reports
from gpu_checkup.diagnose.search_path import (
    drop_entries,
    entries_of,
    keep_out,
    put_first,
    variables_supplying,
)
from gpu_checkup.model.actions import Run
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.library import Library, OwnerKind
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, listed

STUB = Kind("driver-stub", "driver", lambda case, seen: _stub(case), linux_only=True)
LINUX_DRIVER_IN_WSL = Kind("wsl-linux-driver", "driver", lambda case, seen: _in_wsl(case), linux_only=True)
PARTS_DIFFER = Kind("driver-version-mismatch", "driver", lambda case, seen: _mismatch(case), linux_only=True)
COMPAT = Kind(
    "compat-driver-misused",
    "driver",
    lambda case, seen: _compat(case, None, seen.variant == "unsupported-gpu"),
    linux_only=True,
)

_WSL_FOLDER = "/usr/lib/wsl/"


def _owned_by(library: Library | None, kind: OwnerKind) -> bool:
    return library is not None and library.owner is not None and library.owner.kind == kind


def _same_version(first: str | None, second: str | None) -> bool:
    return first is not None and second is not None and numbers(first) == numbers(second)


def driver_libraries(case: Case, owner: OwnerKind = "driver") -> list[Library]:
    copies = (each for each in case.facts.libraries if each.component == "cuda" and _owned_by(each, owner))
    return [each for each in copies if each.machine == case.system.architecture]


def _prefer_real_driver(case: Case, wrong: Library | None, folder_word: str | None = None) -> list[Fix]:
    """Without a file to blame, as in a pasted text, entries are picked by `folder_word`."""
    if wrong is None:
        entries = [
            each for each in entries_of(case.system, "LD_LIBRARY_PATH") if folder_word in each.split("/")
        ]
        return drop_entries(case.system, {"LD_LIBRARY_PATH": entries})
    running = known(case.facts.kernel.module_version)
    real = sorted(
        (each for each in driver_libraries(case) if each != wrong),
        key=lambda each: (
            not each.path.startswith(_WSL_FOLDER),
            not _same_version(known(each.version), running),
        ),
    )
    return [*keep_out(case.system, [wrong]), *put_first(case.system, real[:1])]


def _out_of_loader_cache(library: Library | None) -> Iterator[Fix]:
    if library and "loader cache" in library.places:
        folder = folder_name((*library.found_at, library.path)[0])
        yield fix(
            "Take its folder out of the loader's configuration",
            Run(("grep", "-rn", "--", folder.rpartition("/")[2], "/etc/ld.so.conf.d")),
            note="Delete the line that this shows, then run ldconfig as root.",
        )


def _loaded_line(case: Case, library: Library | None) -> str | None:
    if library is None:
        return None
    if through := variables_supplying(case.system, library):
        return _(
            "Loaded as the driver, through {names}: {file}",
            names=listed(through),
            file=library_label(library),
        )
    return _("Loaded as the driver: {file}", file=library_label(library))


def _stub(case: Case, stub: Library | None = None) -> Finding:
    fixes = [*_prefer_real_driver(case, stub, "stubs"), *_out_of_loader_cache(stub)]
    return STUB.finding(
        "A placeholder is loaded in place of the NVIDIA driver",
        "The CUDA Toolkit has a stub of the driver's library, meant only for building programs. It is found "
        "before the real one, so every CUDA call fails.",
        *fixes or [fix("Take every folder named stubs out of LD_LIBRARY_PATH and /etc/ld.so.conf.d")],
    )


@reports(STUB)
def stub(case: Case) -> Iterator[Cause]:
    loaded = case.cuda_library
    if case.start_failures and (case.cuda_status == errors.Cuda.STUB_LIBRARY or _owned_by(loaded, "stub")):
        yield evidenced(_stub(case, loaded), case.start_failures, _loaded_line(case, loaded), files=[loaded])
        return
    # Some frameworks open libcuda.so, which can be a stub while libcuda.so.1 is real.
    for run in case.facts.runs:
        stubs = [each for each in case.libraries(run.loaded) if each in driver_libraries(case, "stub")]
        if stubs and run.group != "cuda" and case.cuda_status == 0 and (failures := case.failures_of(run)):
            yield evidenced(_stub(case, stubs[0]), failures, _loaded_line(case, stubs[0]), files=stubs[:1])
            return


def _in_wsl(case: Case, wrong: Library | None = None) -> Finding:
    has_apt = family_of_system(case.system) == "debian" or not case.system.distribution
    is_debian = bool(case.system.distribution) and "ubuntu" not in case.system.distribution
    packages = "libcuda1 libnvidia-ml1" if is_debian else "libnvidia-compute-* nvidia-driver-*"
    removal = as_root(f"apt-get remove --purge {packages}", "ldconfig")
    return LINUX_DRIVER_IN_WSL.finding(
        "A Linux driver is installed inside WSL",
        "In WSL the GPU is reached through the Windows driver. A Linux driver's library is loaded instead, "
        "and it cannot see the GPU.",
        *_prefer_real_driver(case, wrong),
        fix(
            "Remove the Linux driver's packages",
            *removal if has_apt else (),
            place="wsl",
            note="Leave /usr/lib/wsl/lib as it is: Windows supplies it.",
        ),
    )


@reports(LINUX_DRIVER_IN_WSL)
def wsl_linux_driver(case: Case) -> Iterator[Cause]:
    library = case.cuda_library
    if not (case.system.wsl and case.start_failures and library and _owned_by(library, "driver")):
        return
    # Docker Desktop mounts Windows's library elsewhere; only a Linux one has a version in its name.
    has_version = isinstance(library.version, str)
    if not library.path.startswith(_WSL_FOLDER) and (has_version or not case.system.container):
        yield evidenced(
            _in_wsl(case, library), case.start_failures, _loaded_line(case, library), files=[library]
        )


def _mismatch(case: Case, wrong: Library | None = None) -> Finding:
    kernel = case.facts.kernel
    restart = fix(
        "Restart the host, so that the updated driver is loaded"
        if case.system.container
        else "Restart the computer, so that the updated driver is loaded"
    )
    would_load_the_same = _same_version(known(kernel.module_version), known(kernel.module_version_on_disk))
    return PARTS_DIFFER.finding(
        "The driver's parts are of different versions",
        "The driver that is running does not match the driver's files on disk. This usually follows an "
        "update, until the computer is restarted.",
        *_prefer_real_driver(case, wrong) if wrong and variables_supplying(case.system, wrong) else (),
        *() if would_load_the_same else [restart],
        *driver_fixes(case.system, case.capabilities),
    )


@reports(PARTS_DIFFER)
def version_mismatch(case: Case) -> Iterator[Cause]:
    library, running = case.cuda_library, known(case.facts.kernel.module_version)
    cuda_fails = bool(case.start_failures)
    file_version = known(library.version) if library and _owned_by(library, "driver") else None
    files_differ = cuda_fails and running and file_version and not _same_version(file_version, running)
    nvml_says = case.facts.driver.nvml.status == errors.NVML_VERSION_MISMATCH
    failures = [test for test in case.failures if test.id in ("driver.init", "driver.nvml")]
    if not failures or not (files_differ or nvml_says) or (cuda_fails and _owned_by(library, "compat")):
        return
    culprit = library if cuda_fails else case.library(case.facts.driver.nvml.library)
    yield evidenced(
        _mismatch(case, culprit),
        failures,
        running and _("The running kernel module is {version}.", version=running),
        _loaded_line(case, culprit),
        *[line for line in known(case.facts.kernel.log) or () if "API mismatch" in line and cuda_fails][-1:],
        severity="error" if cuda_fails else "warning",  # then only nvidia-smi and other users of NVML fail
        files=[culprit],
    )


def _compat(case: Case, wrong: Library | None, unsupported_gpu: bool) -> Finding:
    return COMPAT.finding(
        "NVIDIA's compatibility library replaces the driver's own, and cannot work here",
        "The forward-compatibility package (cuda-compat) is loaded instead of the driver's library. {why}",
        *_prefer_real_driver(case, wrong, "compat"),
        *_out_of_loader_cache(wrong),
        fix(
            "Remove the cuda-compat package, or take its compat folder out of LD_LIBRARY_PATH",
            note="If your program needs a newer CUDA than the installed driver gives, update that driver.",
        ),
        why=_("It works only on data-centre GPUs, and this is not one.")
        if unsupported_gpu
        else _("It works only on top of certain older drivers, and the installed one is not among them."),
    )


@reports(COMPAT, PARTS_DIFFER)
def compat(case: Case) -> Iterator[Cause]:
    library, version = case.cuda_library, case.driver_version
    unsupported_gpu = case.cuda_status == errors.Cuda.COMPAT_NOT_SUPPORTED_ON_DEVICE
    if case.start_failures and (unsupported_gpu or case.cuda_status == errors.Cuda.SYSTEM_DRIVER_MISMATCH):
        has_no_such_package = case.system.os == "windows"
        yield evidenced(
            _mismatch(case, library) if has_no_such_package else _compat(case, library, unsupported_gpu),
            case.start_failures,
            _loaded_line(case, library),
            version and _("The installed driver is {version}.", version=version),
            confidence="proven" if _owned_by(library, "compat") else "likely",
            files=[library],
        )
