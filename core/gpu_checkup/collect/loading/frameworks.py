"""What a framework was built for and would load, from its binaries and its record."""

import os
import re
from collections.abc import Mapping, Sequence

from gpu_checkup.binaries.loader import Loader
from gpu_checkup.binaries.read import read_library_names, try_read, try_read_binary
from gpu_checkup.collect.files import matching, text_or_empty
from gpu_checkup.collect.libraries.places import conda_folders, wheel_folders
from gpu_checkup.collect.loading.opening import open_libraries
from gpu_checkup.collect.loading.prediction import HOST_KIND, Prediction, host_loader, real_interpreter
from gpu_checkup.collect.loading.torch import torch_code_file
from gpu_checkup.collect.python.environment import installed_frameworks
from gpu_checkup.collect.python.gpu_files import generation_of, gpu_files_of, linked_generation
from gpu_checkup.collect.python.installed import distributions_in
from gpu_checkup.compat.libraries import component_of, cuda_major_of, family_of, library_name
from gpu_checkup.compat.packages import (
    PackageRecord,
    frameworks,
    matching_names,
)
from gpu_checkup.compat.releases import cuda_of_package, cudnn_of_package
from gpu_checkup.compat.versions import pair
from gpu_checkup.model.binary import Binary
from gpu_checkup.model.target import PythonEnvironment

_CURRENT_CUDNN = 9


def predict_builds(python: PythonEnvironment, variables: Mapping[str, str]) -> list[Prediction]:
    """What each framework was built for, with nothing loaded yet."""
    return [_build(framework, python, variables) for framework in installed_frameworks(python)]


def _build(framework: PackageRecord, python: PythonEnvironment, variables: Mapping[str, str]) -> Prediction:
    loader = host_loader(variables, real_interpreter(python.python))
    if framework.name == "torch" and python.torch:
        major = pair(python.torch.cuda)[0] if python.torch.cuda else None
        code_file = torch_code_file(python) if major else None
        return Prediction("torch", loader, major, code_file, major is None, python.torch.version)
    name = framework.distribution_in(python.packages) or ""
    prediction = Prediction(framework.name, loader, version=python.packages[name].version, wanted=set())
    _read_build(prediction, framework, python, name)
    return prediction


def _read_build(
    prediction: Prediction, framework: PackageRecord, python: PythonEnvironment, name: str
) -> None:
    """A record's patterns go stale. Only a package in which no file at all uses CUDA is a CPU build."""
    binaries = [
        binary
        for pattern in framework.binaries
        for path in _installed(framework, python, name, pattern)[::-1]  # of two plug-ins, the newer is used
        if (binary := try_read_binary(path))
    ]
    is_gpu_build = False
    if framework.build_note:
        pattern, declaration = framework.build_note
        notes = [text_or_empty(path) for path in _installed(framework, python, name, pattern)]
        match = next(filter(None, (re.search(declaration, note) for note in notes)), None)
        prediction.binary = next(iter(binaries), None)
        prediction.cuda_major = int(match[1]) if match and match[1] else None
        is_gpu_build = match is not None
    else:
        found = ((binary, major) for binary in binaries if (major := _major_of(binary)))
        prediction.binary, prediction.cuda_major = next(found, (None, None))
    if prediction.binary and prediction.cuda_major and framework.holds_all_code:
        prediction.code_file = prediction.binary.path
    if prediction.cuda_major is None:
        is_gpu_build = _read_any_binaries(prediction, framework, python) or is_gpu_build
        has_cpu_builds = bool(framework.binaries or framework.build_note)
        prediction.cpu_only = has_cpu_builds and not is_gpu_build


def _read_any_binaries(prediction: Prediction, framework: PackageRecord, python: PythonEnvironment) -> bool:
    names = matching_names((*framework.gpu_distributions, *framework.distributions), python.packages)
    for each in (each for each in distributions_in(python.site_folders) if each.name in names):
        if files := gpu_files_of(each):
            from_table = cuda_of_package(each.name, each.version, "linux") if framework.build_note else None
            prediction.cuda_major = from_table[0] if from_table else generation_of(each, files)
            if framework.holds_all_code or not (framework.binaries or framework.build_note):
                prediction.binary, prediction.code_file = files[0], files[0].path
            return True
    return False


def _installed(framework: PackageRecord, python: PythonEnvironment, name: str, pattern: str) -> list[str]:
    found = next(filter(None, (matching(site, pattern) for site in _import_folders(framework, python))), [])
    # conda puts a package's libraries in the environment's own folder.
    is_conda = python.packages[name].installer == "conda"
    elsewhere = conda_folders(python.prefix) if is_conda and not framework.finds_wheels else []
    return found or [path for folder in elsewhere for path in matching(folder, pattern.rpartition("/")[2])]


def _import_folders(framework: PackageRecord, python: PythonEnvironment) -> Sequence[str]:
    """Without those whose copy of it another hides."""
    holders = [site for site in python.site_folders if matching(site, f"{framework.import_name}/__init__.py")]
    return [site for site in python.site_folders if site not in holders[1:]]


def follow_import(
    prediction: Prediction, python: PythonEnvironment, variables: Mapping[str, str], torch: Loader | None
) -> None:
    """Loads what importing the framework would. `torch` is a process that has imported that."""
    framework, major, binary = frameworks()[prediction.name], prediction.cuda_major, prediction.binary
    # It gets the libraries that torch has loaded, where torch is usually imported first.
    if torch and (framework.name == "torch" or (framework.after_torch and major)):
        prediction.loader = torch.fork()
    if framework.name == "torch" or major is None:
        return
    linked = [name for name in (binary.needs if binary else ()) if component_of(name)]
    cudnn = cudnn_of_package(framework.distribution_in(python.packages) or "", prediction.version or "")
    opened = (each for each in framework.opens if each not in map(component_of, linked))
    names = [*linked, *filter(None, (_name(component, major, cudnn) for component in opened))]
    searches = framework.finds_wheels and not (framework.by_runpath and binary)
    own_folders = [*wheel_folders(python), *conda_folders(python.prefix)] if searches else None
    open_libraries(prediction, binary, names, own_folders, variables)


def _major_of(binary: Binary) -> int | None:
    if major := linked_generation(binary):
        return major
    if match := re.search(r"cuda(1\d)$", os.path.dirname(binary.path)):
        return int(match[1])
    names = try_read(read_library_names, binary.path) or ()
    return next(filter(None, map(cuda_major_of, names)), None)


def _name(component: str, major: int, cudnn: int | None) -> str | None:
    if family_of(component) != "cudnn":
        return library_name(component, major, HOST_KIND)
    if (
        component != "cudnn" and cudnn is None
    ):  # the parts of a cuDNN that it bundles, and this release has none
        return None
    cudnn = cudnn or _CURRENT_CUDNN
    stem = f"{component}_infer" if component != "cudnn" and cudnn < _CURRENT_CUDNN else component
    return f"lib{stem}.so.{cudnn}" if HOST_KIND == "elf" else f"{stem}64_{cudnn}.dll"
