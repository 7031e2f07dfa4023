"""A Python environment's facts."""

import os
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from gpu_checkup.collect.files import matching
from gpu_checkup.collect.python.layout import missing_base, read_layout
from gpu_checkup.collect.python.overlaps import find_overlaps
from gpu_checkup.collect.python.packages import read_packages, read_torch_build
from gpu_checkup.compat.packages import (
    PackageRecord,
    frameworks,
    of_kind,
)
from gpu_checkup.model.target import Installer, Package, PythonEnvironment


def read_python(
    python: str,
    variables: Mapping[str, str],
    version: str | None = None,
    import_path: Sequence[str] | None = None,
) -> PythonEnvironment:
    """From files alone. `version` and `import_path`, where the interpreter was asked, outrank them."""
    layout = read_layout(python, variables)
    folders = layout.site_folders if import_path is None else tuple(dict.fromkeys(import_path))
    packages = read_packages(folders)
    return replace(
        layout,
        version=version or layout.version,
        site_folders=folders,
        real_folders=tuple(real for real in map(os.path.realpath, folders) if real not in folders),
        installer=_installer(layout.kind, packages),
        has_pip="pip" in packages,
        packages=packages,
        torch=read_torch_build(folders),
        missing_base=missing_base(python),
        overlaps=find_overlaps(folders),
        bitsandbytes_builds=_bitsandbytes_builds(folders) if "bitsandbytes" in packages else (),
    )


def installed_frameworks(python: PythonEnvironment) -> list[PackageRecord]:
    return [
        framework
        for framework in frameworks().values()
        if framework.distribution_in(python.packages)
        or (framework.name == "torch" and python.torch is not None)
    ]


def installed_with_probes(python: PythonEnvironment) -> list[PackageRecord]:
    """Add-ons are tested only beside a torch that has CUDA."""
    has_cuda_torch = python.torch is not None and python.torch.cuda is not None
    add_ons = [each for each in of_kind("extension").values() if each.distribution_in(python.packages)]
    return [
        each for each in (*installed_frameworks(python), *(add_ons if has_cuda_torch else ())) if each.probe
    ]


def _bitsandbytes_builds(site_folders: Sequence[str]) -> tuple[str, ...]:
    files = (path for site in site_folders for path in matching(site, "bitsandbytes/libbitsandbytes_cuda*"))
    return tuple(
        dict.fromkeys(match[1] for path in files if (match := re.search(r"_cuda(\d+)\w*\.\w+$", path)))
    )


def _installer(kind: str, packages: Mapping[str, Package]) -> Installer:
    match kind:
        case "uv":
            return "uv"
        case "poetry":
            return "poetry"
        case "conda" if any(package.installer == "conda" for package in packages.values()):
            return "conda"
    return "pip"
