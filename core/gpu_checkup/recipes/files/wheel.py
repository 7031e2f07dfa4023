"""A wheel on disk: its metadata, and the GPU code in its binaries."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from dataclasses import replace
from email.parser import HeaderParser

from gpu_checkup.binaries.file import BinaryError
from gpu_checkup.binaries.read import read_binary, read_gpu_code
from gpu_checkup.compat.gpu_code import built_with, supported_architectures
from gpu_checkup.compat.published import Release, Wheels
from gpu_checkup.errors import InputError
from gpu_checkup.model.binary import GpuCode
from gpu_checkup.model.location import Location
from gpu_checkup.recipes.files.wants import parse_want
from gpu_checkup.recipes.recipe import Recipe, Step
from gpu_checkup.words import _

_BINARY = re.compile(r"\.(so(\.\d+)*|pyd|dll)$")
_NVIDIAS_OWN = re.compile(r"(^|/)(lib)?(cu(blas|dnn|dart|fft|rand|solver|sparse|pti)|nv|nccl)[^/]*$")
_MOST_UNPACKED = 8 << 30
_LARGEST_METADATA = 10 << 20


def read_wheel(path: str, extras: tuple[str, ...]) -> Recipe:
    location = Location(path)
    want = parse_want("./" + re.sub(r" ?\(\d+\)(?=\.whl$)", "", os.path.basename(path)), location, "wheel")
    want.requirement.extras = set(extras)
    try:
        with zipfile.ZipFile(path) as archive:
            (member,) = (
                each
                for each in archive.infolist()
                if re.fullmatch(r"[^/]+\.dist-info/METADATA", each.filename)
            )
            with archive.open(member) as file:
                metadata = HeaderParser().parsestr(file.read(_LARGEST_METADATA).decode(errors="replace"))
            wheels = _binaries(archive)
    except FileNotFoundError:
        raise InputError(_("{path} does not exist.", path=path)) from None
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        raise InputError(_("{path} is not a whole wheel. Download it again.", path=path)) from None
    requires = tuple(map(str, metadata.get_all("Requires-Dist", ())))
    release = Release(str(metadata["Version"]), metadata["Requires-Python"], requires, wheels={"any": wheels})
    step = Step(location, wants=[replace(want, text=os.path.basename(path), release=release)])
    return Recipe(path, [step], extras=tuple(metadata.get_all("Provides-Extra", ())))


def _binaries(archive: zipfile.ZipFile) -> Wheels:
    """By the binary with the most GPU code. They are unpacked one at a time, and never loaded."""
    members = [each for each in archive.infolist() if _BINARY.search(each.filename)]
    members = [each for each in members if not _NVIDIAS_OWN.search(each.filename)]
    if sum(each.file_size for each in members) > _MOST_UNPACKED:
        return Wheels("py3")
    libraries: list[str] = []
    code = GpuCode()
    with tempfile.TemporaryDirectory() as folder:
        copy = os.path.join(folder, "binary")
        for member in members:
            with archive.open(member) as source, open(copy, "wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
            try:
                libraries += read_binary(copy).needs
                code = max(
                    code, read_gpu_code(copy), key=lambda each: sum(group.containers for group in each.groups)
                )
            except BinaryError:
                continue
    cuda, cudnn = built_with(libraries, code)
    return Wheels("py3", code={cuda: supported_architectures(code)} if cuda else {}, cudnn=cudnn)
