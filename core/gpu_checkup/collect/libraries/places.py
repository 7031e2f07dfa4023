"""The folders in which a CUDA library could be picked up. Only these are listed, never a whole disk."""

import os
import sys
from collections.abc import Iterator, Mapping

from gpu_checkup.collect.files import matching, real_path
from gpu_checkup.compat.packages import (
    records,
)
from gpu_checkup.model.target import PythonEnvironment

_WHEEL_FOLDERS = ("nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/x86_64", "nvidia/*/bin/arm64")
_CONDA_FOLDERS = ("lib", "lib/stubs", "cuda-compat", "Library/bin", "Library/bin/x64", "bin")
_TOOLKIT_FOLDERS = ("lib64", "lib", "bin", "bin/x64", "bin/arm64")
_BESIDE_TOOLKIT = ("lib64/stubs", "lib/stubs", "compat", "compat/lib*")


def wheel_folders(python: PythonEnvironment) -> list[str]:
    """NVIDIA's wheels: a folder for each part up to CUDA 12, one shared folder from 13."""
    return [path for site in python.site_folders for path in matching(site, *_WHEEL_FOLDERS)]


def conda_folders(prefix: str) -> list[str]:
    return matching(prefix, *_CONDA_FOLDERS) if os.path.isdir(os.path.join(prefix, "conda-meta")) else []


def toolkit_roots(variables: Mapping[str, str]) -> list[str]:
    """The one that the user's variables name comes first, then the default, then the newest."""
    named = [variables.get(name, "") for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")]
    named += [value for name, value in variables.items() if name.startswith("CUDA_PATH_V")]
    if sys.platform == "win32":
        usual = matching(_program_files(variables), "NVIDIA GPU Computing Toolkit/CUDA/v*")[::-1]
    else:
        usual = ["/usr/local/cuda", "/opt/cuda", *matching("/usr/local", "cuda-*")[::-1]]
    return list(dict.fromkeys(real_path(root) for root in (*named, *usual) if os.path.isdir(root)))


def toolkit_folders(root: str) -> list[str]:
    return matching(root, *_TOOLKIT_FOLDERS)


def places(variables: Mapping[str, str], python: PythonEnvironment | None) -> Iterator[tuple[str, str]]:
    """(folder, why it is in reach)."""
    if python:
        yield from ((folder, "wheels") for folder in wheel_folders(python))
        bundling = [pattern for record in records().values() for pattern in record.library_folders]
        for site in python.site_folders:
            yield from ((folder, "wheels") for folder in matching(site, *bundling))
    for prefix in filter(None, (python.prefix if python else None, variables.get("CONDA_PREFIX"))):
        yield from ((folder, "conda") for folder in conda_folders(prefix))
    search_variable = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
    if variables.get(search_variable):
        for entry in variables[search_variable].replace(";", os.pathsep).split(os.pathsep):
            yield entry.strip('"'), search_variable
    for root in toolkit_roots(variables):
        yield from (
            (folder, "CUDA Toolkit") for folder in matching(root, *_TOOLKIT_FOLDERS, *_BESIDE_TOOLKIT)
        )
    if variables.get("CUDNN_PATH"):
        yield from ((folder, "CUDNN_PATH") for folder in toolkit_folders(variables["CUDNN_PATH"]))
    if sys.platform == "win32":
        yield os.path.join(variables.get("SYSTEMROOT", r"C:\Windows"), "System32"), "System32"
        for pattern in ("bin", "bin/1*", "bin/1*/x64"):
            folders = matching(_program_files(variables), f"NVIDIA/CUDNN/v*/{pattern}")
            yield from ((folder, "cuDNN installer") for folder in folders)
    else:
        yield "/usr/lib/wsl/lib", "WSL"
        for folder in ("/usr/lib64", *matching("/usr/lib", "*-linux-gnu", "*-linux-gnu/stubs")):
            yield folder, "system folder"


def _program_files(variables: Mapping[str, str]) -> str:
    return variables.get("PROGRAMFILES", r"C:\Program Files")
