"""Who installed a library file, and which release it is.

cuBLAS holds no version string, and its version functions answer for cuBLASLt. So a release is told by the
records of whatever installed the file, by its real name, or by its Windows version resource.
"""

import json
import os
import re
from functools import cache
from typing import NamedTuple

from gpu_checkup.collect.files import folders_from, matching, text_or_empty
from gpu_checkup.collect.python.installed import distributions_in
from gpu_checkup.compat.libraries import DRIVER_COMPONENTS, family_of, name_version
from gpu_checkup.compat.windows_driver import nvidia_driver_version
from gpu_checkup.model.binary import Binary
from gpu_checkup.model.library import Owner
from gpu_checkup.words import later

_DEEPEST_IN_PACKAGE = 5
_TOOLKIT_KEYS = {"cudart": "cuda_cudart", "nvrtc": "cuda_nvrtc", "cupti": "cuda_cupti"}
_CONDA_RECORDS = [f"conda-meta/*{part}*-*-*.json" for part in ("cu", "nv", "nccl")]
_SYSTEM_FOLDER = re.compile(r"^/(usr/)?lib(64)?/|\\windows\\", re.IGNORECASE)


class Provenance(NamedTuple):
    owner: Owner | None = None
    version: str | None = None
    source: str | None = None
    altered: bool = False  # not the file that its wheel installed


class Records:
    """Installers' records, read once in a check: a fix may change them before the next."""

    def __init__(self) -> None:
        self._text = cache(text_or_empty)
        self._installed_in = cache(lambda folder: list(distributions_in([folder])))
        self._matching = cache(matching)

    def provenance(self, binary: Binary, component: str) -> Provenance:
        path = binary.path
        if component in DRIVER_COMPONENTS:
            found = Provenance(_driver_owner(path))
        else:
            found = self._wheel(path) or self._conda(path) or self._toolkit(path, component) or _system(path)
        if found.version or found.altered or (found.owner and found.owner.kind == "stub"):
            return found
        version, source = _version_in_file(binary, component)
        return found._replace(version=version, source=source)

    def _wheel(self, path: str) -> Provenance | None:
        for folder in _ancestors(path):
            relative = os.path.relpath(path, folder).replace(os.sep, "/")
            package = re.split(r"[/._]", relative)[0].lower()
            if package in ("lib", "lib64", "usr", "bin"):
                continue
            named = (each for each in self._installed_in(folder) if each.name.startswith(package))
            if owners := [each for each in named if relative in each.binaries]:
                # Two wheels can own one path; the size tells which of them was installed last.
                actual = os.path.getsize(path)
                wheel = next((each for each in owners if each.binaries[relative] == actual), owners[0])
                if wheel.binaries[relative] not in (actual, None):
                    return Provenance(Owner("wheel", wheel.name), altered=True)
                # A framework's version says nothing of the libraries that it bundles.
                version = wheel.version if wheel.version and wheel.name.startswith("nvidia-") else None
                return Provenance(Owner("wheel", wheel.name), version, version and later("its wheel"))
        return None

    def _conda(self, path: str) -> Provenance | None:
        for prefix in _ancestors(path):
            relative = os.path.relpath(path, prefix).replace(os.sep, "/")
            for record in self._matching(prefix, *_CONDA_RECORDS):
                if f'"{relative}"' in self._text(record):
                    name, version, _ = os.path.basename(record).rsplit("-", 2)
                    return Provenance(Owner("conda", name), version, later("its conda package"))
        return None

    def _toolkit(self, path: str, component: str) -> Provenance | None:
        for root in _ancestors(path):
            release = re.search(r"cuda(?:-|[\\/]v)(\d+\.\d+)$", root, re.IGNORECASE)
            if not release and os.path.basename(root) != "cuda":
                continue
            owner = Owner("toolkit", f"CUDA Toolkit {release[1]}" if release else "CUDA Toolkit")
            if "stubs" in path.split(os.sep):
                return Provenance(Owner("stub", owner.name))
            if len(name_version(path)) > 2 and path.count(".so."):
                return Provenance(owner)  # the real name is more exact
            family = family_of(component)
            try:
                listing = json.loads(self._text(os.path.join(root, "version.json")))
                version = str(listing[_TOOLKIT_KEYS.get(family, f"lib{family.lower()}")]["version"])
            except (ValueError, KeyError, TypeError):
                return Provenance(owner)
            return Provenance(owner, version, later("the toolkit's version.json"))
        return None


def _ancestors(path: str) -> list[str]:
    return folders_from(path, _DEEPEST_IN_PACKAGE)[1:]


def _driver_owner(path: str) -> Owner:
    folders = re.split(r"[\\/]", path)[-4:-1]
    if "stubs" in folders:
        return Owner("stub", later("CUDA Toolkit stubs"))
    if "compat" in folders or "cuda-compat" in folders:
        return Owner("compat", "cuda-compat")
    return Owner(
        "driver",
        later("Windows driver, through WSL") if path.startswith("/usr/lib/wsl/") else later("NVIDIA driver"),
    )


def _system(path: str) -> Provenance:
    return Provenance(Owner("system", later("the system")) if _SYSTEM_FOLDER.search(path) else None)


def _version_in_file(binary: Binary, component: str) -> tuple[str | None, str | None]:
    if binary.kind == "elf":
        version = name_version(binary.path)
        is_exact = len(version) > max(1, len(name_version(binary.name or ""))) or len(version) > 2
        # WSL's libcuda.so.1.1 is not a driver version.
        if not is_exact or version[0] <= 1:
            return None, None
        return binary.path.rpartition(".so.")[2], later("its file name")  # as spelled: 580.178.04
    if component in DRIVER_COMPONENTS:
        text = nvidia_driver_version(binary.file_version or "")
    else:  # FileVersion is the same in every release
        match = re.search(r"\d+\.\d+\.\d+(\.\d+)?", binary.product or "")
        text = match[0] if match else None
    return text, text and later("its version resource")
