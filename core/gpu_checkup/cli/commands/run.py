"""`gpu-checkup run`."""

import contextlib
import os
import sys
from argparse import Namespace
from typing import TextIO

from gpu_checkup.cli.commands.check import options_from
from gpu_checkup.cli.sharing import check_bundle_destination, finish
from gpu_checkup.engine.check import Check
from gpu_checkup.engine.experiments import consent_text
from gpu_checkup.engine.progress import Progress
from gpu_checkup.errors import CannotStart, InputError
from gpu_checkup.model.target import Command
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.probes.watch.relay import Sink
from gpu_checkup.words import _

_KILLED_BY = 128  # a shell's status for a signal is this plus its number


def run(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise InputError(_("There is no command to run. Try: gpu-checkup run -- python train.py"))
    check_bundle_destination(arguments)
    if arguments.most_runs and not arguments.find_cause:
        raise InputError(_("--most-runs goes only with --find-cause."))
    options = options_from(arguments)
    check = Check(options, _tell_of_runs, _variables_as_given())
    if arguments.find_cause:
        _tell(_("If it fails: {notice}", notice=consent_text(options.most_runs)))
    # Then stdout holds the report or the bundle, and nothing else.
    is_taken = arguments.json or arguments.markdown or arguments.bundle == "-"
    stdout = sys.stderr if is_taken and not arguments.passthrough else sys.stdout
    try:
        report = check.watch(words, _sink(stdout), _sink(sys.stderr))
    except CannotStart as error:
        if not (arguments.passthrough and check.watched):
            raise
        _tell(str(error))
        return _status_of(check.watched)
    if arguments.find_cause:
        report = check.find_cause(report)
    if not arguments.passthrough:
        _blank_line(arguments)
        return finish(report, arguments)
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(OSError):
        _blank_line(arguments)
        finish(report, arguments)
    return _status_of(report.facts.command)


def _status_of(command: Command | None) -> int:
    code = command.exit_code if command else None
    return _KILLED_BY - code if code and code < 0 else code or 0


def _tell_of_runs(progress: Progress) -> None:
    """Each on a line of its own, so that a job's log shows how often the command ran."""
    if progress.stage == "repeating":
        _tell(progress.note)
    elif progress.stage == "experimenting" and sys.stderr and sys.stderr.isatty():
        _tell(_("Repeating a test that failed. {note}", note=progress.note))


def _tell(line: str) -> None:
    if sys.stderr:
        with contextlib.suppress(OSError):
            print(f"gpu-checkup: {line}", file=sys.stderr, flush=True)


def _blank_line(arguments: Namespace) -> None:
    if not (arguments.json or arguments.markdown or arguments.bundle == "-") and sys.stdout:
        with contextlib.suppress(OSError):  # the bundle is still to be written
            print(flush=True)


def _sink(stream: TextIO | None) -> Sink:
    return stream.buffer if stream else open(os.devnull, "wb")


def _variables_as_given() -> dict[str, str]:
    """In the C locale Python sets LC_CTYPE for itself, which would change the command's encoding too."""
    variables = user_variables()
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0"))
        variables.pop("LC_CTYPE", None)
        variables.update({name: value for name, value in given.items() if name == "LC_CTYPE"})
    return variables
