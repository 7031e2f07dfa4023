"""The `gpu-checkup` command."""

import atexit
import errno
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from gpu_checkup.errors import Cancelled, InputError

TYPE_CHECKING = False  # as typing's, without the import
if TYPE_CHECKING:
    from argparse import Namespace

USAGE_ERROR = 2
INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_SWITCH_SECONDS = 0.001


def _run(parsed: "Namespace") -> int:
    if parsed.command != "window":  # which says so itself
        from gpu_checkup.cli.questions import recover_aloud

        recover_aloud()
    code: int = import_module(f"gpu_checkup.cli.commands.{parsed.command}").run(parsed)
    return code


def _run_with_head_start(parsed: "Namespace") -> int:
    from gpu_checkup.probes.environment import user_variables
    from gpu_checkup.probes.launcher import Launcher

    # A check is short, and nearly all that it makes lasts until its end, so collecting finds nothing.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    sys.setswitchinterval(_SWITCH_SECONDS)  # children wait for the threads that talk to them
    with Launcher() as parsed.launcher:
        if parsed.app is None:  # a program's launcher may set other variables
            parsed.launcher.start_ahead(user_variables())
        return _run(parsed)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["--internal-worker"]:  # a frozen build has no interpreter to start but itself
        from gpu_checkup.probes.environment import leave_bundle_out_of_dll_search
        from gpu_checkup.probes.native.worker import main as work

        leave_bundle_out_of_dll_search()
        work(arguments[1])

    from gpu_checkup.cli.arguments import parse
    from gpu_checkup.cli.interrupts import safe_interrupts
    from gpu_checkup.cli.speech import speak_as_asked, speak_while_parsing
    from gpu_checkup.words import _

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a path or a tick must not crash an ASCII terminal
            stream.reconfigure(errors="replace")
    try:
        with safe_interrupts():
            speak_while_parsing(arguments)
            parsed = parse(arguments)
            speak_as_asked(parsed)
            code = _run_with_head_start(parsed) if parsed.command in ("check", "speed") else _run(parsed)
            if sys.stdout:
                sys.stdout.flush()
        return code
    except InputError as error:
        print(f"gpu-checkup: {error}", file=sys.stderr)
        return USAGE_ERROR
    except (KeyboardInterrupt, Cancelled):
        print(f"gpu-checkup: {_('cancelled')}", file=sys.stderr)
        return INTERRUPTED
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        # Or Python would try to write again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # the reader, such as `head`, has seen enough
            return INTERRUPTED
        print("gpu-checkup:", _("cannot write the output: {reason}.", reason=error.strerror), file=sys.stderr)
        return USAGE_ERROR
