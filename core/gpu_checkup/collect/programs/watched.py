"""What the files of a watched command show, once it has failed."""

import os
import sys
from collections.abc import Iterable, Sequence

from gpu_checkup.binaries.read import read_gpu_code, try_read
from gpu_checkup.collect.files import absolute_path, names_in, real_path
from gpu_checkup.compat.libraries import component_of
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.model.binary import GpuCode
from gpu_checkup.model.target import PythonEnvironment

_MOST_SHADOWS = 20


def gpu_code_in(paths: Iterable[str]) -> dict[str, GpuCode]:
    """By file, in the order given. The driver holds code of its own, for any GPU that it runs."""
    files = (path for path in dict.fromkeys(map(real_path, paths)) if component_of(path) != "cuda")
    return {path: code for path in files if (code := try_read(read_gpu_code, path)) and code.groups}


def shadowing_files(
    words: Sequence[str], folder: str | None, python: PythonEnvironment | None
) -> tuple[str, ...]:
    """Modules beside the script, or else in the working folder, that have the name of an installed one."""
    here = absolute_path(folder or ".")
    scripts = (os.path.join(here, word) for word in words if word.endswith(".py"))
    home = next((os.path.dirname(real_path(each)) for each in scripts if os.path.isfile(each)), here)
    sites = python.site_folders if python else ()
    if real_path(home) in map(real_path, sites):
        return ()
    installed = (
        {name.removesuffix(".py") for site in sites for name in names_in(site)} if python else frameworks()
    )
    paths = (os.path.join(home, name) for name in names_in(home))
    return tuple(
        path
        for path in paths
        if (name := os.path.basename(path).removesuffix(".py")) in installed
        or name in sys.stdlib_module_names
        if not name.startswith("__")
        and os.path.isfile(path if path.endswith(".py") else os.path.join(path, "__init__.py"))
    )[:_MOST_SHADOWS]
