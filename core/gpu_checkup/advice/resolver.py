"""Picks one offer for each distribution so that all requirements hold, as an installer would.

It follows only the GPU distributions of the tables, so that it needs no network. Any other is a leaf,
or is held: the user's line on it stands, and rules out the offers that need another version of it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from gpu_checkup.advice.offers import Offer
from gpu_checkup.advice.pins import can_be_met
from gpu_checkup.compat.libraries import is_nvidias
from gpu_checkup.compat.requirements import normalised, parse_requirement
from gpu_checkup.model.advice import Machine

# What others depend on is decided after them, or its newest release would force their oldest.
_DECIDED_LAST = (
    "xformers",
    "torchvision",
    "torchaudio",
    "torch",
    "triton",
    "triton-windows",
    "jaxlib",
    "numpy",
)
# NVIDIA dropped the suffix with CUDA 13, and left only an empty release under these names.
_PLACEHOLDERS = ("nvidia-cuda-runtime-cu13", "nvidia-cublas-cu13")
_MOST_TRIES = 20_000
ANY_VERSION = Version("0")  # of a distribution that the tables lack and nothing pins


class Need(NamedTuple):
    requirement: Requirement
    by: Offer | None = None  # None for the user's own
    only_limits: bool = False  # a constraint: it brings nothing in

    @property
    def name(self) -> str:
        return _name(self.requirement.name)

    def admits(self, offer: Offer) -> bool:
        return _contains(str(self.requirement.specifier), offer.version)


class Conflict(NamedTuple):
    """Nothing that is offered of one distribution meets all of these."""

    name: str
    needs: tuple[Need, ...]


class Resolution(NamedTuple):
    chosen: dict[str, Offer]
    needs: tuple[Need, ...]
    conflicts: tuple[Conflict, ...] = ()  # those met on the way, the first first


def markers_of(machine: Machine) -> dict[str, str]:
    windows, python = machine.os == "windows", (machine.python or "3.12").split(".")
    return {
        "os_name": "nt" if windows else "posix",
        "sys_platform": "win32" if windows else "linux",
        "platform_system": "Windows" if windows else "Linux",
        "platform_machine": {"x86_64": "AMD64", "aarch64": "ARM64"}.get(machine.architecture, "")
        if windows
        else machine.architecture,
        "platform_release": "10",
        "platform_version": "10",
        "platform_python_implementation": "CPython",
        "implementation_name": "cpython",
        "python_version": ".".join(python[:2]),
        "python_full_version": ".".join([*python, "99"][:3]),
        "implementation_version": ".".join([*python, "99"][:3]),
    }


def applies(requirement: Requirement, markers: Mapping[str, str], extras: Iterable[str] = ()) -> bool:
    marker = requirement.marker
    try:
        return marker is None or any(marker.evaluate({**markers, "extra": extra}) for extra in ("", *extras))
    except (UndefinedComparison, UndefinedEnvironmentName, InvalidVersion):
        return False


def against(offer: Offer, held: Mapping[str, Need], markers: Mapping[str, str]) -> Iterator[Conflict]:
    """Each of those lines that this offer does not go with."""
    for text in offer.bounds if held else ():
        bound = parse_requirement(text)
        line = held.get(_name(bound.name)) if bound else None
        if not (bound and line and applies(bound, markers)):
            continue
        if not can_be_met(bound.specifier & line.requirement.specifier):
            yield Conflict(line.name, (line, Need(bound, offer)))


class Resolver:
    def __init__(
        self,
        machine: Machine,
        offers_of: Callable[[str, Sequence[Need]], Iterable[Offer] | None],
        overridden: Iterable[str] = (),
        held: Mapping[str, Need] | None = None,
    ) -> None:
        """`offers_of` gives the most wanted first, or None for a distribution that the tables lack."""
        self._markers, self._offers_of, self._overridden = markers_of(machine), offers_of, set(overridden)
        self._held = held or {}
        self._conflicts: list[Conflict] = []
        self._dependencies: dict[tuple[Offer, frozenset[str]], list[Need]] = {}
        self._tries, self._alone = 0, False

    def resolve(self, needs: Iterable[Need], alone: bool = False) -> Resolution:
        """`alone` follows no dependency, as for a lock file."""
        needs, self._alone = tuple(needs), alone
        self._conflicts, self._tries = [], 0
        found = self._search({}, needs)
        found = found if isinstance(found, Resolution) else Resolution({}, needs)
        return found._replace(conflicts=tuple(self._conflicts))

    def _search(self, chosen: dict[str, Offer], needs: tuple[Need, ...]) -> Resolution | set[str]:
        """A solution, or the names whose choices stand in its way. Other choices are not tried again."""
        undecided = [each for each in needs if each.name not in chosen and not each.only_limits]
        if not undecided:
            return Resolution(chosen, needs)
        name = min(undecided, key=_urgency).name
        own = [each for each in needs if each.name == name]
        to_blame = {each.by.name for each in own if each.by}
        offers = list(self._admitted(name, own))
        if not offers:
            self._conflicts.append(Conflict(name, tuple(own)))
        for offer in offers:
            if conflict := next(against(offer, self._held, self._markers), None):
                self._conflicts.append(conflict)
                continue
            self._tries += 1
            with_it = {**chosen, name: offer}
            grown = self._with_dependencies(with_it, needs, offer)
            clash = next(
                (
                    each
                    for each in grown[len(needs) :]
                    if each.name in with_it and not each.admits(with_it[each.name])
                ),
                None,
            )
            if clash:
                self._conflicts.append(
                    Conflict(clash.name, tuple(each for each in grown if each.name == clash.name))
                )
                to_blame.add(clash.name)
                continue
            found = self._search(with_it, grown)
            if isinstance(found, Resolution) or name not in found or self._tries > _MOST_TRIES:
                return found
            to_blame |= found
        return to_blame - {name}

    def _admitted(self, name: str, needs: Sequence[Need]) -> Iterator[Offer]:
        offers = [Offer(name, Version("0.0.1"))] if name in _PLACEHOLDERS else self._offers_of(name, needs)
        pins = [version for each in needs if (version := pinned_version(each.requirement))]
        if offers is None and not pins:
            yield Offer(name, ANY_VERSION, is_listed=False)
            return
        for offer in [Offer(name, pins[0], is_listed=False)] if offers is None else offers:
            if all(each.admits(offer) for each in needs) and (pins or not offer.yanked):
                yield offer

    def _with_dependencies(
        self, chosen: dict[str, Offer], needs: tuple[Need, ...], offer: Offer
    ) -> tuple[Need, ...]:
        grown, pending = list(needs), [] if self._alone else [offer]
        for each in pending:
            extras = frozenset(
                extra for need in grown if need.name == each.name for extra in need.requirement.extras
            )
            known = {(need.by, need.requirement) for need in grown} if each is not offer else set()
            for need in self._dependencies_of(each, extras):
                if need.name != each.name and not (known and (need.by, need.requirement) in known):
                    grown.append(need)
                    # It may ask for an extra of something that has been decided already.
                    if need.requirement.extras and need.name in chosen and chosen[need.name] not in pending:
                        pending.append(chosen[need.name])
        return tuple(grown)

    def _dependencies_of(self, offer: Offer, extras: frozenset[str]) -> list[Need]:
        if (offer, extras) not in self._dependencies:
            needs = [
                Need(requirement, offer, only_limits)
                for texts, only_limits in ((offer.requires, False), (offer.limits, True))
                for requirement in filter(None, map(parse_requirement, texts))
                if applies(requirement, self._markers, extras)
            ]
            self._dependencies[offer, extras] = [
                each._replace(requirement=Requirement(each.name)) if each.name in self._overridden else each
                for each in needs
            ]
        return self._dependencies[offer, extras]


def pinned_version(requirement: Requirement) -> Version | None:
    for specifier in requirement.specifier:
        if specifier.operator in ("==", "===") and not specifier.version.endswith("*"):
            try:
                return Version(specifier.version)
            except InvalidVersion:
                continue
    return None


def _urgency(need: Need) -> tuple[int, bool]:
    is_leaf = is_nvidias(need.name)
    order = (
        len(_DECIDED_LAST)
        if is_leaf
        else _DECIDED_LAST.index(need.name)
        if need.name in _DECIDED_LAST
        else -1
    )
    return order, pinned_version(need.requirement) is None


@lru_cache(1024)
def _name(text: str) -> str:
    return normalised(text)


@lru_cache(1 << 16)
def _contains(specifiers: str, version: Version) -> bool:
    return version == ANY_VERSION or _parsed(specifiers).contains(version, prereleases=True)


@lru_cache(4096)
def _parsed(specifiers: str) -> SpecifierSet:
    return SpecifierSet(specifiers)
