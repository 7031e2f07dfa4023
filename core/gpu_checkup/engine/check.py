"""Checking this computer."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gpu_checkup.collect.python.packages import with_pins
from gpu_checkup.engine.activation import with_activation
from gpu_checkup.engine.examination import examine
from gpu_checkup.engine.options import Options
from gpu_checkup.engine.plan import in_order
from gpu_checkup.engine.progress import Progress, keeping_verdicts
from gpu_checkup.errors import Cancelled
from gpu_checkup.model.actions import Install
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.report import Report
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.probes.launcher import Launcher

if TYPE_CHECKING:
    from gpu_checkup.engine.command import Observation
    from gpu_checkup.engine.experiments.experimenter import Experimenter
    from gpu_checkup.engine.packs import Packs
    from gpu_checkup.model.target import Command
    from gpu_checkup.model.use import GpuUse
    from gpu_checkup.probes.watch.process import Watch
    from gpu_checkup.probes.watch.relay import Sink


class Check:
    """One check. `run` blocks; `cancel`, from any thread, ends its children and makes `run` raise Cancelled.

    `listener` is called from worker threads. `variables` stand in for this process's environment.
    `launcher` is one whose workers were started ahead.
    """

    def __init__(
        self,
        options: Options | None = None,
        listener: Callable[[Progress], None] | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        launcher: Launcher | None = None,
    ) -> None:
        self._options = options or Options()
        self._listener = keeping_verdicts(listener) if listener else None
        self._variables = user_variables() if variables is None else variables
        self._launcher = launcher or Launcher()
        self._observation: Observation | None = None
        self._watch: Watch | None = None
        self._is_cancelled = self._is_interrupted = False

    def run(self) -> Report:
        with self._launcher:
            return self._conclude(self._examine())

    def speed(self) -> Report:
        """Measures each GPU for a few seconds, and says what holds it back."""
        with self._launcher:
            return self._conclude(self._examine({"driver", "speed"}))

    def explain(self, text: str) -> Report:
        """Confirms or rules out each cause that a text suggests, and runs its matrix products."""
        from gpu_checkup.engine.explain import for_this_computer

        pasted, self._options = for_this_computer(text, self._options)
        with self._launcher:
            return self._conclude(replace(self._examine(), pasted=pasted), text=text)

    def watch(
        self,
        command: Sequence[str],
        stdout: "Sink",
        stderr: "Sink",
        folder: str | None = None,
        detached: bool = False,
        on_use: "Callable[[GpuUse], None] | None" = None,
    ) -> Report:
        """Runs the user's command, passing its output on, then tests the files that it loaded.

        A detached command gets no input, and no terminal of ours. `on_use` gets its use of the GPUs so far,
        a few times a second and from another thread.
        """
        from gpu_checkup.collect.loading.replay import is_reproduced
        from gpu_checkup.collect.programs.launchers import needs_activation
        from gpu_checkup.engine.command import observe, with_its_files
        from gpu_checkup.engine.explain import for_this_computer
        from gpu_checkup.probes.watch.process import Launch, Watch

        self._aim(as_launched=False)  # the launcher sets its variables itself
        if detached and (program := self._options.program) and needs_activation(program):
            self._variables = with_activation(self._options, self._variables, self._launcher)
        self._packs.add_from([folder or os.curdir])
        self._watch = Watch()
        if self._is_cancelled:
            raise Cancelled
        launch = Launch(command, self._variables, folder, detached)
        seen = observe(self._watch, launch, stdout, stderr, on_use=on_use, on_output=self._packs.feed)
        self._observation = seen
        pasted, self._options = for_this_computer(seen.text, self._options)
        self._options = replace(
            self._options, python=self._options.python or seen.python, use_active_python=False, quick=True
        )
        with self._launcher:
            facts = examine(self._options, self._variables, self._launcher, self._listener, observation=seen)
            can_prove = all(is_reproduced(process, self._variables) for process in seen.processes[:1])
            facts = with_its_files(replace(facts, pasted=pasted if pasted.symptoms else None), seen)
            return self._conclude(facts, can_prove, seen.text)

    @property
    def watched(self) -> "Command | None":
        """The command that `watch` ran, even if the check after it could not be made."""
        return self._observation.command if self._observation else None

    def find_cause(self, report: Report) -> Report:
        """Runs the command that `watch` ran again, at most `most_runs` times, so ask the user first.

        `interrupt` ends the search, and a report follows. Nothing runs unless `can_find_cause(report)`.
        """
        from gpu_checkup.diagnose.report import diagnose
        from gpu_checkup.engine.experiments import can_find_cause
        from gpu_checkup.engine.experiments.search import Stop
        from gpu_checkup.probes.watch.process import Watch

        def new_watch() -> Watch:
            self._watch = Watch()
            if self._is_interrupted:
                raise Stop
            return self._watch

        if self._observation is None or not can_find_cause(report):
            return report
        self._is_interrupted = self._is_cancelled
        facts = self._experimenter().on_command(report.facts, new_watch)
        if self._is_cancelled:
            raise Cancelled
        return diagnose(facts)

    def rerun(self, report: Report, group: str) -> Report:
        """Runs one group of an earlier report's tests again, and diagnoses the whole anew."""
        with self._launcher:
            fresh = self._examine({group})
            redone = {(test.id, test.gpu) for test in fresh.tests}
            tests = [
                test for test in report.tests if test.group != group and (test.id, test.gpu) not in redone
            ]
            ran = {run.group for run in fresh.runs}
            runs = [run for run in report.facts.runs if run.group not in ran]
            libraries = {library.path: library for library in (*report.facts.libraries, *fresh.libraries)}
            only_measures = group == "speed"  # the rest of the report stands, a watched command included
            facts = replace(
                report.facts if only_measures else fresh,
                pasted=report.facts.pasted,
                speeds=fresh.speeds if only_measures else report.facts.speeds,
                tests=in_order([*tests, *fresh.tests]),
                runs=in_order([*runs, *fresh.runs]),
                libraries=tuple(libraries.values()),
            )
            return self._conclude(facts, can_prove=not only_measures)

    @cached_property
    def _packs(self) -> "Packs":
        from gpu_checkup.engine.packs import Packs

        return Packs(self._options.packs)

    def _aim(self, as_launched: bool = True) -> None:
        """Finds the program that the options name. Most checks name none, and load no records yet."""
        if self._options.app is not None or self._options.program or self._options.packs:
            from gpu_checkup.engine.programs import aimed, variables_of

            self._packs.add_from(())  # a faulty pack is refused before the work
            self._options = aimed(self._options, self._variables)
            if as_launched:
                self._variables = variables_of(self._options.program, self._variables)

    def _examine(self, groups: Collection[str] | None = None) -> Facts:
        self._aim()
        if self._options.program:
            from gpu_checkup.engine.programs import facts_without_starting, python_that_cannot_start

            if python_that_cannot_start(self._options.program):
                return facts_without_starting(self._options, self._variables, self._launcher)
        self._variables = with_activation(self._options, self._variables, self._launcher)
        return examine(self._options, self._variables, self._launcher, self._listener, groups)

    def _conclude(self, facts: Facts, can_prove: bool = True, text: str = "") -> Report:
        # Imported late, so that the children start before the rules are loaded.
        from gpu_checkup.diagnose.report import diagnose
        from gpu_checkup.engine.programs import with_program
        from gpu_checkup.engine.prove import prove

        facts = with_program(facts, self._options, self._variables, self._packs, text)

        def examine_again(variables: Mapping[str, str], groups: Collection[str]) -> Facts:
            if self._listener:
                self._listener(Progress("proving", facts))
            return examine(
                self._options, variables, self._launcher, groups=groups, observation=self._observation
            )

        if can_prove and any(test.went_wrong for test in facts.tests):
            facts = replace(facts, retests=prove(facts, self._variables, examine_again))
            facts = self._experimenter().on_own_tests(facts, self._launcher)
        report = diagnose(facts)
        if facts.python and _advises_an_install(report):
            python = with_pins(facts.python)
            return report if python == facts.python else diagnose(replace(facts, python=python))
        return report

    def _experimenter(self) -> "Experimenter":
        from gpu_checkup.engine.experiments.experimenter import Experimenter

        return Experimenter(self._options, self._variables, self._listener, self._observation)

    def interrupt(self) -> None:
        """As Ctrl-C: a watched command is asked to stop, and a report follows. A second call kills it."""
        self._is_interrupted = True
        if self._watch:
            self._watch.interrupt()

    def cancel(self) -> None:
        self._is_cancelled = True
        self.interrupt()
        self._launcher.close()


def _advises_an_install(report: Report) -> bool:
    fixes = (fix for finding in report.findings if finding.severity != "info" for fix in finding.fixes)
    return any(isinstance(action, Install) for fix in fixes for action in fix.actions)


def check(options: Options | None = None) -> Report:
    """Checks this computer, and the Python or program that the options name."""
    return Check(options).run()
