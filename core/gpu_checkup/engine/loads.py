"""Recording which libraries each of a command's processes loads."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping

import psutil

from gpu_checkup.collect.files import names_in
from gpu_checkup.collect.loading.trace import TRACE_VARIABLES, Load, Process, parse_trace, trace_variables
from gpu_checkup.collect.machine.system import has_glibc
from gpu_checkup.compat.libraries import component_of
from gpu_checkup.probes.portable import mapped
from gpu_checkup.probes.watch.process import Watch

# A long job may start a helper every second, and each would leave a file.
_TIDY_SECONDS = 2
_SPARED_TRACES = 50  # a process that forked and left may still be written for
_MOST_KINDS = 200
_SLOWEST_POLL_SECONDS = 1


class LoadRecorder:
    """By the loader's own trace, which misses nothing, not even a program that lives for a millisecond; or
    else by polling.
    """

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._folder = None
        if sys.platform == "linux" and has_glibc() and not any(name in variables for name in TRACE_VARIABLES):
            with contextlib.suppress(OSError):
                self._folder = tempfile.mkdtemp(prefix="gpu-checkup-")
        self.variables: dict[str, str] = trace_variables(self._folder) if self._folder else {}
        self._kinds: dict[object, Process] = {}
        self._mapped: dict[int, dict[str, None]] = {}
        self._started = self._next_look = time.monotonic()

    def look(self, command: Watch) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        if self._folder:
            self._tidy(self._folder)
            self._next_look = now + _TIDY_SECONDS
        else:
            self._poll([process.pid for process in command.family()])
            self._next_look = now + min(_SLOWEST_POLL_SECONDS, (now - self._started) / 100)

    def finish(self) -> list[Process]:
        """One process of each kind."""
        self._poll([])
        if self._folder:
            for name in names_in(self._folder):
                self._read_trace(os.path.join(self._folder, name))
            self._remove(self._folder)
        return list(self._kinds.values())

    def _keep(self, process: Process) -> None:
        if len(self._kinds) < _MOST_KINDS or any(component_of(load.name) for load in process.loads):
            self._kinds.setdefault(frozenset(load.path or load.name for load in process.loads), process)

    def _poll(self, pids: list[int]) -> None:
        for pid in pids:
            self._mapped.setdefault(pid, {}).update(dict.fromkeys(mapped.mapped_libraries(pid)))
        for pid in self._mapped.keys() - pids:
            if files := list(self._mapped.pop(pid)):
                self._keep(Process(files[0], [Load(path, None, True, path) for path in files[1:]]))

    def _tidy(self, folder: str) -> None:
        pids = {name: name.rpartition(".")[2] for name in names_in(folder)}
        ended = [name for name, pid in pids.items() if pid.isdecimal() and not psutil.pid_exists(int(pid))]
        for name in sorted(ended, key=lambda name: int(pids[name]))[_SPARED_TRACES:]:
            self._read_trace(os.path.join(folder, name))
            with contextlib.suppress(OSError):
                os.remove(os.path.join(folder, name))

    def _read_trace(self, path: str) -> None:
        with contextlib.suppress(OSError), open(path, encoding="utf-8", errors="replace") as trace:
            for process in parse_trace(trace):
                self._keep(process)

    def _remove(self, folder: str) -> None:
        """With the folder gone, the loader would print its trace into the output of what was left running."""
        environments = (each.info["environ"] or {} for each in psutil.process_iter(["environ"]))
        in_use = any(self.variables.items() <= each.items() for each in environments)
        if in_use:
            for name in names_in(folder):
                with contextlib.suppress(OSError):
                    os.remove(os.path.join(folder, name))
        else:
            shutil.rmtree(folder, ignore_errors=True)
