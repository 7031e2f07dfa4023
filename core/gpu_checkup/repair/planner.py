"""From a wish to a plan that can be shown, and from a plan to a clone in which it is carried out."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count

from gpu_checkup.compat.applications import applications
from gpu_checkup.compat.packages import record_of
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.errors import Cancelled
from gpu_checkup.installer.uv import Pin, Uv, UvError
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.unknown import known
from gpu_checkup.repair import projects, trees, wheels
from gpu_checkup.repair.by_hand import commands_for
from gpu_checkup.repair.draft import Draft, sources_of
from gpu_checkup.repair.installed import Installed, read_installed, unmet
from gpu_checkup.repair.reach import Reach, place_libraries, plan_reach, write_launcher
from gpu_checkup.repair.resolve import Resolver, Solution, with_sizes
from gpu_checkup.repair.results import Blocked, Plan, Refusal, Step, Update, size_text
from gpu_checkup.repair.target import Target
from gpu_checkup.repair.wishes import Wish
from gpu_checkup.words import _

_UNPACKED_PER_PACKED = 2  # PyTorch and NVIDIA's wheels unpack to 1.5 to 2 times their size
_UNPACKED_TORCH = 4 * 10**9  # roughly, with its CUDA libraries; PyTorch's index gives no sizes
_SECONDS_BETWEEN_COUNTS = 1


@dataclass(frozen=True)
class Proposal:
    wish: Wish
    solution: Solution
    reach: Reach
    plan: Plan

    @property
    def notes(self) -> Iterator[str]:
        if self.reach.launcher:
            yield _("From now on, start your program with {path}.", path=self.reach.launcher.path)
            return
        records = (record_of(pin.name) for pin in self.solution.add)
        yield from dict.fromkeys(_(each.note) for each in records if each and each.preload and each.note)


def _cautions(wish: Wish, facts: Facts) -> tuple[str, ...]:
    record = applications().get(facts.program.name or "") if facts.program else None
    causes = {finding.id for finding in wish.mends}
    own = (each for each in (record.program.fixes if record else ()) if causes & set(each.causes))
    return tuple(_(each.note) for each in own if each.order == "note" and wish.has_packages)


class Planner:
    def __init__(
        self,
        target: Target,
        facts: Facts,
        variables: Mapping[str, str],
        work: str,
        stop: threading.Event,
        tell: Callable[[Update], None],
    ) -> None:
        self._target, self._facts, self._variables = target, facts, variables
        self._work, self._stop, self._tell = work, stop, tell
        self._uv = projects.with_project_sources(
            Uv.for_user(variables, work, target.root, stop), target, variables
        )
        self._drafts = count(1)
        self._cached: set[Pin] = set()

    def propose(self, wish: Wish, loosely: bool, facts: Facts) -> Proposal:
        """`facts` are those from which the wish came. Raises Blocked."""
        target, solution = self._target, Solution()
        if wish.has_packages:
            if target.python and target.project_files and target.python.installer == "poetry":
                projects.poetry_program(self._variables)
            declared = projects.declared_requirements(target)
            solution = Resolver(wish, target, self._packages, declared, loosely).solve(self._uv)
            if self._moves_versions(solution):
                projects.refuse_if_chosen_by_extra(target, solution)
        elif wish.runtime:
            try:
                solution = Solution(with_sizes(self._uv, wish.runtime, None))
            except UvError as error:
                raise (Blocked(str(error)) if error.is_conflict else error) from None
        reach = plan_reach(wish, target, facts)
        steps = tuple(self._steps(wish, solution, reach))
        if not steps:
            raise Blocked(_("What the fix asks for is installed already."))
        wanted = [pin for pin in solution.add if pin not in self._cached]
        download = sum(pin.size or 0 for pin in wanted)
        disk = download * _UNPACKED_PER_PACKED
        if any(pin.name == "torch" and "+cu" in pin.version and not pin.size for pin in wanted):
            disk = max(disk, _UNPACKED_TORCH)
        if not self._has_hard_links:
            disk = 2 * disk + sum(map(trees.size_of, sources_of(target, self._facts)))
        mends = tuple(finding.title for finding in wish.mends)
        commands = commands_for(wish, solution, self._packages, self._facts)
        sizes_known = all(pin.size for pin in wanted)
        cautions = _cautions(wish, facts)
        if self._moves_versions(solution):
            cautions += (_("Locking the project may run the setup.py of a package that has no wheel."),)
        plan = Plan(steps, mends, download, sizes_known, disk, cautions, commands)
        return Proposal(wish, solution, reach, plan)

    def require_space(self, plan: Plan) -> None:
        free = shutil.disk_usage(self._work).free
        if plan.disk_bytes > free:
            sizes = {"needed": size_text(plan.disk_bytes), "free": size_text(free)}
            raise Refusal(_("The repair needs about {needed} of disk, and {free} is free.", **sizes))

    def carry_out(self, proposal: Proposal) -> Draft:
        target, wish, solution = self._target, proposal.wish, proposal.solution
        folder = os.path.join(self._work, str(next(self._drafts)))
        fetched = os.path.join(folder, "new")
        python = target.python.python if target.python else None
        uv = self._uv.with_index(solution.index_url)
        wheels.fetch(uv, solution.add, python, fetched, self._download_meter(proposal.plan))
        self._cached.update(solution.add)
        self._tell(Update("copying", _("Making a copy to try it on")))
        draft = Draft(target, self._facts, folder, wish.has_packages)
        draft.fill(self._heed_stop)
        if wish.has_packages:
            wheels.exchange(draft, solution, self._packages, fetched)
            self._require_no_new_conflict(draft, solution)
            if self._moves_versions(solution):
                projects.update_project(draft, wish, solution, self._uv, self._variables)
        place_libraries(draft, wish, proposal.reach.into, fetched)
        if proposal.reach.launcher:
            write_launcher(draft, proposal.reach.launcher)
        return draft

    @cached_property
    def _packages(self) -> dict[str, Installed]:
        return self._read_packages(lambda site: site)

    def _read_packages(self, where: Callable[[str], str]) -> dict[str, Installed]:
        python = self._target.python
        if python is None:
            return {}
        sites = dict.fromkeys([self._target.site, *python.site_folders])
        return read_installed([where(site) for site in sites], known(python.version) or "3")

    @cached_property
    def _has_hard_links(self) -> bool:
        try:
            probe = os.path.join(self._uv.project or self._work, self._uv.listing("probe", ()))
            os.link(probe, os.path.join(self._work, "link"))
        except OSError:
            return False
        return True

    def _moves_versions(self, solution: Solution) -> bool:
        """And so needs the project's files changed, if there is a project."""
        same = {(name, package.version) for name, package in self._packages.items()}
        moves = bool(solution.remove) or any((pin.name, pin.version) not in same for pin in solution.add)
        return moves and bool(self._target.project_files)

    def _require_no_new_conflict(self, draft: Draft, solution: Solution) -> None:
        before = unmet(self._packages)
        for (owner, name), requirement in unmet(self._read_packages(draft.inside)).items():
            if (owner, name) not in before and name not in solution.excluded:
                raise Blocked(_("{name} would lack {requirement}.", name=owner, requirement=requirement))

    def _steps(self, wish: Wish, solution: Solution, reach: Reach) -> Iterator[Step]:
        if wish.runtime:
            for name, new, *_rest in solution.add:
                text = _("Put the libraries of {name} {new} in {path}", name=name, new=new, path=reach.into)
                yield Step("copy", text, name, new=new, path=reach.into)
        else:
            asked = set(map(requirement_name, wish.requirements))
            yield from map(self._package_step, sorted(solution.add, key=lambda pin: pin.name not in asked))
        for name in solution.remove:
            old = self._packages[name].version
            if name in solution.keep_names:
                text = _(
                    "Remove the files of {name} {old}; its name stays, as others require it",
                    name=name,
                    old=old,
                )
            else:
                text = _("Remove {name} {old}", name=name, old=old)
            yield Step("remove", text, name, old)
        for path in self._target.project_files if self._moves_versions(solution) else ():
            yield Step("project", _("Update {path}", path=path), path=path)
        for path in [
            *([reach.into] if reach.into and wish.folders else []),
            *(each.folder for each in wish.links),
        ]:
            yield Step(
                "link", _("Link the libraries into {path}, where they are looked for", path=path), path=path
            )
        if launcher := reach.launcher:
            names = ", ".join(dict.fromkeys(each.variable for each in launcher.settings))
            text = _(
                "Write the launcher {path}, which changes {names} for that program alone",
                path=launcher.path,
                names=names,
            )
            yield Step("launcher", text, path=launcher.path)

    def _package_step(self, pin: Pin) -> Step:
        name, new = pin.name, pin.version
        old = self._packages[name].version if name in self._packages else None
        if old is None:
            return Step("install", _("Install {name} {new}", name=name, new=new), name, old, new)
        if old == new:
            return Step("reinstall", _("Install {name} {new} again", name=name, new=new), name, old, new)
        return Step(
            "replace", _("Replace {name} {old} with {new}", name=name, old=old, new=new), name, old, new
        )

    def _download_meter(self, plan: Plan) -> Callable[[], None]:
        """uv unpacks as it downloads and reports nothing meanwhile, so the disk is watched."""
        start, last = shutil.disk_usage(self._work).free, 0.0
        if plan.download_bytes or not plan.sizes_known:
            self._tell(Update("downloading", _("Downloading")))

        def tick() -> None:
            nonlocal last
            if time.monotonic() - last >= _SECONDS_BETWEEN_COUNTS:
                last, done = time.monotonic(), max(start - shutil.disk_usage(self._work).free, 0)
                is_known = plan.sizes_known and plan.download_bytes
                fraction = (
                    min(done / (plan.download_bytes * _UNPACKED_PER_PACKED), 0.99) if is_known else None
                )
                self._tell(
                    Update("downloading", _("Downloading: {size} unpacked", size=size_text(done)), fraction)
                )

        return tick

    def _heed_stop(self) -> None:
        if self._stop.is_set():
            raise Cancelled
