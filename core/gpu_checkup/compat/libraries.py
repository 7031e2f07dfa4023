"""The names of CUDA libraries. A component is a library without its version or OS: "cublasLt",
"cudnn_ops".
"""

import re
from functools import cache, lru_cache
from typing import Any

from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import numbers
from gpu_checkup.model.binary import BinaryKind

DRIVER_COMPONENTS = ("cuda", "nvidia-ml")
CUDA_MAJORS = (13, 12, 11)

# auditwheel and delvewheel put a hash in the names of the libraries that they bundle.
_LINUX = re.compile(r"lib([A-Za-z_-]+?)(?:-[0-9a-f]{8})?(?:\.alt)?\.so(?:\.[\d.]*|\.%.*)?")
_WINDOWS = re.compile(r"([a-z_-]+?)(?:64|32)?(?:_[\d.]+)*(?:-[0-9a-f]{32})?(?:\.alt)?\.dll", re.IGNORECASE)
_WINDOWS_DRIVER = {"nvcuda": "cuda", "nvml": "nvidia-ml"}
_CXX_RUNTIME = re.compile(
    r"(libstdc\+\+|libgcc_s|libgomp|libomp|libiomp|vcomp|msvcp\d|msvcr\d|vcruntime|concrt)", re.IGNORECASE
)


def file_name(path: str) -> str:
    """The last part of a path of either OS."""
    return path.replace("\\", "/").rpartition("/")[2]


def folder_name(path: str) -> str:
    """What stands before the last part of a path of either OS."""
    return path[: -len(file_name(path)) - 1]


def kind_of_name(name: str) -> BinaryKind:
    return "elf" if re.search(r"\.so(\.|$)", name) and not name.lower().endswith(".dll") else "pe"


@cache
def _components() -> dict[str, str]:
    return {component.lower(): component for component in load_table("libraries")}


@lru_cache(maxsize=4096)
def component_of(name: str) -> str | None:
    """Which CUDA library a file name, soname or path stands for, if any."""
    name = file_name(name)
    if match := _LINUX.fullmatch(name):
        stem = match[1].lower()
    elif match := _WINDOWS.fullmatch(name):
        stem = _WINDOWS_DRIVER.get(match[1].lower(), match[1].lower())
    else:
        return None
    if stem.startswith("cudnn_"):
        return stem
    return _components().get(stem) if stem not in ("source", "date") else None


def family_of(component: str) -> str:
    """Parts of one family work only with parts of the same release."""
    if component.startswith("cudnn"):
        return "cudnn"
    return {"cublasLt": "cublas", "nvrtc-builtins": "nvrtc"}.get(component, component)


def _entry(component: str) -> dict[str, Any]:
    entry: dict[str, Any] = load_table("libraries")["cudnn" if component.startswith("cudnn") else component]
    return entry


def title_of(component: str) -> str:
    return str(_entry(component)["title"])


def library_name(component: str, cuda_major: int, kind: BinaryKind) -> str | None:
    names = _entry(component).get("linux" if kind == "elf" else "windows", {})
    name: str | None = names.get(str(cuda_major), names.get("any"))
    return name


def library_names(component: str, kind: BinaryKind) -> tuple[str, ...]:
    """Every name that it goes by on that OS, newest first."""
    if component == "cudnn":
        return tuple(f"libcudnn.so.{major}" if kind == "elf" else f"cudnn64_{major}.dll" for major in (9, 8))
    names = (library_name(component, major, kind) for major in CUDA_MAJORS)
    return tuple(dict.fromkeys(name for name in names if name))


def name_version(name: str) -> tuple[int, ...]:
    """The number that a name carries: (13, 1, 0, 3) in libcublas.so.13.1.0.3, (9,) in cudnn64_9.dll."""
    name = file_name(name)
    if kind_of_name(name) == "elf":
        return numbers(name.partition(".so")[2])
    return tuple(int(part) for part in re.findall(r"_(\d{1,9})", name))


def cuda_major_of(name: str) -> int | None:
    """The CUDA generation, where the name tells it."""
    component = component_of(name)
    if component is None or not (version := name_version(name)):
        return None
    if family_of(component) in ("cudart", "cublas", "nvrtc", "nvJitLink"):
        # These carry the generation itself, also one newer than the table. Windows appends the minor.
        return version[0] // 10 if version[0] >= 90 else version[0]
    kind = kind_of_name(name)
    majors = [
        m for m in CUDA_MAJORS if name_version(library_name(component, m, kind) or "")[:1] == version[:1]
    ]
    return majors[0] if len(majors) == 1 else None


def wheel_requirement(name: str, cuda_major: int | None) -> str | None:
    """What to install from PyPI to get the library of that name."""
    component = component_of(name)
    major = cuda_major_of(name) or cuda_major
    if component is None or major is None or major < 11 or "wheel" not in (entry := _entry(component)):
        return None
    suffixed = major < 13 or entry.get("separate")
    package = f"{entry['wheel']}-cu{major}" if suffixed else str(entry["wheel"])
    version = name_version(name)
    if component == "nvrtc-builtins" and version:  # it must match NVRTC's minor version too
        minor = version[1] if kind_of_name(name) == "elf" and version[1:] else version[0] % 10
        return f"{package}=={major}.{minor}.*"
    if version and (family_of(component) == "cudnn" or (not suffixed and cuda_major_of(name) == version[0])):
        return f"{package}=={version[0]}.*"
    return package


def is_nvidias(distribution: str) -> bool:
    return distribution.startswith(("nvidia-", "cuda-"))


def has_only_linux_wheels(distribution: str) -> bool:
    entries = (each for each in load_table("libraries").values() if isinstance(each, dict))
    return re.sub(r"-cu\d+$", "", distribution) in (each["wheel"] for each in entries if "linux_only" in each)


def wheel_folder(requirement: str, windows: bool) -> list[str]:
    """Where under site-packages one of NVIDIA's wheels puts its libraries."""
    package = re.split("[=<>]", requirement)[0].removeprefix("nvidia-")
    if match := re.fullmatch(r"(.+)-cu\d+", package):
        return ["nvidia", match[1].replace("-", "_"), "bin" if windows else "lib"]
    return ["nvidia", f"cu{CUDA_MAJORS[0]}", *(("bin", "x86_64") if windows else ("lib",))]


def is_cxx_runtime(name: str) -> bool:
    return _CXX_RUNTIME.match(file_name(name)) is not None
