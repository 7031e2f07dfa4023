"""The parts of glibc's search that depend on the distribution and the processor."""

import functools
import os
from itertools import takewhile
from pathlib import Path

_MULTIARCH = {
    "x86_64": "x86_64-linux-gnu",
    "x86": "i386-linux-gnu",
    "aarch64": "aarch64-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
}
# Each level adds to the one before. The names are those of /proc/cpuinfo.
_X86_64_LEVELS = {
    "x86-64-v2": {"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3"},
    "x86-64-v3": {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"},
    "x86-64-v4": {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"},
}


def lib_token(machine: str) -> str:
    """What $LIB stands for, which follows from where the distribution keeps libc."""
    for folder in (f"lib/{_MULTIARCH.get(machine, machine)}", "lib" if machine == "x86" else "lib64"):
        if os.path.exists(f"/{folder}/libc.so.6") and not os.path.islink(f"/usr/{folder}"):
            return folder
    return "lib"


def default_folders(machine: str) -> tuple[str, ...]:
    lib = lib_token(machine)
    folders = (f"/{lib}", f"/usr/{lib}")
    return (*folders, "/lib", "/usr/lib") if "/" in lib else folders


def hwcaps_folders(folder: str, machine: str) -> list[str]:
    """The subfolders with builds for this processor, which are tried before the folder itself."""
    parent = os.path.join(folder, "glibc-hwcaps")
    if machine != "x86_64" or not os.path.isdir(parent):
        return []
    return [os.path.join(parent, level) for level in reversed(_supported_levels())]


@functools.cache
def _supported_levels() -> tuple[str, ...]:
    try:
        features = set(Path("/proc/cpuinfo").read_text(errors="replace").partition("\n\n")[0].split())
    except OSError:
        return ()
    return tuple(takewhile(lambda level: _X86_64_LEVELS[level] <= features, _X86_64_LEVELS))
