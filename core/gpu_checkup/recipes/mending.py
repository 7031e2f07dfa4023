"""The smallest edit that mends a file. Each is made on a copy in memory, which is then judged again."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import compress, product

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpu_checkup.advice.asked import Asked, find_asked
from gpu_checkup.advice.declaring import declaration
from gpu_checkup.advice.offers import owner_of
from gpu_checkup.advice.pins import request_for
from gpu_checkup.advice.render import render
from gpu_checkup.advice.resolver import ANY_VERSION, Need
from gpu_checkup.advice.stack import Stack, Wish, solve
from gpu_checkup.advice.stack_fix import Site, stack_fix
from gpu_checkup.advice.switch import with_note
from gpu_checkup.advice.torch_index import torch_family
from gpu_checkup.compat.requirements import normalised
from gpu_checkup.errors import InputError
from gpu_checkup.model.actions import Install, Run
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.finding import Edit, Fix, Severity
from gpu_checkup.model.plan import Plan, Remedy
from gpu_checkup.model.system import System
from gpu_checkup.model.target import PythonEnvironment
from gpu_checkup.recipes.edits import edits_for, in_order
from gpu_checkup.recipes.files.kinds import read_recipes
from gpu_checkup.recipes.files.text import edited, line_at
from gpu_checkup.recipes.installing import Ask, Installation
from gpu_checkup.recipes.other_lines import edits_of_other_lines
from gpu_checkup.recipes.planning import EVERY_PYTHON, takes, work_out
from gpu_checkup.recipes.recipe import Choices, Recipe
from gpu_checkup.recipes.small_edits import Proposal, small_edits
from gpu_checkup.words import _, listed

Faults = dict[tuple[str, str], Severity]  # by finding id and package
_MOST_STACKS = 2
_ALWAYS_NAMED = ("torch", "torchvision", "torchaudio", "jax", "tensorflow")


@dataclass(frozen=True)
class Mender:
    recipe: Recipe
    choices: Choices
    machine: Machine
    local_python: str | None
    system: System
    faults_of: Callable[[Plan], Faults]
    ask: Ask | None = None

    def remedies(self, plan: Plan, done: Installation, before: Faults) -> tuple[Remedy, ...]:
        found = [
            each for proposal in small_edits(plan, done) if (each := self._tried(proposal, plan, before))
        ]
        if set(before) - {cure for each in found for cure in each.cures}:
            found += self._other_python(plan, before)
        if not any(set(before) <= set(each.cures) for each in found):
            found += self._other_builds(plan, done, before)
        return tuple(sorted(found, key=lambda each: -len(each.cures)))

    def _after(self, edits: Sequence[Edit], ask: Ask | None = None) -> Plan | None:
        try:
            with edited(edits):
                (recipe,) = read_recipes(self.recipe.path, self.choices)
                return work_out(recipe, self.machine, self.local_python, ask)[0]
        except InputError:
            return None

    def _judged(self, edits: Sequence[Edit], plan: Plan, before: Faults) -> Faults | None:
        after = self._after(edits)
        return self._if_better(plan, after, before) if after else None

    def _if_better(self, plan: Plan, after: Plan, before: Faults) -> Faults | None:
        """What is left. None if the change brings a new error, or hides a package from the tables."""
        left = self.faults_of(after)
        known = {each.name for each in plan.packages if each.basis != "unknown"}
        is_hidden = any(each.name in known and each.basis == "unknown" for each in after.packages)
        is_worse = any(severity == "error" != before.get(each) for each, severity in left.items())
        return None if is_worse or is_hidden or set(before) <= set(left) else left

    def _tried(self, proposal: Proposal, plan: Plan, before: Faults) -> Remedy | None:
        edits = [*proposal.edits, *proposal.optional]
        if not edits or (left := self._judged(edits, plan, before)) is None:
            return None
        for edit in proposal.optional:
            fewer = [each for each in edits if each is not edit]
            edits = fewer if fewer and self._judged(fewer, plan, before) == left else edits
        fix = Fix(proposal.summary, note=proposal.note, edits=in_order(edits))
        # Only the resolver sees the packages that the tables lack. It is too slow to ask for every trial.
        if self.ask and (after := self._after(edits, self.ask)):
            fix, left = with_note(fix, _objection(after)), left | self.faults_of(after)
        if (plan.not_looked_up or plan.not_read) and _moves_a_release(plan, self._after(edits)):
            fix = with_note(fix, _("A package whose requirements are unknown may refuse this release."))
        return Remedy(fix, tuple(sorted(before.keys() - left)))

    def _other_python(self, plan: Plan, before: Faults) -> Iterator[Remedy]:
        if plan.python_is_assumed or not plan.dead_ends:
            return
        where, now = self.recipe.python_location, ".".join((plan.python or "").split(".")[:2])
        for python in (each for each in EVERY_PYTHON if each != now and takes(self.recipe, each)):
            recipe = copy(self.recipe)
            recipe.python = python
            after = work_out(recipe, replace(self.machine, python=python))[0]
            if (left := self._if_better(plan, after, before)) is not None:
                is_written = where and self.recipe.python and now in line_at(where)
                edits = (Edit(where, now, python),) if where and is_written else ()
                yield Remedy(
                    Fix(_("Use Python {python}", python=python), edits=edits),
                    tuple(sorted(before.keys() - left)),
                )
                return

    def _other_builds(self, plan: Plan, done: Installation, before: Faults) -> Iterator[Remedy]:
        """For all its packages together; or else for each faulty one, as another may have no build at all."""
        asked = _asked_in(plan, done)
        faulty = [owner_of(name) for _id, name in before]
        singles = [[each] for each in asked if each.record and any(each.record is one for one in faulty)]
        if stacks := _stacks(asked, done):
            yield self._to_stack(stacks, plan, done, before)
        else:
            yield from (
                self._to_stack(found, plan, done, before)
                for each in singles
                if (found := _stacks(each, done))
            )

    def _to_stack(self, stacks: Sequence[Stack], plan: Plan, done: Installation, before: Faults) -> Remedy:
        is_edited = all(each.want.is_editable for each in done.picks.values() if each.offer.record)
        why_not = None
        if any(each.has_hashes for each, _step in done.wants):
            why_not = _("The file has hashes. Ask for these builds in its source, and compile it again.")
        for stack in stacks[:_MOST_STACKS] if is_edited else ():
            fixed, optional = edits_for(stack, done)
            fixed += edits_of_other_lines(stack, done, [*fixed, *optional])
            is_uvs = any("[tool.uv" in each.new for each in fixed) and self.recipe.steps[0].installer == "pip"
            note = (
                _("Only uv reads these tables. pip needs the index on its command line.") if is_uvs else None
            )
            if remedy := self._tried(Proposal("", fixed, optional, note), plan, before):
                return replace(remedy, fix=_described(remedy.fix, stack, done, self.system))
            why_not = why_not or _objection(self._after([*fixed, *optional]))
        remedy = self._by_command(stacks[0], done, before)
        return replace(remedy, fix=with_note(remedy.fix, why_not))

    def _by_command(self, stack: Stack, done: Installation, before: Faults) -> Remedy:
        """A lock file is written by its tool, and never by hand."""
        stopped = {each.name for each in done.notes.dead_ends}
        changed = {
            name
            for name, offer in stack.offers.items()
            if name in stopped or name not in done.picks or done.picks[name].offer.version != offer.version
        }
        system, installer = replace(self.system, os=done.machine.os), done.wants[-1][1].installer
        fix = stack_fix(_only(stack, changed), Site(system))
        if installer in ("uv", "poetry") and not self.recipe.image:
            project = PythonEnvironment("python", "", project=os.path.dirname(self.recipe.path) or ".")
            installs = (each for each in fix.actions if isinstance(each, Install))
            parts = [
                declaration(each, request_for(each, system, None), system, project, installer)
                for each in installs
            ]
            runs = tuple(Run(tuple(words)) for commands, _notes in parts for words in commands)
            notes = " ".join(note for _commands, notes in parts for note in notes)
            fix = Fix(fix.summary, note=notes or None, actions=runs) if runs else fix
        owners = [owner_of(name) for name in changed]
        is_mended = [
            any(owner_of(name) is each for each in owners if each) or name in changed for _id, name in before
        ]
        return Remedy(render(fix, system, None), tuple(compress(before, is_mended)))


def _moves_a_release(plan: Plan, after: Plan | None) -> bool:
    was = {each.name: each.version.partition("+")[0] for each in plan.packages}
    now = {each.name: each.version.partition("+")[0] for each in after.packages} if after else {}
    return any(was[name] != now[name] for name in was.keys() & now.keys())


def _objection(after: Plan | None) -> str | None:
    """What the file's other packages have against an edit."""
    reasons = next((each.reasons for each in after.dead_ends if each.is_conflict), ()) if after else ()
    return _("Another line must change too. {reasons}", reasons=" ".join(reasons)) if reasons else None


