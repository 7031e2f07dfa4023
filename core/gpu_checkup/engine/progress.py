"""What is known while a check runs."""

import threading
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.report import Software
from gpu_checkup.model.results import TestResult

# "experimenting" repeats a test of ours, and "repeating" the user's command.
Stage = Literal["reading", "testing", "proving", "experimenting", "repeating"]


class Progress(Struct, frozen=True):
    stage: Stage
    facts: Facts  # so far
    pending: tuple[str, ...] = ()  # a group's name for each child that has not finished
    total: int = 0  # children planned
    note: str = ""  # what an experiment is trying
    software: tuple[Software, ...] = ()  # a verdict for each framework whose own tests are over


def keeping_verdicts(listener: Callable[[Progress], None]) -> Callable[[Progress], None]:
    """The stages after the tests know nothing of them, and they must not vanish meanwhile."""
    given: tuple[Software, ...] = ()

    def listen(progress: Progress) -> None:
        nonlocal given
        given = progress.software or given
        listener(replace(progress, software=given))

    return listen


class Tracker:
    """Gathers facts from several threads, and passes each new state on, in order."""

    def __init__(self, facts: Facts, listener: Callable[[Progress], None] | None) -> None:
        self._progress = Progress("reading", facts)
        self._listener = listener
        self._lock = threading.RLock()

    @property
    def facts(self) -> Facts:
        return self._progress.facts

    def learn(self, **facts: Any) -> None:
        with self._lock:
            self._update(facts=replace(self.facts, **facts))

    def add_test(self, *tests: TestResult) -> None:
        with self._lock:
            self.learn(tests=(*self.facts.tests, *tests))

    @property
    def is_followed(self) -> bool:
        return self._listener is not None

    def add_verdict(self, verdict: Software) -> None:
        with self._lock:
            others = (each for each in self._progress.software if each.name != verdict.name)
            self._update(software=(*others, verdict))

    def expect(self, groups: list[str]) -> None:
        with self._lock:
            now = self._progress
            self._update(stage="testing", pending=(*now.pending, *groups), total=now.total + len(groups))

    def finished(self, group: str) -> None:
        with self._lock:
            pending = list(self._progress.pending)
            pending.remove(group)
            self._update(pending=tuple(pending))

    def _update(self, **fields: Any) -> None:
        with self._lock:
            self._progress = replace(self._progress, **fields)
            if self._listener:
                self._listener(self._progress)
