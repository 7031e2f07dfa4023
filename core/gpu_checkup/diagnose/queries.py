"""Questions that rules ask of the facts."""

import re
from collections.abc import Iterable
from typing import Literal

from gpu_checkup.compat.gpu_names import capabilities_in
from gpu_checkup.compat.libraries import file_name, folder_name
from gpu_checkup.compat.packages import frameworks, records
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.gpu import Capability, Gpu
from gpu_checkup.model.library import Consumer, Library
from gpu_checkup.model.results import Run, TestResult
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _

# How far a consumer's own tests got: what they did outranks what its files suggest.
Outcome = Literal["passed", "failed", "imported", "untested"]

_COMPLAINT = re.compile(
    r"error|fail|cannot|unable|could not|not found|undefined|unavailable|_STATUS_", re.IGNORECASE
)


class Queries:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.system = facts.system
        self.packages = facts.python.packages if facts.python else {}
        self.torch = facts.python.torch if facts.python else None
        self.gpus = facts.visible_gpus or facts.gpus  # those that a program would use, once CUDA starts
        self.nvidia_adapters = facts.nvidia_adapters
        self.driver_version = known(facts.driver.version)
        self.driver_cuda = known(facts.driver.cuda_version)
        self.cuda_status = known(facts.driver.cuda.status)
        self.is_text_only = facts.is_text_only
        self.is_for_other_os = facts.app is not None and facts.app.for_other_os
        self.frameworks = [each for each in facts.consumers if each.name in frameworks()]
        self.tests = (*facts.tests, *_command_as_test(facts))
        self._tests_by_group: dict[str, list[TestResult]] = {}
        for test in self.tests:
            self._tests_by_group.setdefault(test.group, []).append(test)
        self._libraries = {
            self._key(path): library
            for library in facts.libraries
            for path in (library.path, *library.found_at)
        }
        self.cuda_library = self.library(facts.driver.cuda.library)

    def version_of(self, distribution: str) -> str:
        """Empty where it is absent, or a text only names it."""
        return self.packages[distribution].version if distribution in self.packages else ""

    def as_installed(self, distribution: str, extra: str = "") -> str:
        """A requirement for the release that is there, where that is known."""
        version = self.version_of(distribution)
        return f"{distribution}{extra}=={version}" if version else distribution + extra

    def consumer(self, name: str) -> Consumer | None:
        return next((each for each in self.facts.consumers if each.name == name), None)

    def message_of(self, test: TestResult) -> str:
        """Its detail; and its process's complaints, where a framework only logs why it gave up."""
        if test.error != "CPU_FALLBACK" and "CalledProcessError" not in test.detail:
            return test.detail
        logs = (run.log for run in self.facts.runs if run.group == test.group)
        return "\n".join(
            [test.detail, *(line for log in logs for line in log.splitlines() if _COMPLAINT.search(line))]
        )

    @property
    def has_gpu_framework(self) -> bool:
        """Beside one, a package that stays on the CPU has probably just come along."""
        users = (each for each in self.facts.consumers if each in self.frameworks or each.kind == "command")
        return any(each.cuda_major for each in users)

    def is_bystander(self, name: str) -> bool:
        """A framework that other packages bring, beside one that is there to use the GPU."""
        record = frameworks().get(name)
        if not record or not record.often_a_bystander or set(record.wanted_with) & set(self.packages):
            return False
        return bool(self.facts.python) and any(
            each.cuda_major for each in self.frameworks if each.name != name
        )

    @property
    def capabilities(self) -> list[Capability]:
        return capabilities_in(self.facts)

    def library(self, path: str | None) -> Library | None:
        return self._libraries.get(self._key(path)) if path else None

    def libraries(self, paths: Iterable[str | None]) -> list[Library]:
        return list(dict.fromkeys(filter(None, map(self.library, paths))))

    def _key(self, path: str) -> str:
        return path.lower().replace("/", "\\") if self.system.os == "windows" else path

    def tests_of(self, run: Run) -> list[TestResult]:
        return [test for test in self._tests_by_group.get(run.group, ()) if run.gpu in (None, test.gpu)]

    def is_own(self, library: Library) -> bool:
        """Whether it was installed for the environment or program being checked."""
        python, app = self.facts.python, self.facts.app
        homes = [*python.site_folders, *python.real_folders] if python else []
        if python and python.kind == "conda":
            homes.append(python.prefix)
        if app and folder_name(library.path) in (
            app.folder,
            *(folder_name(each.path) for each in app.binaries),
        ):
            return True
        if app and not library.entries:  # it may lie in a home folder, above things that are not its own
            homes.append(app.folder)
        inside = tuple(self._key(home + "/") for home in homes)
        paths = (library.path, *library.found_at)
        return any(self._key(path).startswith(inside) for path in paths) and "stubs" not in library.path

    def outcome(self, consumer: Consumer, gpu: Gpu | None = None) -> Outcome:
        tests = [test for test in self._tests_by_group.get(consumer.name, ()) if test.status != "skipped"]
        tests = [test for test in tests if gpu is None or test.gpu in (None, gpu.cuda_index)]
        # Its companions are tested in its process, but have causes of their own.
        tests = [
            test
            for test in tests
            if test.gpu is not None or test.id.endswith(".import") or test.group == "command"
        ]
        if any(test.went_wrong for test in tests):
            return "failed"
        record = records().get(consumer.name)
        idle = [f"{record.name}.{each}" for each in record.idle_tests] if record else []
        if any(test.gpu is not None and test.id not in idle for test in tests):
            return "passed"
        return "imported" if tests else "untested"

    def has_passed(self, consumer: Consumer, operation: str) -> bool:
        """A test vouches only for what it ran."""
        tests = self._tests_by_group.get(consumer.name, ())
        return any(test.status == "passed" and operation in test.id.split(".") for test in tests)

    def is_add_on(self, consumer: Consumer | None) -> bool:
        """A package with GPU code that is no framework."""
        return consumer is not None and consumer.kind == "package" and consumer.name not in frameworks()

    def title_of(self, consumer: Consumer | None) -> str:
        """Its name as a sentence's subject."""
        if consumer and consumer.name in records():
            return records()[consumer.name].title
        if consumer and consumer.version:
            return consumer.name
        if self.facts.program:
            return self.facts.program.title
        return file_name(self.facts.app.path) if self.facts.app else _("Your program")


def _command_as_test(facts: Facts) -> list[TestResult]:
    """So that rules can explain a failed command as they do a failed test."""
    command = facts.command
    if command is None:
        return []
    if command.succeeded:
        # Many programs report that CUDA failed, and carry on with the CPU. Only a known message counts then.
        lines = [symptom.line for symptom in facts.pasted.symptoms] if facts.pasted else []
        return [TestResult("command.output", None, "failed", detail="\n".join(lines))] if lines else []
    complaints = [line.strip() for line in command.output.splitlines() if _COMPLAINT.search(line)]
    ending = _("It ended with exit code {code}.", code=command.exit_code)
    detail = "\n".join(list(dict.fromkeys(complaints))[-8:]) or ending
    return [TestResult("command.exit", None, "failed", detail=detail)]
