"""Follows a recipe's steps as the installers would, on the tables alone."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import msgspec
from packaging.requirements import Requirement
from packaging.version import Version

from gpu_checkup.advice.asked import brought_by
from gpu_checkup.advice.offers import Offer, owner_of
from gpu_checkup.advice.resolver import (
    ANY_VERSION,
    Need,
    Resolution,
    Resolver,
    applies,
    markers_of,
    pinned_version,
)
from gpu_checkup.advice.stack_blockers import conflict_lines
from gpu_checkup.advice.torch_index import torch_family
from gpu_checkup.compat.libraries import is_nvidias
from gpu_checkup.compat.packages import matching_names
from gpu_checkup.compat.published import published_names
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.tables import load_table
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import DeadEnd, PassedIndex, Remark
from gpu_checkup.recipes.candidates import Candidates, Notes, unknown_build
from gpu_checkup.recipes.indexes import (
    is_beside_torch,
    is_like_pypi,
    is_meant_for,
    is_pytorchs,
    only_pytorchs,
    passed_over,
    shown,
    sources_in_use,
)
from gpu_checkup.recipes.recipe import Recipe, Step, Want
from gpu_checkup.words import _, listed

_NAMED_IN_A_MESSAGE = 3
# The latest of all, the last for GPUs before Turing, and the last of cuDNN 8.
_CUDNN_SERIES = ("9.99", "9.10.2.21", "8.9.7.29")
_NO_GLIBC = "0.1"
_FOR_GPUS = re.compile(r"gpu|cuda|cu1\d")


class Pick(NamedTuple):
    offer: Offer
    want: Want  # the line that asks for it, or for what brings it
    step: Step
    is_dependency: bool
    is_pinned: bool
    extras: frozenset[str]
    after_torch: bool
    passed_over: PassedIndex | None = None
    held_by: Want | None = None


class Answer(NamedTuple):
    """A real resolver's, to one step."""

    pins: dict[str, str]
    later: Sequence[Offer] = ()
    objection: str | None = None
    unread: Sequence[str] = ()  # left out, as only building or fetching them tells what they require
    needed_by: Mapping[str, Sequence[str]] = {}

    def line_for(self, name: str, asked: Sequence[Want]) -> Want:
        """The line that brings this package by the shortest way."""
        lines, names = {each.name: each for each in asked}, [name]
        for each in names:
            if each in lines:
                return lines[each]
            names += (parent for parent in self.needed_by.get(each, ()) if parent not in names)
        return asked[0]


Ask = Callable[[Step, Sequence[Want], Machine, dict[str, str]], Answer]


@cache
def has_unknown_gpu_code(name: str) -> bool:
    if record := owner_of(name):
        is_in_tables = matching_names((*record.distributions, *record.gpu_distributions), published_names())
        is_its_source = name == record.name and name in record.variants  # cupy, beside cupy-cuda12x
        return is_its_source or not (record.often_a_bystander or is_in_tables)
    return not is_nvidias(name) and bool(re.fullmatch(load_table("carriers")["unknown"]["names"], name))


