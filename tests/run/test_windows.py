"""`run` on Windows Python, under Wine."""

import json
import re
import zipfile

import pytest

from gpu_checkup.probes.watch.screen import new_rows, unwrapped
from tests.run.sessions import Session
from tests.support.windows_product import check_under_wine
from tests.support.wine import CHECKOUT, windows_path, wine, wine_command

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
SAVING = """
import time
try:
    print("ready")
    for _ in range(1000):
        time.sleep(0.1)
except KeyboardInterrupt:
    time.sleep({seconds})
    open("checkpoint", "w").write("whole")
"""


def on_a_console(tmp_path, source, converse=lambda session: None):
    """Wine makes a Windows console of the terminal that it starts on."""
    (tmp_path / "program.py").write_text(source)
    python, folders = wine().python, (CHECKOUT / part for part in ("core", "resources"))
    wine().run("cmd", "/c", "exit")  # or its services would hold the terminal
    session = Session(
        [
            *wine_command(),
            python,
            "-m",
            "gpu_checkup",
            "run",
            "--bundle",
            "b.zip",
            "--",
            windows_path(python),
            "program.py",
        ],
        tmp_path,
        terminal=True,
        LANG="C.UTF-8",
        WINEPREFIX=wine().prefix,
        WINEDEBUG="-all",
        PYTHONPATH=";".join(map(windows_path, folders)),
        PYTHONPYCACHEPREFIX=windows_path(python.parent / "bytecode"),
    )
    converse(session)
    session.expect(b"written")
    session.process.wait()

    return session.output.decode(), json.loads(zipfile.ZipFile(tmp_path / "b.zip").read("facts.json"))


@pytest.mark.wine
def test_console_is_kept_and_read(tmp_path):
    source = f"""
import os, sys
print("\\u2705", os.get_terminal_size().columns)
print({NO_KERNEL + " (and so on)" * 5!r})
print("caf\\u00e9 on stderr", file=sys.stderr)
"""
    shown, facts = on_a_console(tmp_path, source)
    assert facts["command"]["exit_code"] == 0
    assert "\u2705" in shown and "café" in shown
    assert re.search(r"\u2705\s+97", facts["command"]["output"])
    assert facts["command"]["output"].count("on stderr") == 1
    assert facts["pasted"]["symptoms"][0]["line"] == NO_KERNEL + " (and so on)" * 5


@pytest.mark.wine
def test_slow_save_after_ctrl_c_finishes(tmp_path):
    source = SAVING.format(seconds=6)
    _, facts = on_a_console(tmp_path, source, lambda s: (s.expect(b"ready"), s.type(b"\x03")))
    assert (tmp_path / "checkpoint").read_text() == "whole"
    assert (facts["command"]["exit_code"], facts["command"]["interrupted"]) == (0, True)


STOPPED_FROM_A_WINDOW = """
import io, sys, threading, time
from gpu_checkup import Check
check, shown = Check(), io.BytesIO()
def stop():
    while b"ready" not in shown.getvalue():
        time.sleep(0.1)
    check.interrupt()
threading.Thread(target=stop, daemon=True).start()
print(check.watch([sys.executable, "program.py"], shown, shown, detached=True).facts.command.interrupted)
"""


@pytest.mark.wine
def test_stopping_from_a_window_lets_it_save(tmp_path):
    (tmp_path / "program.py").write_text(SAVING.format(seconds=0))
    result = wine().run_python("-c", STOPPED_FROM_A_WINDOW, cwd=tmp_path)
    assert result.stdout.strip() == "True", result.stderr
    assert (tmp_path / "checkpoint").read_text() == "whole"


@pytest.mark.wine
def test_cause_is_found_by_experiment(tmp_path):
    words = [windows_path(wine().python), "-S", "-c", "import os; raise SystemExit('NCCL_ODD' in os.environ)"]
    result = check_under_wine(tmp_path, "--find-cause", "--", *words, command="run", NCCL_ODD="1")
    finding = result["findings"][0]
    assert (finding["subjects"], finding["confidence"]) == (["NCCL_ODD"], "proven")


@pytest.mark.wine
def test_python_is_the_one_on_path(tmp_path):
    folder = tmp_path / "venv"
    assert wine().run_python("-m", "venv", "--without-pip", windows_path(folder)).returncode == 0
    words = ["--", "python", "-c", "import sys; print(sys.prefix)"]
    result = check_under_wine(tmp_path, *words, command="run", folders=[folder / "Scripts"])
    assert result["facts"]["command"]["output"].strip() == windows_path(folder)
    assert result["facts"]["python"]["prefix"] == windows_path(folder)


@pytest.mark.wine
def test_batch_file_is_found_without_its_ending(tmp_path):
    (tmp_path / "webui.bat").write_text("@echo started %1\r\n@exit /b 4\r\n")
    result = check_under_wine(tmp_path, "--", "webui", "now", command="run", folders=[tmp_path])
    command = result["facts"]["command"]
    assert (command["output"].strip(), command["exit_code"]) == ("started now", 4)


@pytest.mark.parametrize(
    ("before", "now", "new"),
    [
        ("abc", "abcde", "de"),
        ("abcd", "cdef", "ef"),
        ("abc", "abXY", "XY"),
        ("abc", "xyz", "xyz"),
        ("aab", "aab", ""),
        ("", "ab", "ab"),
    ],
)
def test_new_rows_of_a_screen(before, now, new):
    assert new_rows(before, now) == new


def test_full_rows_are_joined():
    assert unwrapped(["abcd", "ef  ", "    ", "g   "]) == ["abcdef", "", "g"]
