"""One list of GPUs, and one account of the driver, from what the NVML and CUDA children reported."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from gpu_checkup.compat.libraries import component_of
from gpu_checkup.model.gpu import CudaVersion, Driver, DriverApi, Gpu
from gpu_checkup.model.unknown import Unknown, known
from gpu_checkup.probes.child import Outcome


def describe_driver(cuda: Outcome, nvml: Outcome, from_system: Sequence[str | Unknown]) -> Driver:
    """`from_system` holds the versions that the OS gives, for when NVML gives none."""
    silent = Unknown("the driver did not answer")
    versions = [nvml.facts.get("version"), *from_system]
    # The library that CUDA really loaded decides: a forward-compatibility one is newer than NVML says.
    cuda_version = cuda.facts.get("cuda_version") if cuda.facts.get("status") == 0 else None
    cuda_version = cuda_version or nvml.facts.get("cuda_version")
    return Driver(
        version=next((each for each in versions if isinstance(each, str)), silent),
        cuda_version=msgspec.convert(cuda_version, CudaVersion | Unknown) if cuda_version else silent,
        cuda=_api(cuda, "cuda"),
        nvml=_api(nvml, "nvidia-ml"),
    )


def _api(child: Outcome, component: str) -> DriverApi:
    unanswered = "the library did not load" if "load_error" in child.facts else "the call did not return"
    return DriverApi(
        status=child.facts.get("status", Unknown(unanswered)),
        library=next((path for path in child.loaded if component_of(path) == component), None),
        load_error=child.facts.get("load_error"),
    )


def merge_gpus(from_cuda: Mapping[str, Any], from_nvml: Mapping[str, Any]) -> tuple[Gpu, ...]:
    """CUDA's GPUs in its order, then those that only NVML sees."""
    managed = msgspec.convert(from_nvml.get("devices", []), list[Gpu])
    merged = []
    visible = msgspec.convert(from_cuda.get("devices", []), list[Gpu])
    # A Jetson's NVML gives no UUID, or another than CUDA's.
    is_only_one = len(managed) == len(visible) == 1 and managed[0].mig_enabled is not True
    for seen in visible:
        twin = next((gpu for gpu in managed if gpu.uuid == seen.uuid or is_only_one), None)
        if twin is None:  # NVML failed, or this is a MIG slice, which has a UUID of its own
            merged.append(replace(seen, memory_free=Unknown("NVML does not list this GPU")))
        else:
            managed.remove(twin)
            name = known(twin.name) or seen.name
            memory = known(twin.memory_total) or seen.memory_total
            merged.append(
                replace(
                    twin,
                    cuda_index=seen.cuda_index,
                    capability=seen.capability,
                    name=name,
                    memory_total=memory,
                )
            )
    return (*merged, *managed)