def _described(fix: Fix, stack: Stack, done: Installation, system: System) -> Fix:
    """With a summary of what its edits change, and what the user must do beside them."""
    written = " ".join(each.new for each in fix.edits)
    names = {name for name in stack.offers if re.search(rf"\b{re.escape(name)} ?[\[=]", written)}
    install = stack_fix(_only(stack, names), Site(replace(system, os=done.machine.os)))
    summary, now = install.summary, {name: each.offer.version for name, each in done.picks.items()}
    stay = (now.get(name) == each.version for name, each in stack.offers.items() if each.record)
    if all(stay) and not any(stack.offers[name].record for name in names) and "://" not in written:
        changes = [(each.new.removesuffix(each.old or "") or each.new).strip() for each in fix.edits]
        summary = _("Ask for {requirements}", requirements=listed([each for each in changes if each]))
    return with_note(replace(fix, summary=summary), install.note)


def _only(stack: Stack, names: set[str]) -> Stack:
    """Without the packages that stay as they are."""
    kept = tuple(each for each in stack.requirements if normalised(each.name) in names)
    is_about_torch = bool(names & set(torch_family()))
    if not (kept or is_about_torch):
        return stack
    shown = names | {"torch"} if is_about_torch else names
    offers = {name: each for name, each in stack.offers.items() if name in shown}
    return stack._replace(offers=offers, requirements=kept)


