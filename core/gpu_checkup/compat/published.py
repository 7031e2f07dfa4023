"""What PyPI holds of each GPU distribution, as read from its wheels by `maintenance/tables`."""

import os
from functools import cache

import msgspec
from msgspec import Struct

from gpu_checkup_resources import resource_path


class Wheels(Struct, frozen=True, omit_defaults=True):
    """The wheels of one release for one platform."""

    python: str  # their tags: "cp312 cp313t", "cp38-abi3" or "py3"
    glibc: str | None = None
    requires: tuple[str, ...] | None = None  # where they differ from the release's
    bounds: tuple[str, ...] | None = None  # likewise
    # Architectures by CUDA version ("12.8", or "12"). Empty in a CPU build; None where no binary was read.
    code: dict[str, str] | None = None
    cudnn: int | None = None
    ptx_isa: str | None = None


class Release(Struct, frozen=True, omit_defaults=True):
    version: str
    requires_python: str | None = None
    requires: tuple[str, ...] | None = None  # only what bears on the GPU; None where no wheel was read
    bounds: tuple[str, ...] = ()  # its other requirements, where they rule out some version
    wheels: dict[str, Wheels] = {}  # by platform, such as "linux-x86_64" or "any"
    source: bool = False
    yanked: bool = False


class Distribution(Struct, frozen=True):
    name: str
    date: str  # when the index last listed exactly these releases
    since: str  # earlier releases are left out
    releases: tuple[Release, ...]  # newest first


@cache
def published_names() -> frozenset[str]:
    return frozenset(name.removesuffix(".json") for name in os.listdir(resource_path("wheels")))


@cache
def published(name: str) -> Distribution | None:
    if name not in published_names():
        return None
    with open(resource_path("wheels", f"{name}.json"), "rb") as file:
        return msgspec.json.decode(file.read(), type=Distribution)
