"""The lines on other packages that must move with a new build, or the edited file would not install."""

import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement

from gpu_checkup.advice.offers import generation_in
from gpu_checkup.advice.resolver import ANY_VERSION, Need, against, markers_of, pinned_version
from gpu_checkup.advice.stack import Stack
from gpu_checkup.compat.tables import load_table
from gpu_checkup.model.finding import Edit
from gpu_checkup.recipes.edits import left_out, rewritten
from gpu_checkup.recipes.installing import Installation
from gpu_checkup.recipes.recipe import Want


def edits_of_other_lines(stack: Stack, done: Installation, made: Sequence[Edit]) -> Iterator[Edit]:
    """`made` are the edits of the stack's own lines."""
    for want, _step in done.wants:
        is_edited = any(each.location == want.location and _names(each, want) for each in made)
        if is_edited or want.syntax == "image" or not want.requirement.specifier:
            continue
        if _came_with_old_torch(want, stack, done):
            yield left_out(want)
        elif wanted := _replacement(want, stack):
            yield rewritten(want, wanted)


def _names(edit: Edit, want: Want) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(want.requirement.name)}(?![\w-])", edit.old or ""))


def _came_with_old_torch(want: Want, stack: Stack, done: Installation) -> bool:
    """`pip freeze` lists NVIDIA's libraries, and every build of torch pins releases of its own."""
    old, new = done.picks.get("torch"), stack.offers.get("torch")
    build = old and old.offer.build()
    if not (old and new and build) or old.offer.version == new.version or done.machine.os != "linux":
        return False
    return bool(
        pinned_version(want.requirement)
        and generation_in(want.name) in (None, build.cuda[0])
        and re.fullmatch(load_table("carriers")["pinned_by_torch"], want.name)
    )


def _replacement(want: Want, stack: Stack) -> Requirement | None:
    line, offer = Need(want.requirement), stack.offers.get(want.name)
    if offer and offer.version != ANY_VERSION and not line.admits(offer):
        return Requirement(f"{want.requirement.name}=={offer.version}")
    markers = markers_of(stack.machine)
    conflicts = [each for one in stack.offers.values() for each in against(one, {want.name: line}, markers)]
    bounds = ",".join(str(each.needs[-1].requirement.specifier) for each in conflicts)
    return Requirement(f"{want.requirement.name}{bounds}") if bounds else None
