"""Why no stack works: each limit is lifted in turn, until one does."""

from collections.abc import Sequence
from dataclasses import replace as changed
from itertools import combinations

from msgspec.structs import replace

from gpu_checkup.advice.fit import is_below_build
from gpu_checkup.advice.pins import can_be_met
from gpu_checkup.advice.render import render
from gpu_checkup.advice.resolver import Conflict
from gpu_checkup.advice.stack import Stack, Wish, misfits, solve
from gpu_checkup.advice.stack_fix import Site, stack_fix
from gpu_checkup.advice.stack_options import builds_in, driver_for, pythons_of
from gpu_checkup.advice.wording import (
    blocker,
    none_for_driver,
    none_for_glibc,
    none_for_gpus,
    none_for_platform,
    none_for_python,
)
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.compat.versions import numbers
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.words import _, listed


def stack_blocker(wish: Wish, site: Site) -> Finding:
    finding, others = _blocker(wish, site), _other_releases(wish, site)
    if finding.id in ("gpu-too-old-for-build", "gpu-too-new-for-build") and not others:
        others = (Fix(_("Use another GPU, or another package for the same work")),)
    return replace(
        finding,
        fixes=tuple(render(each, site.system, site.environment) for each in (*others, *finding.fixes)),
    )


def _solved(wish: Wish, **lifted: object) -> tuple[list[Stack], list[Conflict]]:
    return solve(changed(wish, machine=replace(wish.machine, **lifted)))


def _blocker(wish: Wish, site: Site) -> Finding:
    machine, names = wish.machine, listed([str(each.requirement) for each in wish.asked])
    any_gpu = {"capabilities": (), "driver": None, "cuda": None}
    if (machine.driver or machine.cuda) and (stacks := _solved(wish, driver=None, cuda=None)[0]):
        driver = min(filter(None, map(driver_for, stacks)), key=numbers, default=None)
        why = _("The builds that support it need driver {driver} or later.", driver=driver)
        return none_for_driver(names, why, driver, machine, site.system)
    if machine.python and (stacks := _solved(wish, python=None, free_threaded=False)[0]):
        why = _("There are builds for Python {pythons}.", pythons=listed(pythons_of(stacks[0])))
        return none_for_python(names, why, stacks[0].machine.python, machine)
    if machine.glibc and _solved(wish, glibc=None)[0]:
        return none_for_glibc(names, _("Its wheels were built on a system with a newer C library."), machine)
    if machine.capabilities and (stacks := _solved(wish, python=None, **any_gpu)[0]):
        return _for_other_gpus(wish, stacks[0], names)
    is_usual = (machine.os, machine.architecture) == ("linux", "x86_64")
    if not is_usual and _solved(wish, os="linux", architecture="x86_64", python=None, **any_gpu)[0]:
        return none_for_platform(names, filter(None, (each.record for each in wish.asked)), machine)
    return blocker(
        "no-installable-build",
        _("No known builds meet {names}", names=names),
        _(
            "The tables of {date} hold none that go together. For a later release, add --online.",
            date=tables_date(),
        ),
        evidence=conflict_lines(_solved(wish, **any_gpu)[1]),
    )


def _other_releases(wish: Wish, site: Site) -> tuple[Fix, ...]:
    """The nearest builds that work, when it is the user's versions or extras that do not."""
    versions = {each.name: str(each.requirement.specifier).lstrip("=<>~!") for each in wish.asked}
    asked = tuple(each.loosened() for each in wish.asked)
    if all(new.requirement == old.requirement for new, old in zip(asked, wish.asked, strict=True)):
        return ()
    stacks = solve(changed(wish, asked=asked, near={name: each for name, each in versions.items() if each}))[
        0
    ]
    return tuple(stack_fix(each, site) for each in stacks[:1])


def _for_other_gpus(wish: Wish, stack: Stack, names: str) -> Finding:
    machine = replace(wish.machine, driver=None, cuda=None)
    found = [
        (offer, each)
        for offer in stack.offers.values()
        if offer.record and offer.record.kind != "companion" and not offer.record.often_a_bystander
        for each in misfits(offer, machine, stack.torch_cuda)
    ]
    oldest = min(machine.capabilities)
    too_old = any(is_below_build(oldest, each) for each in builds_in(stack)) or any(
        oldest < (each.oldest_gpu or oldest) for each, _why in found
    )
    why = _("Each build holds code for a list of GPUs, or compiles it for those that it knows.")
    evidence = tuple(dict.fromkeys(f"{offer} {obstacle.text}." for offer, obstacle in found))
    return replace(none_for_gpus(names, why, machine.capabilities, too_old), evidence=evidence)


def conflict_lines(conflicts: Sequence[Conflict]) -> list[str]:
    """What is asked of the first distribution on which two parties disagree."""
    limiting = [[need for need in each.needs if need.requirement.specifier] for each in conflicts]
    needs = next((each for each in limiting if each[1:]), limiting[0] if limiting else [])
    pairs = combinations(needs, 2)
    at_odds = ((a, b) for a, b in pairs if not can_be_met(a.requirement.specifier & b.requirement.specifier))
    return [
        _(
            "{package} needs {requirement}.",
            package=need.by,
            requirement=f"{need.name}{need.requirement.specifier}",
        )
        if need.by
        else _("{requirement} is asked for.", requirement=f"{need.name}{need.requirement.specifier}")
        for need in next(at_odds, needs)
    ]
