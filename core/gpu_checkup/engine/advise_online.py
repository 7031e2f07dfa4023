"""`advise --online`: the resolver finds newer releases, and confirms each stack before it is advised."""

from dataclasses import replace as changed

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpu_checkup.advice.asked import find_asked, requirements_for
from gpu_checkup.advice.resolver import ANY_VERSION, Need
from gpu_checkup.advice.stack import LIKELY_PYTHONS, Stack, Wish, generations_for, is_compiled_here
from gpu_checkup.advice.stack_fix import Site
from gpu_checkup.advice.stack_options import stacks_for
from gpu_checkup.compat.published import published_names
from gpu_checkup.compat.requirements import normalised
from gpu_checkup.engine.online import Online, Unsolvable, later_offers, online
from gpu_checkup.model.finding import Finding
from gpu_checkup.words import _

_MOST_CONFIRMED = 5


def with_resolver(wish: Wish, site: Site, from_tables: list[Stack]) -> tuple[list[Stack], list[Finding]]:
    """The stacks that resolve, the resolver's own first; and its objection if none does."""
    objections: list[str] = []
    with online() as resolver:
        newest = [
            stack
            for generation in generations_for(wish.machine)[:2]
            for stack in _newest(wish, site, generation, resolver, objections)
        ]
        stacks = [
            each for each in (newest + from_tables)[:_MOST_CONFIRMED] if _resolves(each, resolver, objections)
        ]
    if (
        stacks
        or not objections
        or not (newest or from_tables or any(each.record is None for each in wish.asked))
    ):
        return stacks, []
    title, explanation = (
        _("The resolver finds no builds that go together"),
        _("It was asked with this computer’s index settings."),
    )
    return [], [Finding("no-installable-build", "error", "proven", title, explanation, tuple(objections[:1]))]


def _newest(wish: Wish, site: Site, generation: int, resolver: Online, objections: list[str]) -> list[Stack]:
    """What the resolver picks by itself, in the builds that suit the machine."""
    machine = replace(wish.machine, python=wish.machine.python or LIKELY_PYTHONS[0])
    lines = [str(each) for asked in wish.asked for each in requirements_for(asked, generation, machine)]
    try:
        pins = resolver.solve(lines, machine).pins
    except Unsolvable as error:
        objections.append(str(error))
        return []
    limits = [
        Need(Requirement(f"{name}=={pins[name]}"), only_limits=True)
        for name in pins
        if name in published_names() and name != "numpy"
    ]
    # Another package may bring torch, which then needs its right build too.
    brought = [
        find_asked(Requirement(name)) for name in ("torch", "torchvision", "torchaudio") if name in pins
    ]
    asked = (*wish.asked, *(each for each in brought if each.name not in {one.name for one in wish.asked}))
    pinned = changed(wish, asked=asked, also=(*wish.also, *limits), later_offers=later_offers(pins, machine))
    return stacks_for(pinned, site)[:1]


def _resolves(stack: Stack, resolver: Online, objections: list[str]) -> bool:
    """On PyPI, whose releases have the same requirements as those of PyTorch's index."""
    given = {normalised(each.name): each for each in stack.requirements}
    lines = [str(each) for name, each in given.items() if stack.offers[name].version == ANY_VERSION]
    for name, offer in stack.offers.items():
        is_wheel = offer.has_wheel_for(stack.machine) and not is_compiled_here(offer, stack.machine)
        if (
            name in published_names()
            and (name in given or name.startswith("torch"))
            and is_wheel
            and "/" not in (offer.index or "")
        ):
            extras = ",".join(given[name].extras) if name in given else ""
            lines.append(f"{name}[{extras}]=={offer.version.public}")
    try:
        resolver.solve(lines, stack.machine)
    except Unsolvable as error:
        objections.append(str(error))
        return False
    return True
