"""Several packages solved together: builds that suit the machine, each other and what is installed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import msgspec
from packaging.requirements import Requirement

from gpu_checkup.advice.asked import Asked, brought_by, requirements_for
from gpu_checkup.advice.fit import Obstacle, obstacles, unsupported
from gpu_checkup.advice.offers import Offer, own_index_offers, owner_of, pypi_offers
from gpu_checkup.advice.resolver import Conflict, Need, Resolver
from gpu_checkup.advice.torch_index import index_offers, torch_family
from gpu_checkup.compat.architectures import first_toolkit, last_toolkit
from gpu_checkup.compat.builds import builds_of, cuda_of_index
from gpu_checkup.compat.drivers import driver_meets, minimum_driver
from gpu_checkup.compat.published import published_names
from gpu_checkup.compat.requirements import normalised, parse_requirement
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import dotted, numbers
from gpu_checkup.model.advice import Machine

# Where no Python is given, the ones that most packages have wheels for come first.
LIKELY_PYTHONS = ("3.12", "3.11", "3.10", "3.13", "3.14", "3.9", "3.8")
_LAST_TORCH_FOR_NUMPY_1 = (2, 2)


@dataclass(frozen=True)
class Wish:
    asked: tuple[Asked, ...]
    machine: Machine
    # Versions to stay at or near: those installed, or those that a file has now.
    near: Mapping[str, str] = field(default_factory=dict)
    also: tuple[Need, ...] = ()  # limits, and what is installed and must go on working
    later_offers: tuple[Offer, ...] = ()  # releases that the resolver knows and the tables do not


class Stack(NamedTuple):
    offers: dict[str, Offer]
    requirements: tuple[Requirement, ...]  # what to name to the installer; the rest comes with them
    machine: Machine  # with the Python that it was solved for
    generation: int

    @property
    def torch_cuda(self) -> tuple[int, ...]:
        return (
            numbers(next(iter(self.offers["torch"].code)))
            if "torch" in self.offers
            else (self.generation, 99)
        )


def solve(wish: Wish) -> tuple[list[Stack], list[Conflict]]:
    """The best first, one for each index of torch or CUDA generation; or else what stood in the way."""
    conflicts: list[Conflict] = []
    for python in [wish.machine.python] if wish.machine.python else LIKELY_PYTHONS:
        machine = msgspec.structs.replace(wish.machine, python=python)
        stacks = []
        for generation, index in _choices(wish, machine):
            found = _Attempt(replace(wish, machine=machine), generation, index).run()
            if isinstance(found, Stack):
                stacks.append(found)
            else:
                conflicts += found
        if stacks:
            # A package that comes for one generation only is found again under the others.
            stacks = [each for each in stacks if _uses_its_generation(each)] or stacks[:1]
            return sorted(stacks, key=lambda each: _rank(each, wish)), []
    return [], conflicts


def _choices(wish: Wish, machine: Machine) -> Iterator[tuple[int, str | None]]:
    indexes = dict.fromkeys(each.index for each in builds_of("torch", machine.os, machine.architecture))
    for generation in generations_for(machine):
        yield generation, None
        if _may_need_torch(wish):
            tags = (each for each in indexes if each and (cuda_of_index(each) or (0,))[0] == generation)
            yield from ((generation, tag) for tag in tags)


def generations_for(machine: Machine) -> list[int]:
    """The newest first."""
    return [
        each
        for each in sorted(map(int, load_table("drivers")["floors"]), reverse=True)
        if _can_use(each, machine)
    ]


def _can_use(generation: int, machine: Machine) -> bool:
    if any((last_toolkit(each) or (99,))[0] < generation for each in machine.capabilities):
        return False
    floor = minimum_driver(generation, machine.os)
    if machine.cuda:
        return generation <= machine.cuda[0]
    return not (machine.driver and floor) or driver_meets(machine.driver, floor)


def _may_need_torch(wish: Wish) -> bool:
    return any(each.name == "torch" for each in wish.also) or any(
        "torch" in brought_by(each.name)
        or (each.record and (each.record.name == "torch" or follows_torch(each.record.install_name)))
        for each in wish.asked
    )


def follows_torch(name: str) -> bool:
    record = owner_of(name)
    return bool(
        record and (record.built_for == "torch" or record.needs_torch or "torch" in record.stacking.needs)
    )


def _uses_its_generation(stack: Stack) -> bool:
    generations = {
        _cuda(each, stack)[:1] for each in stack.offers.values() if not each.name.startswith("triton")
    } - {()}
    return not generations or (stack.generation,) in generations


def _rank(stack: Stack, wish: Wish) -> tuple[object, ...]:
    offers = stack.offers
    moved = sum(
        name in offers and _is_other_build(offers[name], version) for name, version in wish.near.items()
    )
    mixed = len(
        {cuda[0] for each in offers.values() if each.name != "triton" and (cuda := _cuda(each, stack))}
    )
    names = [
        name for name in (*(normalised(each.name) for each in stack.requirements), "torch") if name in offers
    ]
    wanted = [
        _preference(offers[name], wish.near.get(name))
        for name in dict.fromkeys(names)
        if name in published_names()
    ]
    torch, machine = offers.get("torch"), stack.machine
    usual = [
        each.index
        for each in builds_of("torch", machine.os, machine.architecture)
        if torch and each.version == torch.version.public
    ]
    return (
        moved,
        mixed > 1,
        wanted,
        [None, *usual].index(torch.index) if torch and torch.index in usual else 0,
    )


def _cuda(offer: Offer, stack: Stack) -> tuple[int, ...]:
    build = offer.build(stack.torch_cuda)
    return build.cuda if build else ()


def _is_other_build(offer: Offer, version: str) -> bool:
    public, _plus, tag = version.partition("+")
    if tag and (cuda := cuda_of_index(tag)):
        return offer.version.public != public or dotted(cuda) not in offer.code
    return offer.version.public != public or offer.index is not None


def _preference(offer: Offer, near: str | None) -> tuple[object, ...]:
    """The newest; or that very release, then the next series above it, then those below."""
    version = numbers(offer.version.public)
    newest_first = (*(-part for part in (*version, 0, 0, 0)[:4]), -(offer.version.post or 0))
    if near is None:
        return 0, (), newest_first
    if offer.version.public == near.partition("+")[0]:
        return 0, (), ()
    return (
        (1, version[: 3 if version[:2] == (0, 0) else 2], newest_first)
        if version > numbers(near)
        else (2, (), newest_first)
    )


def misfits(offer: Offer, machine: Machine, beside: tuple[int, ...]) -> list[Obstacle]:
    """What keeps that build from the machine's GPUs and driver."""
    if build := offer.build(beside):
        return obstacles(build, msgspec.structs.replace(machine, python=None, glibc=None))
    return [unsupported(each) for each in machine.capabilities if each < (offer.oldest_gpu or (0, 0))]


