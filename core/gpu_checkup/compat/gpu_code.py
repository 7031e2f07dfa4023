"""What the GPU code in a file, and the libraries that it names, say of its build."""

import re
from collections import Counter
from collections.abc import Sequence

from gpu_checkup.compat.drivers import cuda_of_ptx_isa
from gpu_checkup.compat.libraries import cuda_major_of
from gpu_checkup.compat.versions import dotted, numbers
from gpu_checkup.model.binary import GpuCode

# Builds hold a few special kernels for GPUs that they otherwise do not support.
SUPPORTED_SHARE = 0.1


def containers_in(code: GpuCode) -> int:
    return sum(group.containers for group in code.groups)


def containers_by_architecture(code: GpuCode) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in code.groups:
        counts.update(dict.fromkeys(group.architectures, group.containers))
    return counts


def main_architectures(code: GpuCode) -> list[str]:
    counts, least = containers_by_architecture(code), SUPPORTED_SHARE * containers_in(code)
    return sorted([name for name in counts if counts[name] >= least] or counts, key=numbers)


def supported_architectures(code: GpuCode) -> str:
    """As the tables write them: "sm_80 sm_90 compute_90"."""
    return " ".join(sorted(main_architectures(code), key=lambda name: name.startswith("compute")))


def built_with(libraries: Sequence[str], code: GpuCode) -> tuple[str | None, int | None]:
    """Its CUDA version, or only the generation, and its cuDNN's. Repair tools add a hash to bundled names."""
    names = [re.sub(r"[-.][0-9a-f]{8,}(?=\.)", "", each) for each in libraries]
    major = next(filter(None, map(cuda_major_of, names)), None)
    toolkit = cuda_of_ptx_isa(code.ptx_isa) if code.ptx_isa else None
    cuda = dotted(toolkit) if toolkit and major in (None, toolkit[0]) else str(major) if major else None
    cudnn = (re.fullmatch(r"libcudnn\.so\.(\d+)|cudnn64_(\d+)\.dll", name) for name in names)
    return cuda, next((int(match[1] or match[2]) for match in cudnn if match), None)
