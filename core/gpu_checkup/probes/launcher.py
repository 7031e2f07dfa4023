"""The one place where children are started, and where all of them are ended."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gpu_checkup.errors import Cancelled, CannotStart
from gpu_checkup.probes.child import Child, Outcome
from gpu_checkup.probes.environment import bundle_folder, is_bundled
from gpu_checkup.probes.limits import SoftLimits
from gpu_checkup.words import _

if TYPE_CHECKING:
    import tempfile

WORKER_FLAG = "--internal-worker"

_RUNNER = os.path.join(os.path.dirname(__file__), "portable", "runner.py")
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; from gpu_checkup.probes.native.worker import main; "
    "main(sys.argv[1])"
)


class _FrozenWorker(Child):
    """Our own C runtime says nothing about the user's computer."""

    def follow(self, *arguments: Any, **options: Any) -> Outcome:
        outcome = super().follow(*arguments, **options)
        outcome.loaded = [path for path in outcome.loaded if not is_bundled(path)]
        return outcome


class Launcher:
    """Starts children for one check. `close`, from any thread, ends them and cancels the check."""

    def __init__(self, folder: str | None = None, limits: SoftLimits | None = None) -> None:
        self._folder, self._limits = folder, limits
        self._children: list[Child] = []
        self._ahead: list[tuple[str, Mapping[str, str], Child]] = []
        self._branches: list[Launcher] = []
        self._lock = threading.Lock()
        self._closed = False
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def is_closed(self) -> bool:
        return self._closed

    def branch(self, folder: str | None, limits: SoftLimits) -> "Launcher":
        """For children in another folder or under other limits. It closes alone, or with this one."""
        with self._lock:
            if self._closed:
                raise Cancelled
            self._branches.append(Launcher(folder or self._folder, limits))
            return self._branches[-1]

    def start_ahead(self, variables: Mapping[str, str]) -> None:
        """Starts the workers that every check begins with, so that the driver wakes while the engine is
        still being imported. They take no GPU memory until they get a job.
        """
        self._ahead = [(task, variables, self.worker(task, variables)) for task in ("cuda", "nvml", "tests")]

    def worker(self, task: str, variables: Mapping[str, str]) -> Child:
        """One of our own workers; `native.worker` knows the tasks."""
        with self._lock:
            for each in self._ahead:
                if each[:2] == (task, variables):
                    self._ahead.remove(each)
                    return each[2]
        if bundle_folder() is None:
            # Isolated, so that the user's PYTHONPATH and current folder cannot break it.
            return self._start(
                [sys.executable, "-I", "-S", "-c", _BOOTSTRAP, task, *_import_path()], variables
            )
        # These tell the frozen program where it is already unpacked.
        unpacked = {name: value for name, value in os.environ.items() if name.startswith("_PYI_")}
        return self._start([sys.executable, WORKER_FLAG, task], {**variables, **unpacked}, _FrozenWorker)

    def script(
        self, python: str, task: str, variables: Mapping[str, str], through: Sequence[str] = ()
    ) -> Child:
        """The user's interpreter, which must write no bytecode into their environment."""
        return self._start([*through, python, "-B", _RUNNER, task], variables)

    def scratch_folder(self) -> str:
        """For the caches of frameworks that compile kernels. It goes when the check ends."""
        import tempfile

        with self._lock:
            if self._scratch is None:
                self._scratch = tempfile.TemporaryDirectory(prefix="gpu-checkup-", ignore_cleanup_errors=True)
            return self._scratch.name

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for branch in self._branches:
            branch.close()
        for child in self._children:
            child.cancel()
        for child in self._children:
            child.wait_unless_finished()
        if self._scratch is not None:
            self._scratch.cleanup()

    def _start(
        self, command: Sequence[str], variables: Mapping[str, str], kind: type[Child] = Child
    ) -> Child:
        with self._lock:
            if self._closed:
                raise Cancelled
            try:
                child = kind(command, variables, self._folder, self._limits)
            except OSError as error:
                raise _refusal(command[0], error) from error
            self._children.append(child)
            return child


def _refusal(program: str, error: OSError) -> CannotStart:
    refusal = CannotStart(error.errno, error.strerror or str(error), program)
    refusal.message = _("Cannot run {program}: {reason}.", program=program, reason=refusal.strerror)
    return refusal


def _import_path() -> list[str]:
    """Ours, less the current folder that `python -m` puts first."""
    our_root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    path = [os.path.abspath(entry) for entry in sys.path]
    return path if getattr(sys.flags, "safe_path", False) or path[0] == our_root else path[1:]
