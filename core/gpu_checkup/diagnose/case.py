"""A diagnosis under way: the causes so far, and the failures that none of them explains."""

import dataclasses
from collections.abc import Mapping, Sequence

from gpu_checkup.compat.libraries import cuda_major_of
from gpu_checkup.diagnose.kind import Cause, Kind
from gpu_checkup.diagnose.queries import Queries
from gpu_checkup.explain.symptoms import symptoms_in
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.pasted import Symptom
from gpu_checkup.model.results import LIBRARY_GROUPS, Run, TestResult


class Case(Queries):
    def __init__(self, facts: Facts, kinds: Mapping[str, Kind]) -> None:
        super().__init__(facts)
        self.kinds = kinds
        self.causes: list[Cause] = []
        self.failures = [test for test in self.tests if test.went_wrong]

    def accept(self, cause: Cause) -> None:
        # Several frameworks, or several files of one program, can lead a rule to say the same thing.
        new = cause.finding
        for index, earlier in enumerate(self.causes):
            old = earlier.finding
            is_same = (old.id, old.subjects, old.fixes) == (new.id, new.subjects, new.fixes)
            if is_same or self._covers(earlier, cause):
                self.causes[index] = dataclasses.replace(
                    earlier, explains=(*earlier.explains, *cause.explains)
                )
                break
        else:
            self.causes.append(cause)
        self.failures = [test for test in self.failures if test not in cause.explains]

    def _covers(self, earlier: Cause, later: Cause) -> bool:
        """Whether mending the earlier replaces the files that the later is about."""
        kind, package = self.kinds[earlier.finding.id], self.consumer(later.consumer or "")
        if earlier.finding.severity != "error" or not package or self.kinds[later.finding.id].hides_others:
            return False
        if earlier.consumer == package.name:
            return kind.hides_others
        torch = self.consumer("torch") if earlier.consumer == "torch" else None
        is_replaced = torch is not None and (kind.hides_others or kind.replaces_build or torch.cpu_only)
        return is_replaced and (package.extends_torch or package.brought_by is not None)

    def found(self, *kinds: Kind, consumer: str | None = None) -> bool:
        return any(
            self.kinds[cause.finding.id] in kinds and consumer in (None, cause.consumer)
            for cause in self.causes
        )

    def has_clue(self, clue: str) -> bool:
        return self.facts.pasted is not None and clue in self.facts.pasted.clues

    def symptoms_of(self, test: TestResult, *signatures: str) -> dict[str, Symptom]:
        return symptoms_in(f"{test.error or ''} {self.message_of(test)}".strip(), *signatures)

    def failing(self, *signatures: str) -> list[TestResult]:
        """The unexplained failures that show one of these known messages."""
        return [test for test in self.failures if self.symptoms_of(test, *signatures)]

    @property
    def cuda_failures(self) -> list[TestResult]:
        """Those that a CUDA library could have caused, unlike an ordinary Python error."""
        telling = self.failing("about-cuda")
        return [test for test in self.failures if test.error or test.status != "failed" or test in telling]

    @property
    def start_failures(self) -> list[TestResult]:
        """Non-empty while CUDA fails to start and nothing has explained why."""
        if not any(test.id == "driver.init" for test in self.failures):
            return []
        return [test for test in self.failures if test.group in ("driver", "command")]

    def failures_in(self, group: str) -> list[TestResult]:
        return [test for test in self.failures if test.group == group]

    def failures_of(self, run: Run) -> list[TestResult]:
        return [test for test in self.failures_in(run.group) if run.gpu in (None, test.gpu)]

    def failures_for(self, consumer: Consumer) -> list[TestResult]:
        """Those of its own tests, and of native tests on its files."""
        if not self.failures:
            return []
        own = set(self.libraries(resolution.path for resolution in consumer.resolutions))
        runs = [
            run
            for run in self.facts.runs
            if run.group == consumer.name
            or (
                run.group in LIBRARY_GROUPS
                and any(
                    each in own and each.component != "cuda"
                    for each in self.libraries(run.loaded + run.given)
                )
            )
        ]
        return list(dict.fromkeys(test for run in runs for test in self.failures_of(run)))

    def load_failures(self, consumer: Consumer) -> list[TestResult]:
        """Those that a library which does not load would explain."""
        failures = self.failures_for(consumer)
        return [test for test in failures if test.group == consumer.name or test.error == "LOAD_FAILED"]

    def sufferer(self, test: TestResult) -> Consumer | None:
        return next((each for each in self.facts.consumers if test in self.failures_for(each)), None)

    def cuda_major(self, consumer: Consumer, failures: Sequence[TestResult]) -> int | None:
        """Its CUDA generation. Where nothing names one, the files that failed decide."""
        runs = [run for run in self.facts.runs if set(self.failures_of(run)) & set(failures)]
        majors = (cuda_major_of(path) for run in runs for path in run.given)
        return consumer.cuda_major or max(filter(None, majors), default=None)
