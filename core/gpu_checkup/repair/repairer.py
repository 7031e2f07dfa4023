"""One repair, from the first check to the last."""

import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from gpu_checkup.advice.render import changes_of
from gpu_checkup.engine.check import Check
from gpu_checkup.engine.options import Options
from gpu_checkup.engine.programs import aimed
from gpu_checkup.errors import Cancelled, InputError
from gpu_checkup.installer.uv import UvError
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Change, Fix
from gpu_checkup.model.report import Report
from gpu_checkup.probes.environment import user_variables, with_changes
from gpu_checkup.repair import trees
from gpu_checkup.repair.draft import Draft
from gpu_checkup.repair.history import applying, refusing_on_os_errors
from gpu_checkup.repair.judge import is_tested_on_gpu, objection, untested_packages
from gpu_checkup.repair.planner import Planner, Proposal
from gpu_checkup.repair.results import (
    Attempt,
    Blocked,
    Outcome,
    Plan,
    Refusal,
    Repair,
    Step,
    Unfinished,
    Update,
)
from gpu_checkup.repair.store import Store, recover
from gpu_checkup.repair.target import root_of, target_of
from gpu_checkup.repair.trial import as_of_target, options_for_clone, without_logs
from gpu_checkup.repair.users import refuse_if_in_use
from gpu_checkup.repair.wishes import Wish, extended, wishes_for
from gpu_checkup.words import _

MOST_TRIALS = 4
_MOST_WISHES = 12
_PATIENT_SECONDS = 300


class _Worse(Exception):
    pass


@dataclass(frozen=True)
class _Tried:
    proposal: Proposal
    draft: Draft