def is_compiled_here(offer: Offer, machine: Machine) -> bool:
    record = offer.record
    return not offer.has_wheel_for(machine) and not (record and record.stacking.source_fetches_wheels)


def _required_on_linux(torch: str) -> tuple[str, ...]:
    offers = pypi_offers("torch", "linux", "x86_64")
    return next((each.requires for each in offers if each.version.public == torch), ())


def triton_for_windows(torch: str) -> str | None:
    """It has the series of the Triton that this torch brings on Linux."""
    required = filter(None, map(parse_requirement, _required_on_linux(torch)))
    series = next((numbers(str(each.specifier))[:2] for each in required if each.name == "triton"), None)
    return f"triton-windows=={dotted(series)}.*" if series else None


@cache
def _bitsandbytes_for(cuda: str, os: str, architecture: str) -> str | None:
    """From the first release with a library for exactly that CUDA, as earlier ones take no other."""
    offers = pypi_offers("bitsandbytes", os, architecture)
    first = min((each.version for each in offers if cuda in each.code), default=None)
    return f"bitsandbytes>={first}" if first else None


class _Attempt:
    """One CUDA generation, with torch from one index."""

    def __init__(self, wish: Wish, generation: int, index: str | None) -> None:
        self._wish, self._machine, self._generation, self._index = wish, wish.machine, generation, index
        self._cuda = (cuda_of_index(index) if index else None) or (generation, 99)
        self._named = tuple(
            each for asked in wish.asked for each in requirements_for(asked, generation, wish.machine)
        )
        self._names = {normalised(each.name) for each in self._named}
        self._fitting: dict[str, list[Offer]] = {}

    def run(self) -> Stack | Sequence[Conflict]:
        brought = (parse_requirement(each) for name in self._names for each in brought_by(name))
        needs = [*map(Need, self._named), *map(Need, filter(None, brought)), *self._wish.also]
        resolution = Resolver(self._machine, self._offers_of).resolve(needs)
        if not resolution.chosen:
            return resolution.conflicts
        return Stack(resolution.chosen, self._named, self._machine, self._generation)

    def _offers_of(self, name: str, needs: Sequence[Need]) -> Iterable[Offer] | None:
        if name not in published_names():
            return None
        if name not in self._fitting:
            offers = [self._with_limits(each) for each in self._listed(name) if self._fits(each)]
            self._fitting[name] = sorted(
                offers, key=lambda each: _preference(each, self._wish.near.get(name))
            )
        return self._fitting[name]

    def _listed(self, name: str) -> Iterator[Offer]:
        platform = self._machine.os, self._machine.architecture
        if self._index and name in torch_family():
            yield from index_offers(name, self._index, *platform)
            return
        yield from (each for each in self._wish.later_offers if each.name == name)
        yield from own_index_offers(name, *platform)
        yield from pypi_offers(name, *platform)

    def _fits(self, offer: Offer) -> bool:
        record, machine = offer.record, self._machine
        if not offer.is_installable(machine) or not offer.is_confirmed:
            return False
        named = (each for each in self._named if normalised(each.name) == offer.name and not each.specifier)
        if not all(offer.has_extra(extra) for each in named for extra in each.extras):
            return False  # from before the extra that brings its CUDA libraries
        if is_compiled_here(offer, machine):
            toolkits = (first_toolkit(each) or (0, 0) for each in machine.capabilities)
            is_usual = bool(record and record.source_build) and max(toolkits, default=(0, 0)) <= self._cuda
            return is_usual and not misfits(offer, machine, self._cuda)
        if record is None or (record.often_a_bystander and offer.name not in self._names):
            return True
        if offer.cpu_only or (offer.basis == "unknown" and offer.has_code_of_its_own):
            return False
        build = offer.build(self._cuda)
        if build and self._is_tied(offer) and build.cuda[0] != self._generation:
            return False
        return record.kind == "companion" or not misfits(offer, machine, self._cuda)

    def _is_tied(self, offer: Offer) -> bool:
        """Whether it must be of the same generation as the rest: cuDNN's wheels overwrite each other."""
        return (
            offer.name == "torch"
            or follows_torch(offer.name)
            or offer.cudnn is not None
            or any("cudnn" in each for each in offer.requires)
        )

    def _with_limits(self, offer: Offer) -> Offer:
        """What it needs of its neighbours, and does not declare."""
        if offer.name != "torch":
            limits = load_table("carriers")["undeclared"].get(offer.name)
            return replace(offer, limits=tuple(limits)) if limits else offer
        limits = ["numpy<2"] if numbers(offer.version.public)[:2] <= _LAST_TORCH_FOR_NUMPY_1 else []
        limits += filter(None, [triton_for_windows(offer.version.public)])
        platform = self._machine.os, self._machine.architecture
        limits += filter(None, (_bitsandbytes_for(cuda, *platform) for cuda in offer.code))
        if offer.index and self._machine.os == "linux":
            # PyPI's build of the same generation pins a cuDNN much like its own.
            cudnn = f"nvidia-cudnn-cu{self._generation}"
            limits += (each for each in _required_on_linux(offer.version.public) if each.startswith(cudnn))
        return replace(offer, limits=tuple(limits))
