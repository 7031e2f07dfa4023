"""The binaries of any distribution that hold GPU code or link to CUDA."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from weakref import WeakSet

from gpu_checkup.binaries.read import read_gpu_code, try_read, try_read_binary
from gpu_checkup.collect.python.installed import Distribution
from gpu_checkup.compat.libraries import DRIVER_COMPONENTS, component_of, cuda_major_of
from gpu_checkup.model.binary import Binary

# A cache of kernels has thousands of files, all built alike.
_MOST_READ = 64
_MOST_MAIN_FILES = 12
_MAIN_SHARE = 4  # a main file is at least a quarter of the largest
# NVIDIA's libraries, bundled, say nothing of the package's own code.
_BUNDLED = re.compile(
    r"(lib)?(nvjpeg|npp|nvcomp|nvvm|cutensor|cudart|cublas|cudnn|cufft|cusolver|cusparse|curand|nccl\b)", re.I
)
_GENERATION_IN_NAME = re.compile(r"-cu(?:da)?(1\d)(?:\dx?|x)?(?:-|$)|\+cu(1\d)\d")
_PTX_VERSION_TO_CUDA = 4  # PTX 7 came with CUDA 11, 8 with 12 and 9 with 13
_END_BYTES = 32 << 10
_was_read_ahead: WeakSet[Distribution] = WeakSet()


def gpu_files_of(distribution: Distribution) -> list[Binary]:
    """Those with GPU code first, and the largest first. Empty for the wheels of CUDA's own libraries."""
    sizes = distribution.binaries
    if distribution.name.startswith("nvidia-") and any(map(component_of, sizes)):
        return []
    own = (path for path in sizes if not _BUNDLED.match(path.rpartition("/")[2]) and not component_of(path))
    largest = sorted(own, key=lambda path: -(sizes[path] or 0))[:_MOST_READ]
    _read_ahead(distribution, largest[1:])
    binaries = filter(None, (try_read_binary(distribution.path_of(path)) for path in largest))
    users = [each for each in binaries if each.holds_gpu_code or cuda_needs(each)]
    return sorted(users, key=lambda each: not each.holds_gpu_code)


def _read_ahead(distribution: Distribution, paths: Iterable[str]) -> None:
    """Headers lie at both ends. Asked for together, a cold disk gives them far sooner than one by one."""
    if sys.platform == "linux" and distribution not in _was_read_ahead:
        _was_read_ahead.add(distribution)
        for path in paths:
            with suppress(OSError, ValueError):
                file = os.open(os.path.join(distribution.site, path), os.O_RDONLY | os.O_NONBLOCK)
                try:
                    for offset in (0, max(0, os.fstat(file).st_size - _END_BYTES)):
                        os.posix_fadvise(file, offset, _END_BYTES, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(file)


def cuda_needs(binary: Binary) -> list[str]:
    """The driver aside: much that never computes on a GPU links to that."""
    return [name for name in binary.needs if component_of(name) not in (None, *DRIVER_COMPONENTS)]


def main_files(files: Sequence[Binary]) -> list[Binary]:
    """Small files are optional kernels for a few GPUs. Large ones may be alternatives to each other."""
    alike = [each for each in files if each.holds_gpu_code == files[0].holds_gpu_code]
    with suppress(OSError):
        least = os.path.getsize(files[0].path) / _MAIN_SHARE
        return [each for each in alike if os.path.getsize(each.path) >= least][:_MOST_MAIN_FILES]
    return alike[:1]


def linked_generation(binary: Binary) -> int | None:
    return next(filter(None, map(cuda_major_of, binary.needs + binary.delay_needs)), None)


def generation_of(distribution: Distribution, files: Iterable[Binary]) -> int | None:
    """The CUDA generation that these files were built with, if anything tells it."""
    files = list(files)
    if major := next(filter(None, map(linked_generation, files)), None):
        return major
    if match := _GENERATION_IN_NAME.search(f"{distribution.name}-{distribution.version}"):
        return int(match[1] or match[2])
    code = try_read(read_gpu_code, files[0].path) if files else None
    return code.ptx_isa[0] + _PTX_VERSION_TO_CUDA if code and code.ptx_isa else None
