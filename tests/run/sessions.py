"""Starting a program as a shell does, alone or under `run`, and dealing with it while it runs."""

import fcntl
import json
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import textwrap

from tests.support.product import COMMAND, standin_variables

_PATIENCE_SECONDS = 120


def python(source):
    return [sys.executable, "-S", "-c", textwrap.dedent(source)]


def under_run(words, *options):
    return [*COMMAND, "run", *map(str, options), "--", *words]


def variables(**more):
    merged = {**os.environ, "PYTHONUNBUFFERED": None, **standin_variables(libraries=False), **more}
    return {name: str(value) for name, value in merged.items() if value is not None}


def _as_in_the_foreground(terminal):
    """Tests that were started in the background inherit a Ctrl-C that is ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if terminal:
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Session:
    """A job with a process group of its own; on a terminal, or else with one pipe for its output."""

    def __init__(self, words, folder, terminal=False, **more):
        self.output = b""
        self._screen, inlet = os.openpty() if terminal else os.pipe()
        if terminal:
            self.resize(30, 97)
        self.process = subprocess.Popen(
            words,
            cwd=folder,
            env=variables(**{"TERM": "xterm", "COLUMNS": None, "LINES": None, **more}),
            stdin=inlet if terminal else subprocess.DEVNULL,
            stdout=inlet,
            stderr=inlet,
            start_new_session=True,
            preexec_fn=lambda: _as_in_the_foreground(terminal),
        )
        os.close(inlet)

    def resize(self, rows, columns):
        fcntl.ioctl(self._screen, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self._screen, keys)

    def expect(self, text):
        while text not in self.output:
            assert self._read(), self.output

    def end(self):
        while self._read():
            pass
        os.close(self._screen)
        return self.process.wait()

    def _read(self):
        if not select.select([self._screen], [], [], _PATIENCE_SECONDS)[0]:
            os.killpg(self.process.pid, 9)
            raise TimeoutError(self.output)
        try:
            chunk = os.read(self._screen, 65536)
        except OSError:  # how a terminal ends
            return False
        self.output += chunk
        return bool(chunk)


def report_in(output):
    return json.loads(output[output.index(b"{") :])
