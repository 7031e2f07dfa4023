"""A Ctrl-C ends a command, wherever it lands and whatever the command waits for."""

import os
import subprocess
import sys

import pytest

from tests.standins.build import driver_folder
from tests.support.wine import windows_path, wine

CANCELLED = (130, "gpu-checkup: cancelled\n")
START = """
import os, signal, sys, threading, time
from gpu_checkup.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
"""


def outcome(source, *arguments, variables=()):
    merged = {**os.environ, **dict(variables)}
    result = subprocess.run(
        [sys.executable, "-c", START + source, *arguments],
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return result.returncode, result.stderr


# A command that is signalled while it is imported or while it runs. If the signal is lost, it ends with 0.
COMMAND = """
import signal, time
is_whole = False
{importing}
is_whole = True
def run(arguments):
    {running}
    for _ in range(1000):
        time.sleep(0.01)
    return 0
"""
RUNNING_IT = """
import gpu_checkup.cli.commands as commands
commands.__path__.insert(0, sys.argv[1])
status = main(["schema"])
assert sys.modules["gpu_checkup.cli.commands.schema"].is_whole
sys.exit(status)
"""
FINALISER = "type('Dying', (), {{'__del__': lambda self: {}}})()"


def outcome_of_command(folder, importing="", running="", before=""):
    (folder / "schema.py").write_text(COMMAND.format(importing=importing, running=running))
    return outcome(before + RUNNING_IT, folder)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("place", ["importing", "running"])
@pytest.mark.parametrize("code", ["{}", FINALISER], ids=["plain", "finaliser"])
def test_it_is_not_lost_and_leaves_no_half_of_a_module(tmp_path, name, place, code):
    sending = code.format(f"signal.raise_signal(signal.{name})")
    assert outcome_of_command(tmp_path, **{place: sending}) == CANCELLED


def test_a_launchers_second_copy_changes_nothing(tmp_path):
    assert outcome_of_command(tmp_path, importing="signal.raise_signal(signal.SIGINT)\n" * 2) == CANCELLED


def test_an_ignored_one_stays_ignored(tmp_path):
    running = "signal.raise_signal(signal.SIGINT); return 7"
    ignoring = "signal.signal(signal.SIGINT, signal.SIG_IGN)"
    assert outcome_of_command(tmp_path, running=running, before=ignoring) == (7, "")


def test_other_errors_of_finalisers_are_still_told(tmp_path):
    status, errors = outcome_of_command(tmp_path, running=FINALISER.format("1 / 0") + "; return 7")
    assert status == 7 and "ZeroDivisionError" in errors


def test_a_script_that_is_itself_being_imported(tmp_path):
    (tmp_path / "schema.py").write_text(COMMAND.format(importing="", running="signal.raise_signal(2)"))
    (tmp_path / "script.py").write_text(START + RUNNING_IT + "\n")
    source = "sys.path.append(sys.argv[1]); import script"
    assert outcome(source, tmp_path) == CANCELLED


AS_THE_WINDOW_APPEARS = """
from gpu_checkup_gui.main_window import MainWindow
show = MainWindow.show
MainWindow.show = lambda window: (show(window), signal.raise_signal(signal.SIGTERM))
sys.exit(main([]))
"""


@pytest.mark.slow
def test_window_that_has_just_appeared_is_closed(standin, tmp_path):
    pytest.importorskip("PySide6.QtWidgets")
    variables = standin(QT_QPA_PLATFORM="offscreen", HOME=tmp_path, XDG_CONFIG_HOME=tmp_path)
    status, errors = outcome(AS_THE_WINDOW_APPEARS, variables=variables)
    assert status == 0 and "Traceback" not in errors


# From another thread, which is how Windows always delivers it. That wakes no thread that waits for a lock.
WHILE_THE_DRIVER_HANGS = """
from gpu_checkup.engine.options import Options
Options.native_deadline = 3600
def press():
    while not os.path.exists(os.environ["STANDIN_PID_FILE"]):
        time.sleep(0.05)
    time.sleep(2)  # by then there is nothing left to do but wait
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=press, daemon=True).start()
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "function"),
    [("check", "cuInit"), ("check", "cublasGemmEx"), ("envs", "cuInit"), ("apps", "cuInit")],
)
def test_it_does_not_wait_for_a_driver_that_hangs(standin, tmp_path, command, function):
    variables = standin(faults=f"{function}=hang", pid_file=tmp_path / "pids")
    assert outcome(WHILE_THE_DRIVER_HANGS, command, variables=variables) == CANCELLED


@pytest.mark.wine
def test_nor_does_it_on_windows(tmp_path):
    variables = {
        "WINEPATH": windows_path(driver_folder(system="windows")),
        "STANDIN_FAULTS": "cuInit=hang",
        "STANDIN_PID_FILE": windows_path(tmp_path / "pids"),
    }
    result = wine().run_python("-c", START + WHILE_THE_DRIVER_HANGS, "check", variables=variables)
    assert (result.returncode, result.stderr) == CANCELLED
