"""What a requirements file really gives, by uv and the packages' own files. It uses none of our tables."""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from unearth import PackageFinder

from gpu_checkup.backports import parse_toml
from gpu_checkup.compat.gpu_code import built_with, main_architectures
from gpu_checkup.compat.versions import numbers
from gpu_checkup.engine.online import Online, Unsolvable
from gpu_checkup.model.advice import Machine
from gpu_checkup.recipes.files.text import text_of
from maintenance.tables.listing import list_releases
from maintenance.tables.reading import Reader, Source

READ = ("torch", "onnxruntime-gpu", "ctranslate2", "tensorflow", "xformers", "vllm")
SOURCES = Path(__file__).parents[1] / "maintenance" / "tables" / "sources.toml"
LAST_GPU_OF_CUDNN_8 = 90


class Resolved(NamedTuple):
    pins: dict[str, str] | None  # None if nothing resolves
    cannot_be_built: list[str]  # source releases whose setup.py imports a torch that its build is not given


class Code(NamedTuple):
    cuda: tuple[int, ...]
    architectures: list[str]
    cudnn: int | None
    files: list[str]


def lines_of(path: Path) -> Iterator[str]:
    """Without repositories and addresses, which only building them would tell of."""
    for line in text_of(str(path)).splitlines():
        line = line.partition(" #")[0].strip()
        if line.startswith("-r "):
            yield from lines_of(path.parent / line[3:].strip())
        elif re.match(r"\w", line) and "://" not in line:
            yield line


