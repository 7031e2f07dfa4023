"""`preflight --online`: a real resolver says which releases each step gets, with all their dependencies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial

from gpu_checkup.advice.asked import brought_by
from gpu_checkup.advice.resolver import pinned_version
from gpu_checkup.engine.online import Online, Unsolvable, later_offers, online
from gpu_checkup.model.advice import Machine
from gpu_checkup.recipes.indexes import limits_of_indexes
from gpu_checkup.recipes.installing import Answer, Ask
from gpu_checkup.recipes.recipe import Step, Want


@contextmanager
def asking() -> Iterator[Ask]:
    with online() as resolver:
        yield partial(_ask, resolver)


def _ask(
    resolver: Online, step: Step, wants: Sequence[Want], machine: Machine, installed: dict[str, str]
) -> Answer:
    """Only the user's own index is asked, never an address in a stranger's file.

    PyTorch's indexes hold PyPI's releases with the same requirements, so the tables stand in for them.
    """
    lines: dict[str, list[str]] = {"install": [], "constraint": [], "override": []}
    for want in (each for each in wants if not each.url):
        lines[want.role].append(_for_pypi(want))
    lines["constraint"] += limits_of_indexes(step, wants, machine)
    asked = {each.name for each in wants if step.upgrade}
    kept = [f"{name}=={version}" for name, version in installed.items() if name not in asked]
    at_addresses = [each.name for each in wants if each.url and not each.release]
    objection, solve = None, resolver.solve_as_if_building
    for preferred in [kept, []] if kept and not step.reinstall else [[]]:
        limits = [*lines["constraint"], *preferred], lines["override"]
        try:
            found = solve(lines["install"], machine, *limits)
            # The resolver cannot tell what these bring along. For some, the tables can.
            unread = [*at_addresses, *found.unbuilt]
            brought = {
                each: (name,) for name in unread for each in brought_by(name) if each not in found.pins
            }
            found = solve([*lines["install"], *brought], machine, *limits) if brought else found
        except Unsolvable as error:
            objection = str(error)
        else:
            later = later_offers(found.pins, machine)
            return Answer(found.pins, later, None, [*at_addresses, *found.unbuilt], found.needed_by | brought)
    return Answer({}, objection=objection)


def _for_pypi(want: Want) -> str:
    requirement, pin = copy(want.requirement), pinned_version(want.requirement)
    requirement.marker = None  # it holds, or the line would not be here
    if pin and pin.local:
        requirement.specifier = type(requirement.specifier)(f"=={pin.public}")
    return str(requirement)
