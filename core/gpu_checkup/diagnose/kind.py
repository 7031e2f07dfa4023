"""How a cause is declared, and what its rules answer."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from msgspec.structs import replace

from gpu_checkup.model.actions import Action
from gpu_checkup.model.finding import Finding, Fix, Place
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.pasted import Symptom
from gpu_checkup.model.report import LinkId
from gpu_checkup.model.results import TestResult
from gpu_checkup.words import _, later

if TYPE_CHECKING:
    from gpu_checkup.diagnose.case import Case

BY_CHECKING = later("On that computer, `gpu-checkup check` decides it.")
BY_RUNNING = later("On that computer, `gpu-checkup run -- YOUR COMMAND` shows which files really load.")


@dataclass
class Suspicion:
    """A cause that known messages point to."""

    cause: str  # a finding id, and perhaps a variant after a slash
    weight: float = 0.0
    symptoms: list[Symptom] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    consumer: Consumer | None = None  # the framework that the messages speak of

    @property
    def id(self) -> str:
        return self.cause.partition("/")[0]

    @property
    def variant(self) -> str:
        return self.cause.partition("/")[2]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for symptom in self.symptoms for name in symptom.names))


@dataclass(frozen=True)
class Kind:
    """All that is known of one finding id, apart from its rules."""

    id: str
    link: LinkId | None  # None: that of the test that failed
    from_text: Callable[["Case", Suspicion], Finding] | None = None  # its finding, given only a message
    # A passing check rules out a fault of the machine; one of software, only if that software was tested; and
    # never one of use, which comes and goes or lies in a program that was not read.
    lies_in: Literal["machine", "software", "use"] = "machine"
    to_confirm: str = BY_CHECKING
    summary: str | None = None  # the report's, when this finding comes first
    headlines: bool = False  # as a warning, its title opens the summary: that CUDA works is beside the point
    linux_only: bool = False
    of_one_gpu: bool = False  # programs that use another GPU do not mind it
    replaces_build: bool = False  # its fix brings other files, so what the present ones lack is moot
    hides_others: bool = False  # other files are meant to be in use, so whatever else these show is moot
    leaves_incomplete: bool = False  # the verdict cannot be `ready`

    def finding(
        self, title: str, explanation: str, /, *fixes: Fix, about: Iterable[str] = (), **values: object
    ) -> Finding:
        """The title and the explanation are translated here, and then filled with the values."""
        title, explanation = _(title, **values), _(explanation, **values)
        return Finding(self.id, "error", "likely", title, explanation, fixes=fixes, subjects=tuple(about))


def fix(summary: str, /, *actions: Action, note: str = "", place: Place = "terminal", **values: Any) -> Fix:
    """The summary and the note are translated here, and then filled with the values."""
    return Fix(_(summary, **values), note=_(note, **values) if note else None, actions=actions, place=place)


@dataclass(frozen=True)
class Cause:
    finding: Finding
    explains: Sequence[TestResult] = ()  # later rules no longer see these failures
    consumer: str | None = None  # the framework or program that it is about

    @property
    def retestable(self) -> list[TestResult]:
        """The user's command is never run twice: it may take hours, or have effects. Nor are copies
        between GPUs, which no variable changes.
        """
        return [test for test in self.explains if test.group not in ("command", "peer")]

    def amended(self, **fields: object) -> "Cause":
        """With those fields of its finding changed."""
        return Cause(replace(self.finding, **fields), self.explains, self.consumer)

    def quoting(self, *lines: str) -> "Cause":
        return self.amended(evidence=(*self.finding.evidence, *lines))


class Rule(NamedTuple):
    find: Callable[["Case"], Iterator[Cause]]
    kinds: tuple[Kind, ...]


def reports(*kinds: Kind) -> Callable[[Callable[["Case"], Iterator[Cause]]], Rule]:
    return lambda find: Rule(find, kinds)