class Repairer:
    """`run` blocks; `cancel`, from any thread, makes it raise Cancelled with everything as it was.

    `agree` is asked before each plan's download. Without it, the first plan is returned and nothing is done.
    """

    def __init__(
        self,
        options: Options,
        agree: Callable[[Plan], bool] | None,
        listener: Callable[[Update], None] = lambda update: None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._options, self._agree, self._tell = options, agree, listener
        self._variables = user_variables() if variables is None else variables
        self._stop = threading.Event()
        self._running: Check | None = None
        self._attempts: list[Attempt] = []
        self._seen: set[tuple[Step, ...]] = set()
        self._notes: list[str] = []
        self._plan: Plan | None = None  # the latest
        self._trials = 0
        self._blocker = ""  # why the best wish fails even when other packages may move

    def cancel(self) -> None:
        self._stop.set()
        if self._running:
            self._running.cancel()

    def run(self, before: Report | None = None) -> Repair:
        """`before` is a check of the same target that has only just ended."""
        self._options = aimed(self._options, self._variables)
        if root := root_of(self._options, self._variables):
            self._notes += recover(root)
        self._tell(Update("checking", _("Checking")))
        self._before = without_logs(before) if before else self._check(self._options, self._variables)
        self._options = replace(self._options, experiment_seconds=0)  # the causes are known by now
        whole, partial = wishes_for(self._before)
        try:
            if not whole:
                raise Refusal(_("GPU Checkup cannot mend this itself. The steps are in the report."))
            self._target = target_of(self._before.facts, self._variables)
        except Refusal as reason:
            if self._before.verdict == "broken" or whole:
                return self._result("needs-you", str(reason))
            if self._before.verdict == "incomplete":
                return self._result("needs-you", self._before.summary)
            return self._result("nothing-to-fix", _("No fault was found that stops CUDA."))
        # First without touching the packages that have no part in the fault.
        wishes = [(wish, loosely) for loosely in (False, True) for wish in whole[:_MOST_WISHES]]
        try:
            with refusing_on_os_errors():
                return self._in_store([*wishes, *((wish, True) for wish in partial)])
        except Unfinished as reason:
            return self._result("not-applied", str(reason))
        except Refusal as reason:
            return self._result("not-applied", _("{reason} Nothing was changed.", reason=reason))
        except UvError as error:
            return self._result(
                "not-applied", _("The download failed, and nothing was changed. {why}", why=error)
            )

    def _in_store(self, wishes: list[tuple[Wish, bool]]) -> Repair:
        store = Store(self._target.root)
        with store.held() as recovered:
            self._notes += recovered
            os.mkdir(store.work)
            facts = self._before.facts
            self._planner = Planner(self._target, facts, self._variables, store.work, self._stop, self._tell)
            for wish, loosely in wishes:
                if self._trials >= MOST_TRIALS or (proposal := self._propose(wish, loosely, facts)) is None:
                    continue
                if self._agree is None:
                    return self._result("planned", _("Nothing was changed."))
                if tried := self._try_and_extend(proposal):
                    return self._apply(store, tried)
        if self._trials:
            return self._result("not-applied", _("No plan passed its trial on a copy. Nothing was changed."))
        self._plan = None
        return self._result("needs-you", self._blocker or self._attempts[0].reason)

    def _propose(self, wish: Wish, loosely: bool, facts: Facts) -> Proposal | None:
        """None also for a plan that was tried already."""
        self._tell(Update("planning", _("Working out what to change")))
        try:
            proposal = self._planner.propose(wish, loosely, facts)
        except Blocked as reason:
            self._blocker = self._blocker or (str(reason) if loosely else "")
            if (attempt := Attempt((), str(reason))) not in self._attempts:
                self._attempts.append(attempt)
            return None
        if proposal.plan.steps in self._seen:
            return None
        self._seen.add(proposal.plan.steps)
        self._plan = proposal.plan
        return proposal

    def _try_and_extend(self, proposal: Proposal | None) -> _Tried | None:
        """A trial can show a fault that the first one hid. That is mended in the same round."""
        best = None
        while proposal and self._trials < MOST_TRIALS:
            self._refuse_if_in_use()
            self._planner.require_space(proposal.plan)
            if not (self._agree and self._agree(proposal.plan)):
                if best is None:
                    raise Refusal(_("You did not agree."))
                break
            self._trials += 1
            try:
                draft = self._planner.carry_out(proposal)
                trial = self._trial(draft, proposal)
            except Blocked as reason:
                self._attempts.append(Attempt(proposal.plan.steps, str(reason)))
                break
            if against := objection(self._before, trial, proposal.wish.mends):
                self._attempts.append(Attempt(proposal.plan.steps, against))
                trees.remove(draft.folder)
            else:
                best = _Tried(proposal, draft)
            wish = extended(proposal.wish, trial)
            proposal = self._propose(wish, True, trial.facts) if wish != proposal.wish else None
        return best

    def _trial(self, draft: Draft, proposal: Proposal) -> Report:
        self._tell(Update("trying", _("Trying it on the copy")))
        options = options_for_clone(self._options, self._before.facts, draft)
        variables = draft.variables(self._variables_with(proposal))
        try:
            report = self._check(options, variables)
            # A first import compiles thousands of files, and a virus scanner reads each new library.
            if any(test.status == "timed-out" for test in report.tests):
                report = self._check(replace(options, timeout=options.timeout or _PATIENT_SECONDS), variables)
        except InputError as error:
            raise Blocked(_("The copy could not be checked: {why}", why=error)) from None
        return as_of_target(report, draft)

    def _apply(self, store: Store, tried: _Tried) -> Repair:
        proposal, self._plan = tried.proposal, tried.proposal.plan
        self._tell(Update("applying", _("Putting it in place")))
        self._refuse_if_in_use()
        if tried.draft.is_outdated:
            raise Refusal(_("Something else changed {path} during the trial.", path=self._target.root))
        try:
            with applying(store, tried.draft.parts, proposal.plan):
                self._tell(Update("confirming", _("Checking again")))
                after = self._check(self._options, self._variables_with(proposal))
                if against := objection(self._before, after, proposal.wish.mends):
                    raise _Worse(against)
        except _Worse as against:
            message = _("It passed on the copy but not in place, so it was taken back. {why}", why=against)
            return self._result("rolled-back", message, after=after)
        tested = is_tested_on_gpu(self._before, after)
        if after.verdict == "broken":
            message = _("The repair was made, but a fault remains that needs you.")
        elif tested:
            message = _("Repaired, and tested on the GPU.")
        elif names := untested_packages(self._before, after):
            message = _("Repaired. Not tested on the GPU: {names}.", names=", ".join(names))
        else:
            message = _("Repaired. It could not be tested on the GPU.")
        self._notes += proposal.notes
        launcher = proposal.reach.launcher.path if proposal.reach.launcher else None
        outcome: Outcome = "needs-you" if after.verdict == "broken" else "fixed"
        return self._result(
            outcome,
            message,
            after=after,
            applied=True,
            tested=tested,
            launcher=launcher,
            changes=self._changes(proposal),
        )

    def _changes(self, proposal: Proposal) -> tuple[Change, ...]:
        settings = proposal.reach.launcher.settings if proposal.reach.launcher else ()
        system = replace(self._before.facts.system, variables=dict(self._variables))
        return changes_of(Fix("", actions=settings), system)

    def _variables_with(self, proposal: Proposal) -> dict[str, str]:
        return with_changes(self._variables, self._changes(proposal))

    def _refuse_if_in_use(self) -> None:
        app = self._before.facts.app
        programs = frozenset(os.path.realpath(each.path) for each in app.binaries) if app else None
        refuse_if_in_use(self._target.root, programs)

    def _check(self, options: Options, variables: Mapping[str, str]) -> Report:
        self._running = Check(options, variables=variables)
        if self._stop.is_set():
            raise Cancelled
        return without_logs(self._running.run())

    def _result(self, outcome: Outcome, message: str, **fields: Any) -> Repair:
        return Repair(
            outcome=outcome,
            message=message,
            steps=self._plan.steps if self._plan else (),
            plan=self._plan,
            attempts=tuple(self._attempts),
            notes=tuple(self._notes),
            before=self._before,
            **fields,
        )