class Installation:
    """An environment, as the steps so far would have left it."""

    def __init__(self, recipe: Recipe, machine: Machine, ask: Ask | None = None) -> None:
        self.machine, self.notes, self._ask = machine, Notes(), ask
        self.picks: dict[str, Pick] = {}
        self.wants: list[tuple[Want, Step]] = []  # those that apply to the platform
        self.provided: set[str] = set()  # in builds that are unknown
        self.not_looked_up: dict[str, None] = {}
        self.unread: dict[str, None] = {}  # those that the resolver could not follow either
        self.notes.unjudged += (Remark(*each) for each in recipe.unread)
        if extras := [
            each for each in recipe.extras if _FOR_GPUS.search(each) and not recipe.has_chosen_extras
        ]:
            reason = _("It has extras for GPUs, and none was chosen: {names}.", names=", ".join(extras))
            self.notes.unjudged.append(Remark(Location(recipe.path), reason))
        for step in recipe.steps:
            self._follow(step)
        if "torch" not in self.picks and "torch" not in self.provided:
            self.notes.unjudged += self._may_bring_torch()

    def _may_bring_torch(self) -> Iterator[Remark]:
        pattern = load_table("carriers")["unknown"]["hinting_at_torch"]
        for want in (each for each, _step in self.wants if re.search(pattern, each.name)):
            if want.name in self.unread:
                reason = _("{name} has no wheel on PyPI, and may bring PyTorch along.", name=want.name)
                yield Remark(want.location, reason)
            elif want.name in self.not_looked_up:
                reason = _("{name} may bring PyTorch along. Try --online.", name=want.name)
                yield Remark(want.location, reason)

    def _follow(self, step: Step) -> None:
        self.notes.unjudged += (Remark(*each) for each in step.unread)
        for name in (*step.removes, *step.provides):
            self.picks.pop(name, None)
        self.provided = self.provided.difference(step.removes).union(step.provides)
        markers = markers_of(self.machine)
        every = (*step.wants, *(step.locked(markers) if step.locked else ()))
        wants = [each for each in every if applies(each.requirement, markers)]
        asked = [each for each in wants if each.role == "install"]
        if not asked:
            return
        self.wants += ((each, step) for each in asked)
        self._check_indexes(step, asked)
        glibc = (_NO_GLIBC if step.image.is_musl else step.image.glibc) if step.image else self.machine.glibc
        machine = msgspec.structs.replace(self.machine, glibc=glibc)
        is_open = not step.no_dependencies and step.installer != "conda"
        versions = {
            name: each.offer.version.public for name, each in self.picks.items() if each.offer.is_listed
        }
        answer = self._ask(step, wants, machine, versions) if self._ask and is_open else None
        self.unread |= dict.fromkeys(answer.unread if answer else ())
        self._note_others(asked, is_open and not (answer and not answer.objection), answer)
        _Run(self, step, machine, wants, answer or Answer({})).install()

    def _check_indexes(self, step: Step, asked: Sequence[Want]) -> None:
        from_index = [each for each in asked if not each.url and not each.bound_to]
        lacking = [each.name for each in from_index if not is_beside_torch(each.name)]
        known = {each.name for each, earlier in self.wants if earlier is not step}
        lacking = [name for name in lacking if name not in known and name not in ("pip", "wheel")]
        if lacking and (source := only_pytorchs(step)):
            reason = _(
                "This line replaces PyPI with PyTorch's index, which does not hold {names}.",
                names=listed(lacking[:_NAMED_IN_A_MESSAGE]),
            )
            self.notes.dead_ends.append(DeadEnd(lacking[0], source.location, (reason,)))
        for source in sources_in_use(step):
            is_known = is_like_pypi(source.url) or is_pytorchs(source.url)
            if not is_known and not any(is_meant_for(source, each.name) for each in asked):
                reason = _("{url} is taken to hold the same GPU builds as PyPI.", url=shown(source.url))
                self.notes.unjudged.append(Remark(source.location, reason))

    def _note_others(self, asked: Sequence[Want], bring_unknown: bool, answer: Answer | None) -> None:
        locations = {name: answer.line_for(name, asked).location for name in answer.pins} if answer else {}
        locations |= {each.name: each.location for each in asked}
        read = {each.name for each in asked if each.release}
        for_cuda = {
            each.name for each in asked if each.wheels and re.search(r"\+.*(cu|torch)", each.wheels[0])
        }
        for name, location in locations.items():
            if name in published_names() or name in read:
                continue
            if has_unknown_gpu_code(name) or name in for_cuda:
                reason = _("{name} has GPU code or needs of its own, which are not in the tables.", name=name)
                self.notes.unjudged.append(Remark(location, reason))
            elif bring_unknown and not is_nvidias(name):
                self.not_looked_up[name] = None