@dataclass
class Truth:
    resolver: Online
    finder: PackageFinder
    reader: Reader
    cache: Path

    def resolve(self, lines: list[str], os: str, python: str) -> Resolved:
        kept = self.cache / f"{hashlib.sha256(repr((lines, os, python)).encode()).hexdigest()}.json"
        if not kept.exists():
            kept.write_text(json.dumps(self._resolve(list(lines), Machine(os=os, python=python))))
        return Resolved(*json.loads(kept.read_text()))

    def _resolve(self, lines: list[str], machine: Machine) -> Resolved:
        """uv leaves out what has no wheel. Its source release is read, not run, and uv is asked again."""
        read: dict[str, bool] = {}
        while True:
            try:
                pins, unbuilt, _needed_by = self.resolver.solve(lines, machine)
            except Unsolvable:
                return Resolved(None, [])
            if not (unread := [each for each in unbuilt if each not in read]):
                return Resolved(pins, [name for name, needs_torch in read.items() if needs_torch])
            for name in unread:
                asked = (each for each in lines if canonicalize_name(Requirement(each).name) == name)
                requires, read[name] = self._read_source(next(asked, name))
                lines += requires

    def _read_source(self, requirement: str) -> tuple[list[str], bool]:
        matches = self.finder.find_matches(requirement, allow_yanked=True)
        url = next((each.link.url for each in matches if each.link.filename.endswith(".tar.gz")), None)
        if url is None:
            return [], False
        with tarfile.open(fileobj=io.BytesIO(self.finder.session.get(url).content)) as archive:

            def text(pattern: str) -> str:
                members = (each for each in archive if re.fullmatch(rf"[^/]+/{pattern}", each.name))
                file = next(map(archive.extractfile, members), None)
                return file.read().decode(errors="replace") if file else ""

            requires = HeaderParser().parsestr(text("PKG-INFO")).get_all("Requires-Dist") or (
                text(r"(src/)?[^/]+\.egg-info/requires\.txt").partition("\n[")[0].splitlines()
            )
            given = parse_toml(text(r"pyproject\.toml")).get("build-system", {}).get("requires", ())
            imports_torch = re.search(r"^(import|from) torch\b", text(r"setup\.py"), re.MULTILINE)
        plain = [each for each in requires if re.match(r"\w", each) and not re.search("extra ==|://", each)]
        return plain, bool(imports_torch) and not any(each.startswith("torch") for each in given)

    def code(self, name: str, version: str, os: str) -> Code | None:
        """None for a build without GPU code."""
        source = msgspec.convert(parse_toml(SOURCES.read_text())["distributions"][name], Source)
        release = next(
            each for each in list_releases(self.finder, name, version) if str(each.version) == version
        )
        files = release.platforms.get(f"{os}-x86_64") or release.platforms["any"]
        binaries = self.reader.binaries(files.sample, source, download=True)
        assert binaries, self.reader.unreachable
        names = [each.name for each in binaries.files]
        libraries = [name for each in binaries.files for name in each.libraries]
        for file in sorted(binaries.files, key=lambda each: -sum(one.containers for one in each.code.groups)):
            if file.code.groups:
                cuda, cudnn = built_with(libraries, file.code)
                return Code(numbers(cuda or "0"), main_architectures(file.code), cudnn, names)
        return None

    def faults(
        self, resolved: Resolved, capability: int, newest: tuple[int, int], os: str, is_bare: bool
    ) -> list[str]:
        """`is_bare` is for an image without CUDA's libraries."""
        pins = resolved.pins
        if pins is None:
            return ["does not resolve"]
        builds = {name: self.code(name, pins[name], os) for name in READ if name in pins}
        on_gpu = {name: each for name, each in builds.items() if each}
        plug_in = next((int(name[8:10]) for name in pins if re.fullmatch(r"jax-cuda\d\d-plugin", name)), None)
        faults = [f"{name} cannot be built" for name in resolved.cannot_be_built]
        faults += [
            f"{name} {each}" for name, code in on_gpu.items() for each in _misfits(code, capability, newest)
        ]
        if "torch" in on_gpu and "torchaudio" in pins:
            own = self.code("torchaudio", pins["torchaudio"], os)
            if own and own.cuda[0] != on_gpu["torch"].cuda[0]:
                faults.append("torchaudio is built for another CUDA than torch")
        if "torch" in on_gpu and "bitsandbytes" in pins:
            own, wanted = (
                self.code("bitsandbytes", pins["bitsandbytes"], os),
                f"_cuda{on_gpu['torch'].cuda[0]}",
            )
            if not (own and any(wanted in each for each in own.files)):
                faults.append("bitsandbytes has no library for torch's CUDA")
        for name, code in on_gpu.items() if is_bare else ():
            cublas = f"nvidia-cublas-cu{code.cuda[0]}" if code.cuda[0] < 13 else "nvidia-cublas"
            if name != "torch" and cublas not in pins:
                faults.append(f"nothing brings {name}'s cuBLAS")
        if "torch" in builds and not builds["torch"]:
            faults.append("CPU torch")
        elif not on_gpu and not plug_in and {"jax", "onnxruntime", "tensorflow"} & set(pins):
            faults.append("only CPU builds")
        if plug_in and (plug_in > newest[0] or (plug_in == 13 and capability < 75)):
            faults.append("JAX's plug-in does not fit")
        if numbers(pins.get("torch", "9")) < (2, 3) and numbers(pins.get("numpy", "0")) >= (2,):
            faults.append("NumPy 2")
        if capability < 75 and "torch" not in pins and numbers(pins.get("nvidia-cudnn-cu12", "0")) >= (9, 11):
            faults.append("cuDNN has dropped the GPU")
        if {"onnxruntime", "onnxruntime-gpu"} <= set(pins):
            faults.append("overlap")
        return faults


def _misfits(code: Code, capability: int, newest: tuple[int, int]) -> Iterator[str]:
    compiled = [each for each in code.architectures if each.startswith("sm")]
    if not _runs(code.architectures, capability):
        yield "lacks code"
    elif code.cuda > newest and not _runs(compiled, capability):
        yield "has only PTX that the driver does not know"
    if code.cuda[0] > newest[0]:
        yield "needs a newer driver"
    # By NVIDIA's "Hardware Forward Compatibility", only cuDNN 9 for CUDA 12 or later runs on later GPUs.
    if capability > LAST_GPU_OF_CUDNN_8 and (code.cudnn == 8 or code.cuda[0] < 12):
        yield "needs a cuDNN that predates the GPU"


def _runs(architectures: list[str], capability: int) -> bool:
    def serves(name: str) -> bool:
        number = numbers(name)[0]
        if name.endswith("a"):
            return number == capability
        return number <= capability and (name.startswith("compute") or number // 10 == capability // 10)

    return any(map(serves, architectures))
