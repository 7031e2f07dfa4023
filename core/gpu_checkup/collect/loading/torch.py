"""What `import torch` would load, without importing it."""

import os
import re
import sys
from collections.abc import Mapping

from gpu_checkup.binaries.loader import Loader
from gpu_checkup.collect.files import matching, text_or_empty
from gpu_checkup.collect.libraries.places import conda_folders
from gpu_checkup.collect.loading.opening import open_builtins
from gpu_checkup.collect.loading.prediction import host_loader, real_interpreter
from gpu_checkup.collect.python.packages import torch_folder
from gpu_checkup.compat.libraries import component_of
from gpu_checkup.compat.versions import pair
from gpu_checkup.model.target import PythonEnvironment

# Both `("cublas", "libcublas.so.*[0-9]")` and, in older releases, `"cublas": "libcublas.so.*[0-9]"`.
_PRELOAD = re.compile(r"""['"](\w+)['"]\s*[,:]\s*['"](lib[\w-]+\.so\.\*\[0-9\])['"]""")


def torch_code_file(python: PythonEnvironment) -> str:
    name = "torch_cuda.dll" if sys.platform == "win32" else "libtorch_cuda.so"
    return os.path.join(torch_folder(python.site_folders) or "", "lib", name)


def import_torch(python: PythonEnvironment, variables: Mapping[str, str]) -> Loader | None:
    """A process that has imported it."""
    folder = torch_folder(python.site_folders)
    if folder is None or python.torch is None:
        return None
    program = real_interpreter(python.python)
    if sys.platform == "win32":
        lib = os.path.join(folder, "lib")
        loader = host_loader(
            variables,
            program,
            [lib, *_beside_python(python, program), *_toolkit_bin(python.torch.cuda, lib, variables)],
        )
        _import_on_windows(loader, lib)
    else:
        loader = host_loader(variables, program)
        _import_on_linux(loader, folder, python, pair(python.torch.cuda)[0] if python.torch.cuda else None)
    return loader


def _import_on_linux(loader: Loader, folder: str, python: PythonEnvironment, major: int | None) -> None:
    """Releases, and rebuilds of one release, differ in what they preload and when, so their source is
    read.
    """
    source = text_or_empty(os.path.join(folder, "__init__.py"))
    global_deps = os.path.join(folder, "lib", "libtorch_global_deps.so")
    if os.path.exists(global_deps):
        loader.open(global_deps)
    failed = any(r.path is None and component_of(r.name) for r in loader.resolutions)
    after_success = source.partition("/proc/self/maps")[2].partition("except OSError")[0]
    preloads_all = failed or re.search(r"_preload_cuda_deps\((required=False)?\)", after_success)
    for part, pattern in _PRELOAD.findall(source if preloads_all else after_success) if major else ():
        if path := _wheel_library(python, part, pattern, major):
            loader.open(path)
    if failed:
        loader.open(global_deps)
    for path in matching(folder, "_C.*.so") or matching(folder, "lib/libtorch_cuda.so"):
        loader.open(path)
    if major:
        for path in matching(folder, "lib/libcaffe2_nvrtc.so"):  # opened when torch first compiles a kernel
            loader.open(path, optional=True)
        open_builtins(loader)


def _wheel_library(python: PythonEnvironment, part: str, pattern: str, major: int | None) -> str | None:
    folders = (f"nvidia/{part}/lib", f"nvidia/cu{major}/lib", f"{part}/lib")
    patterns = [f"{lib}/{pattern}" for lib in folders]
    return next((path for site in python.site_folders for path in matching(site, *patterns)), None)


def _import_on_windows(loader: Loader, lib: str) -> None:
    """torch loads every DLL of its own, and falls back on the standard search for one that fails."""
    from gpu_checkup.binaries.windows_loader import WindowsLoader

    assert isinstance(loader, WindowsLoader)
    for path in matching(lib, "*.dll"):
        missing = sum(resolution.path is None for resolution in loader.resolutions)
        loader.open(path)
        if sum(resolution.path is None for resolution in loader.resolutions) > missing:
            loader.open(path, restricted=False)


def _beside_python(python: PythonEnvironment, program: str) -> list[str]:
    """In any kind of environment: the wheels of MKL install there too."""
    user_bases = [os.path.dirname(os.path.dirname(site)) for site in python.site_folders]
    prefixes = [python.prefix, os.path.dirname(program), *user_bases]
    folders = [path for prefix in prefixes for path in matching(prefix, "Library/bin")]
    return list(dict.fromkeys([*folders, *matching(python.prefix, "bin"), *conda_folders(python.prefix)]))


def _toolkit_bin(cuda: str | None, lib: str, variables: Mapping[str, str]) -> list[str]:
    """A build that bundles no runtime also searches the toolkit that it was built with."""
    root = cuda and variables.get(f"CUDA_PATH_V{cuda.replace('.', '_')}")
    return [os.path.join(root, "bin")] if root and not matching(lib, "cudart64*.dll") else []
