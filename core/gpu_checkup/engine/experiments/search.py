"""From a failure, and many changes that could be made, to the fewest that make it pass.

Nothing here knows what a change is, or what is run.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from gpu_checkup.model.experiment import Ending

Change = TypeVar("Change", bound=Hashable)

# Runs whose outcome is foretold by the answer: the more there are, the less likely that chance gave it.
_CONFIRMING_RUNS = 8
_RUNS_FOR_ONE, _RUNS_FOR_EACH_FURTHER = 12, 13  # the run that first failed is one of them
_MOST_CULPRITS, _MOST_PARTS = 3, 2


class Outcome(NamedTuple):
    failure: str | None  # tells one failure from another; None for a pass
    text: str = ""  # what it said, in which changes may be named


PASSED = Outcome(None)


class Stop(Exception):
    """Raised by a trial, when there is no time or no run left."""


class _Flaky(Exception):
    pass


@dataclass
class Result(Generic[Change]):
    ending: Ending
    culprits: list[Change] = field(default_factory=list)
    ruled_out: list[Change] = field(default_factory=list)  # with all of these, it fails as before
    needed: list[Change] = field(default_factory=list)  # each brings another failure, so it was not made
    passes: int = 0  # with just the culprits
    failures: int = 0  # with no change, the first one included


@dataclass
class Search(Generic[Change]):
    failure: Outcome
    trial: Callable[[Sequence[Change]], Outcome]
    is_named: Callable[[Change, str], bool] = lambda change, text: False
    parts_of: Callable[[Change], Sequence[Change]] = lambda change: ()  # smaller changes that add up to it

    def __post_init__(self) -> None:
        self._result: Result[Change] = Result("nothing", failures=1)
        self._outcomes: dict[frozenset[Change], Outcome] = {}
        self._runs, self._foretold = 1, 0
        self._has_passed = self._has_relapsed = False

    def run(
        self, stages: Sequence[Sequence[Change]], alternatives: Sequence[Change] = (), control: bool = True
    ) -> Result[Change]:
        """Each stage is tried together with those before it, so the likely go first and the drastic last.

        Alternatives exclude each other, and are tried alone. A control shows first that it fails in a trial.
        """
        result = self._result
        try:
            if control:
                self._expect_failure()
            if culprits := self._in_stages(stages) or self._among(alternatives):
                result.culprits = culprits
                result.culprits = self._in_parts(culprits)
                self._confirm(result.culprits)
                result.ending = "found"
        except _Flaky:
            return Result("flaky")
        except Stop:
            result.ending = "stopped"
        return result

    def _try(self, changes: Sequence[Change], again: bool = False) -> Outcome:
        key = frozenset(changes)
        if again or key not in self._outcomes:
            outcome = self._outcomes[key] = self.trial(changes)
            self._runs += 1
            self._has_relapsed |= self._has_passed and outcome.failure == self.failure.failure
            self._has_passed |= outcome.failure is None
        return self._outcomes[key]

    def _passes(self, changes: Sequence[Change]) -> bool:
        return self._try(changes).failure is None

    def _expect_failure(self) -> None:
        if self._try((), again=True).failure != self.failure.failure:
            raise _Flaky
        self._result.failures += 1
        self._foretold += 1

    def _in_stages(self, stages: Sequence[Sequence[Change]]) -> list[Change]:
        stages = [list(stage) for stage in stages]
        while True:
            made: list[Change] = []
            other = None  # the latest failure that is not ours, the changes behind it, and how many are not
            for stage in filter(None, stages):
                made, earlier = [*made, *stage], len(made)
                outcome = self._try(made)
                if outcome.failure is None:
                    self._foretold += 1
                    if culprits := self._narrow([], made, earlier, _MOST_CULPRITS):
                        return culprits
                    raise _Flaky
                if outcome.failure == self.failure.failure:
                    self._result.ruled_out = made
                elif other is None or outcome.failure != other[0].failure:
                    other = outcome, made, earlier
                    if self._newly_named(outcome, made):
                        break
            if other is None:
                return []
            # It took away something that is needed, or it is a cure that lets a later fault show.
            spoiler = self._behind(*other)
            parts = self.parts_of(spoiler)
            self._result.needed += [] if parts else [spoiler]
            stages = [
                [new for old in stage for new in (parts if old == spoiler else [old])] for stage in stages
            ]

    def _newly_named(self, other: Outcome, made: list[Change]) -> list[Change]:
        named = (each for each in made if self.is_named(each, other.text))
        return [each for each in named if not self.is_named(each, self.failure.text)]

    def _behind(self, other: Outcome, made: list[Change], innocent: int) -> Change:
        if named := self._newly_named(other, made):
            return named[0]
        return made[_first(len(made), lambda n: self._try(made[:n]).failure == other.failure, innocent) - 1]

    def _narrow(self, fixed: list[Change], changes: list[Change], too_few: int, most: int) -> list[Change]:
        """`fixed` with all of `changes` passes. The shortest start that passes ends in a culprit."""
        found: list[Change] = []
        while len(found) < most and changes:
            enough = self._shortest_start([*fixed, *found], changes, too_few)
            found.insert(0, changes[enough - 1])
            if self._passes([*fixed, *found]):
                return found
            changes, too_few = changes[: enough - 1], 0
        return []

    def _shortest_start(self, made: list[Change], changes: list[Change], too_few: int) -> int:
        return _first(len(changes), lambda n: self._passes([*made, *changes[:n]]), too_few)

    def _among(self, alternatives: Sequence[Change]) -> list[Change]:
        for change in alternatives:
            if self._passes([change]):
                return [change]
        return []

    def _in_parts(self, culprits: list[Change]) -> list[Change]:
        for culprit in culprits:
            if parts := list(self.parts_of(culprit)):
                others = [each for each in culprits if each != culprit]
                self._outcomes.setdefault(frozenset([*others, *parts]), PASSED)
                found = self._narrow(others, parts, 0, _MOST_PARTS)
                culprits = culprits if found in ([], parts) else [*others, *found]
        return culprits

    def _confirm(self, culprits: list[Change]) -> None:
        """Both ways. Chance and a fault that cured itself, such as a cache that filled, both show here."""
        self._result.passes = 1
        self._expect_each_needed(culprits)
        most_runs = _RUNS_FOR_ONE + _RUNS_FOR_EACH_FURTHER * (len(culprits) - 1)
        # With no run to spare, it is enough that it failed again as it is, and also after a pass.
        if self._runs < most_runs or self._result.failures < 2 or not self._has_relapsed:
            self._expect_failure()
        # Twice the same in a row, so that a failure on every other run cannot keep in step.
        for should_pass in (True, True, False, True, False):
            if self._runs >= most_runs or self._foretold >= _CONFIRMING_RUNS * len(culprits):
                return
            try:
                self._expect_pass(culprits) if should_pass else self._expect_failure()
            except Stop:
                return

    def _expect_each_needed(self, culprits: list[Change]) -> None:
        """One run that fails by accident puts a bystander beside the culprit, and the two do pass."""
        for culprit in culprits:
            if others := [each for each in culprits if each != culprit]:
                if self._try(others, again=True).failure is None:
                    raise _Flaky
                self._foretold += 1

    def _expect_pass(self, changes: Sequence[Change]) -> None:
        if self._try(changes, again=True).failure is not None:
            raise _Flaky
        self._result.passes += 1
        self._foretold += 1


def _first(count: int, holds: Callable[[int], bool], above: int = 0) -> int:
    """The least number above `above` for which it holds, given that it holds for `count`."""
    low, high = above, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