def _asked_in(plan: Plan, done: Installation) -> list[Asked]:
    """The packages that decide the builds. The others come with these."""
    asked, has_cuda = [], any(each.cuda for each in plan.packages)
    for package in plan.packages:
        pick = done.picks[package.name]
        record, is_locked = pick.offer.record, pick.want.syntax == "lock"
        if not record or record.pinned_by_torch or (pick.is_dependency and package.name not in _ALWAYS_NAMED):
            continue
        is_idle = package.cpu_only and has_cuda and package.name not in torch_family()
        is_part = is_locked and package.name != record.install_name and record.install_name in done.picks
        found = find_asked(
            _as_asked(Requirement(package.name) if pick.is_dependency else pick.want.requirement)
        )
        asked += [found] if found.record and not is_idle and not is_part else []
    return asked


def _stacks(asked: Sequence[Asked], done: Installation) -> list[Stack]:
    """Those that keep every release as it is asked for; or else those that move the fewest."""
    offers = (each.offer for each in done.picks.values())
    near = {each.name: str(each.version) for each in offers if each.version != ANY_VERSION}
    # Such as torchtext, whose releases each go with one torch.
    also = tuple(
        Need(Requirement(name))
        for name, each in done.picks.items()
        if each.offer.requires and not (each.offer.record or each.is_dependency)
    )
    wishes = (tuple(asked), tuple(map(Asked.loosened, asked))) if asked else ()
    for beside, wished in product(dict.fromkeys((also, ())), wishes):
        if stacks := solve(Wish(wished, done.machine, near, beside))[0]:
            return stacks
    return []


def _as_asked(requirement: Requirement) -> Requirement:
    """Without its marker and the tag of its build."""
    plain = copy(requirement)
    plain.marker = None
    plain.specifier = SpecifierSet(re.sub(r"\+[\w.]+", "", str(requirement.specifier)))
    return plain
