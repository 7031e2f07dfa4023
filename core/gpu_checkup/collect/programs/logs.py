"""The end of a program's latest log."""

import os
import shutil
import subprocess
from collections.abc import Mapping

from gpu_checkup.collect.files import changed_at
from gpu_checkup.compat.applications import applications
from gpu_checkup.model.program import Program
from gpu_checkup.model.target import PythonEnvironment

_MOST_BYTES = 4 * 2**20
_JOURNAL_LINES, _JOURNAL_SECONDS = 3000, 5


def latest_log(
    program: Program, python: PythonEnvironment | None, variables: Mapping[str, str]
) -> tuple[str, bytes] | None:
    """Its name and its end. A log from before the program's last change tells of faults that may be gone."""
    parts = [*(python.site_folders[:1] if python else ()), *program.scripts, *filter(None, [program.binary])]
    since = max(map(changed_at, parts), default=0)
    if program.log is None:
        return _journal(program, since, variables)
    if changed_at(program.log) < since:
        return None
    try:
        with open(program.log, "rb") as file:
            start = max(0, file.seek(0, os.SEEK_END) - _MOST_BYTES)
            file.seek(start - start % 4)  # or UTF-16 would be cut inside a letter
            return program.log, file.read(_MOST_BYTES + 4)
    except OSError:
        return None


def _journal(program: Program, since: float, variables: Mapping[str, str]) -> tuple[str, bytes] | None:
    record = applications().get(program.name or "")
    layouts = record.program.layouts if record else ()
    unit = next((each.journal for each in layouts if each.edition == program.edition), None)
    reader = shutil.which("journalctl", path="/usr/bin:/bin")
    if not unit or not reader or not program.folder.startswith("/usr/"):  # only that one is the service
        return None
    words = [reader, f"--unit={unit}", "--boot", f"--since=@{int(since)}", f"--lines={_JOURNAL_LINES}"]
    try:
        output = subprocess.run(
            [*words, "--output=cat", "--quiet", "--no-pager"],
            env=dict(variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_JOURNAL_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    return (f"journalctl -u {unit}", output[-_MOST_BYTES:]) if output else None