class _Run:
    """One step."""

    def __init__(
        self, into: Installation, step: Step, machine: Machine, wants: Sequence[Want], answer: Answer
    ) -> None:
        self._into, self._step, self._machine, self._answer = into, step, machine, answer
        self._asked = [each for each in wants if each.role == "install"]
        self._first = self._asked[0]
        self._candidates = Candidates(step, machine, into.notes, answer.later)
        self._overridden = {each.name for each in wants if each.role == "override"}
        self._needs = [*self._needs_of(wants), *self._needs_from(answer)]
        self._lines: dict[str, Want] = {}
        for need, want in self._needs:
            if need.name == want.name and not need.only_limits:  # of two lines, the more exact one
                self._lines[want.name] = max(self._lines.get(want.name, want), want, key=_exactness)
        self._offers: dict[str, list[Offer]] = {}
        self._held = {
            each.name: each
            for each in wants
            if each.requirement.specifier and each.name not in {*published_names(), *self._overridden}
            if not step.no_dependencies
        }

    def _needs_of(self, wants: Sequence[Want]) -> Iterator[tuple[Need, Want]]:
        for want in wants:
            name, record = want.name, owner_of(want.name) if "-" in want.name else None
            if name in published_names() or is_nvidias(name) or want.release or record:
                is_overridden = name in self._overridden and want.role == "install"
                requirement = Requirement(name) if is_overridden else want.requirement
                yield Need(requirement, only_limits=want.role != "install"), want
            if want.role == "install" and not self._step.no_dependencies and not self._answer.pins:
                declared = (want.release.requires or ()) if want.release else ()
                carriers = [name, *(requirement_name(each) for each in declared if ";" not in each)]
                brought = [each for one in carriers for each in brought_by(one)]
                brought += want.requirement.extras & {"torch"} if name not in published_names() else ()
                yield from ((Need(Requirement(each)), want) for each in brought)

    def _needs_from(self, answer: Answer) -> Iterator[tuple[Need, Want]]:
        for name, version in answer.pins.items():
            if name in published_names() or name.startswith(("nvidia-cudnn", "nvidia-cublas")):
                pin = Requirement(f"{name}=={version.partition('+')[0]}")
                yield Need(pin), answer.line_for(name, self._asked)

    def install(self) -> None:
        notes, needs = self._into.notes, [need for need, _want in self._needs]
        stopped = len(notes.dead_ends)
        resolution = self._resolve(needs, {name: Need(each.requirement) for name, each in self._held.items()})
        if not resolution.chosen and not all(each.only_limits for each in needs):
            self._note_conflict(resolution)
            resolution = self._each_alone(needs)
        if self._answer.objection and len(notes.dead_ends) == stopped:
            reasons = (self._answer.objection,)
            notes.dead_ends.append(DeadEnd(self._first.name, self._step.location, reasons, is_conflict=True))
        had_torch = "torch" in self._into.picks or "torch" in self._into.provided or self._in_unknown_image
        for name, offer in resolution.chosen.items():
            self._take(name, offer, resolution, had_torch)

    @property
    def _in_unknown_image(self) -> bool:
        return self._step.image is not None and not self._step.image.is_known

    def _resolve(self, needs: Sequence[Need], held: dict[str, Need] | None = None) -> Resolution:
        resolver = Resolver(self._machine, self._offers_of, self._overridden, held)
        return resolver.resolve(needs, alone=self._step.no_dependencies)

    def _each_alone(self, needs: Sequence[Need]) -> Resolution:
        """So that a conflict does not hide what else is wrong."""
        alone = [(each, self._resolve([each]).chosen) for each in needs if not each.only_limits]
        chosen = {name: offer for _need, found in alone for name, offer in found.items()}
        for need, found in alone:
            if offers := [found[need.name]] if found else self._offers.get(need.name):
                chosen[need.name] = offers[0]
        return Resolution(chosen, tuple(needs))

    def _note_conflict(self, resolution: Resolution) -> None:
        conflicts = resolution.conflicts
        asked = [
            each for conflict in conflicts for each in conflict.needs if each.requirement.specifier
        ] or list(resolution.needs)
        want = self._origin(next((each for each in asked if each.by), asked[0]), resolution)
        want = self._held.get(conflicts[0].name, want) if conflicts else want
        reasons = conflict_lines(conflicts)
        if len(reasons) < 2:
            reasons.append(
                _(
                    "No such release of {name} is offered for this platform and Python {python}.",
                    name=conflicts[0].name if conflicts else want.name,
                    python=self._machine.python,
                )
            )
        self._into.notes.dead_ends.append(DeadEnd(want.name, want.location, tuple(reasons), is_conflict=True))

    def _offers_of(self, name: str, needs: Sequence[Need]) -> list[Offer] | None:
        want, step, installed = self._lines.get(name), self._step, self._into.picks.get(name)
        if name not in published_names() and not (want and want.release):
            return None
        is_forced = step.reinstall or step.locked or (want and want.url)
        is_pinned = any(pinned_version(each.requirement) for each in needs)
        may_be_there = name in torch_family() and self._in_unknown_image and not (is_pinned or installed)
        if (name in self._into.provided or may_be_there) and not is_forced and not (want and step.upgrade):
            return [unknown_build(name)]
        kept = [installed.offer] if installed and not is_forced else []
        if kept and not (want and step.upgrade) and all(each.admits(kept[0]) for each in needs):
            return kept if want and is_pinned else [*kept, *self._from_indexes(name, None, needs)]
        offers = [*kept, *self._from_indexes(name, want, needs)]
        return sorted(offers, key=lambda each: each.version, reverse=True) if kept else offers

    def _from_indexes(self, name: str, want: Want | None, needs: Sequence[Need]) -> list[Offer]:
        if want is None:
            return self._candidates.of_dependency(name, needs, self._first)
        if name not in self._offers:
            if name in self._overridden:
                want = replace(want, requirement=Requirement(name))
            self._offers[name] = self._candidates.of_line(want)
        return self._offers[name]

    def _origin(self, need: Need, resolution: Resolution) -> Want:
        name, seen = need.by.name if need.by else need.name, set()
        own = {each.name: want for each, want in reversed(self._needs) if not each.only_limits} | self._lines
        while name not in own and name not in seen:
            seen.add(name)
            name = next((each.by.name for each in resolution.needs if each.name == name and each.by), name)
        return own.get(name, self._first)

    def _take(self, name: str, offer: Offer, resolution: Resolution, had_torch: bool) -> None:
        picks, line = self._into.picks, self._lines.get(name)
        needs = [each for each in resolution.needs if each.name == name]
        extras = frozenset(extra for each in needs for extra in each.requirement.extras)
        is_pinned = any(pinned_version(each.requirement) for each in needs)
        if name == "nvidia-cudnn-cu12" and offer.version == ANY_VERSION:
            series = (unknown_build(name, Version(each)) for each in _CUDNN_SERIES)
            offer = next((each for each in series if all(need.admits(each) for need in needs)), offer)
            offer = (
                picks[name].offer
                if name in picks and all(each.admits(picks[name].offer) for each in needs)
                else offer
            )
        if (before := picks.get(name)) and before.offer == offer:
            passed = passed_over(offer, self._step, line, was_installed=True) if line else None
            picks[name] = before._replace(
                extras=before.extras | extras,
                passed_over=passed or before.passed_over,
                is_dependency=before.is_dependency and not line,
            )
            return
        want = line or self._origin(Need(Requirement(name)), resolution)
        passed = passed_over(offer, self._step, line, was_installed=False)
        picks.pop(name, None)  # they stay in the order of their installing
        held = None if is_pinned else self._holding_back(offer, resolution)
        picks[name] = Pick(offer, want, self._step, not line, is_pinned, extras, had_torch, passed, held)

    def _holding_back(self, offer: Offer, resolution: Resolution) -> Want | None:
        """The line that ruled out the next release."""
        for conflict in reversed(resolution.conflicts):
            by = conflict.needs[-1].by
            if conflict.name in self._held and by and by.name == offer.name and by.version > offer.version:
                return self._held[conflict.name]
        return None


def _exactness(want: Want) -> tuple[bool, bool, int]:
    pin = pinned_version(want.requirement)
    return (
        bool(want.url or want.bound_to),
        bool(pin and pin.local),
        len(want.requirement.specifier),
    )
