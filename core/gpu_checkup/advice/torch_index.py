"""What PyTorch's own indexes offer. They follow PyPI's releases, built for another CUDA."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from packaging.version import Version

from gpu_checkup.advice.offers import Offer, pypi_offers
from gpu_checkup.compat.builds import builds_of, cuda_of_index
from gpu_checkup.compat.libraries import is_nvidias, wheel_requirement
from gpu_checkup.compat.packages import records
from gpu_checkup.compat.releases import companion_versions
from gpu_checkup.compat.requirements import parse_requirement, requirement_name
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import dotted, numbers

_TAG_IN_ADDRESS = re.compile(
    r"/(?:whl|pytorch-wheels|pytorch)/(cu\d+|cpu|rocm[\d.]+|xpu)(?:/|/torch\w*\.html)?$"
)
# Wheels there have PyPI's version numbers, with no tag.
_UNTAGGED = ("xformers",)
_FIRST_ON_NVIDIAS_WHEELS = (2, 2)  # earlier builds there bundle their libraries


def tag_of_index(url: str) -> str | None:
    """ "cu126" for PyTorch's index or a mirror of it."""
    match = _TAG_IN_ADDRESS.search(url.strip())
    return match[1] if match else None


def torch_family() -> tuple[str, ...]:
    return ("torch", *records()["torch"].companions)


def is_on_torch_index(name: str) -> bool:
    return name in (*torch_family(), *_UNTAGGED)


@cache
def torch_tags() -> tuple[str, ...]:
    """Of every CUDA index that the tables know."""
    table = load_table("torch")
    advised = (tag for series in table["series"] for tag in series["indexes"])
    return tuple(dict.fromkeys((*advised, *table["other_indexes"])))


@cache
def index_offers(
    name: str,
    tag: str,
    os: str,
    architecture: str,
    first: tuple[int, ...] = (),
    last: tuple[int, ...] = (99,),
) -> tuple[Offer, ...]:
    """`first` and `last` limit the releases of torch."""
    if name == "torch":
        offers = _torch_offers(tag, os, architecture)
        return tuple(each for each in offers if first <= numbers(each.version.public) <= last)
    torches = index_offers("torch", tag, os, architecture, first, last) if is_on_torch_index(name) else ()
    return tuple(
        _rebuilt(offer, torch, tag)
        for offer in pypi_offers(name, os, architecture)
        if (
            torch := next(
                (each for each in torches if _was_built_for(offer, each, tag, os, architecture)), None
            )
        )
    )


def _torch_offers(tag: str, os: str, architecture: str) -> Iterator[Offer]:
    builds = {each.version: each for each in builds_of("torch", os, architecture) if each.index == tag}
    cuda, other = cuda_of_index(tag), load_table("torch")["other_indexes"].get(tag, {})
    first, _dash, last = other.get("releases", "").partition("-")
    for offer in pypi_offers("torch", os, architecture):
        build, version = builds.get(offer.version.public), numbers(offer.version.public)
        is_other = f"{os}-{architecture}" in other.get("platforms", ()) and numbers(
            first
        ) <= version <= numbers(last)
        if cuda and not build and not is_other:
            continue
        tagged = replace(
            offer,
            version=Version(f"{offer.version}+{tag}"),
            index=tag,
            requires=_without_nvidias(offer.requires),
            bounds=(*_without_nvidias(offer.bounds), *_runtime_of(version, cuda, os)),
            yanked=False,
        )
        if cuda is None:
            yield replace(tagged, code={}, cudnn=None, cpu_only=True, basis="stated")
        elif dotted(cuda) in offer.code:  # PyPI has this very build
            yield replace(tagged, bounds=offer.bounds, is_confirmed=bool(build))
        else:
            yield replace(
                tagged,
                code={dotted(cuda): " ".join(build.architectures) if build else other["code"]},
                cudnn=9 if version >= (2, 4) else 8,
                ptx_isa=None,
                glibc=build.glibc if build and os == "linux" else offer.glibc,
                cpu_only=False,
                basis="stated" if not build or build.confirmed else "unknown",
                is_confirmed=bool(build and build.confirmed),
            )


def _without_nvidias(requirements: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for each in requirements if not is_nvidias(each))


def _runtime_of(torch: tuple[int, ...], cuda: tuple[int, ...] | None, os: str) -> tuple[str, ...]:
    """Of all NVIDIA's wheels that such a build pins, the one whose version its tag tells."""
    if not cuda or os != "linux" or torch < _FIRST_ON_NVIDIAS_WHEELS:
        return ()
    wheel = requirement_name(wheel_requirement("libcudart.so", cuda[0]) or "")
    return (f"{wheel}=={dotted(cuda)}.*",)


def _was_built_for(offer: Offer, torch: Offer, tag: str, os: str, architecture: str) -> bool:
    if paired := companion_versions(torch.version.public).get(offer.name):
        builds = (each for each in builds_of("torch", os, architecture) if each.index == tag)
        build = next((each for each in builds if each.version == torch.version.public), None)
        return paired == offer.version.public and (build is None or offer.name in dict(build.companions))
    for requirement in filter(None, map(parse_requirement, offer.requires)):
        if requirement.name == "torch":
            return any(each.version == torch.version.public for each in requirement.specifier)
    return False


def _rebuilt(offer: Offer, torch: Offer, tag: str) -> Offer:
    """A companion has code for its torch's GPUs. An extension's is known only from PyPI's build."""
    is_companion = offer.name not in _UNTAGGED
    is_same = {numbers(each)[0] for each in offer.code} == {numbers(each)[0] for each in torch.code}
    return replace(
        offer,
        version=Version(f"{offer.version}+{tag}") if is_companion else offer.version,
        index=tag,
        code=torch.code if is_companion else offer.code if is_same else dict.fromkeys(torch.code, ""),
        cpu_only=torch.cpu_only,
        has_source=False,
        yanked=False,
        basis="stated" if is_companion else "sibling" if is_same else "unknown",
        is_confirmed=torch.is_confirmed and is_companion,
    )
