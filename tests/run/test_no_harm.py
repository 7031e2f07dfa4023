"""Ways in which watching a command, or printing a report, could cost the user something."""

import io
import json
import signal
import subprocess
import threading
import time
import zipfile

import pytest

from gpu_checkup import Cancelled, Check
from tests.run.sessions import Session, python, report_in, under_run, variables
from tests.support.product import COMMAND, report, run

NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def saving(seconds):
    """Not with print: a handler that prints raises if the signal came in the middle of another print."""
    return python(f"""
        import os, signal, sys, time
        def save(number, frame):
            with open("checkpoint", "w") as file:
                os.write(1, b"saving\\n")
                time.sleep({seconds})
                file.write(signal.Signals(number).name)
            sys.exit(0)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, save)
        os.write(1, b"ready\\n")
        time.sleep(20)
    """)


def in_shell(line, words, folder):
    script = ["bash", "-c", line, "bash", *map(str, words)]
    return subprocess.run(script, cwd=folder, env=variables(), capture_output=True, text=True, timeout=100)


@pytest.mark.slow
def test_slow_save_after_ctrl_c_finishes(tmp_path):
    session = Session(under_run(saving(6), "--json"), tmp_path, terminal=True)
    session.expect(b"ready")
    session.type(b"\x03")
    status = session.end()
    assert (tmp_path / "checkpoint").read_text() == "SIGINT"
    assert (report_in(session.output)["verdict"], status) == ("incomplete", 3)


@pytest.mark.slow
def test_second_ctrl_c_kills_it_and_its_children(tmp_path, is_gone):
    words = ["sh", "-c", 'trap "" INT; sleep 600 & echo $! >child; "$@"', "sh", *saving(600)]
    session = Session(under_run(words, "--json"), tmp_path, terminal=True)
    session.expect(b"ready")
    session.type(b"\x03")
    session.expect(b"saving\r\n")  # the word alone is also in a report that came too soon
    time.sleep(1)  # or it would be taken for an echo of the first
    session.type(b"\x03")
    session.end()
    assert report_in(session.output)["facts"]["command"]["exit_code"] == -signal.SIGKILL
    assert is_gone(int((tmp_path / "child").read_text()))


@pytest.mark.parametrize("name", ["SIGTERM", pytest.param("SIGHUP", marks=pytest.mark.slow)])
def test_signal_is_passed_on(tmp_path, name):
    session = Session(under_run(saving(0), "--json"), tmp_path)
    session.expect(b"ready")
    session.process.send_signal(signal.Signals[name])
    session.end()
    assert (tmp_path / "checkpoint").read_text() == name
    assert report_in(session.output)["facts"]["command"]["interrupted"]


def test_error_before_much_progress_is_found(standin):
    words = python(f"print({NO_KERNEL!r}); [print('step', n, 'loss 0.1') for n in range(60000)]")
    watched = report("run", "--", *words, variables=standin(libraries=False))
    assert watched["verdict"] != "ready"
    assert [symptom["line"] for symptom in watched["facts"]["pasted"]["symptoms"]] == [NO_KERNEL]


@pytest.mark.slow
def test_python_that_does_not_start_costs_neither_report_nor_status(tmp_path):
    (tmp_path / "python").write_text("#!/bin/sh\nexit 7\n")
    (tmp_path / "python").chmod(0o755)
    result = in_shell('"$@"', under_run(["./python"], "--passthrough", "--json"), tmp_path)
    assert (result.returncode, json.loads(result.stderr)["verdict"]) == (7, "incomplete")


@pytest.mark.slow
def test_slow_reader_loses_nothing(tmp_path):
    words = under_run(python(f"print('step\\n' * 26000, {NO_KERNEL!r}, sep='')"), "--json")
    result = in_shell('"$@" 2>&1 >report | (sleep 8; cat)', words, tmp_path)
    assert result.stdout == "step\n" * 26000 + NO_KERNEL + "\n"
    assert json.loads((tmp_path / "report").read_text())["facts"]["pasted"]["symptoms"]


@pytest.mark.slow
def test_program_can_ask_its_terminal(tmp_path):
    words = python("import os; print(os.get_terminal_size().columns, 'columns')")
    session = Session(under_run(words), tmp_path, terminal=True)
    assert session.end() == 0
    assert session.output.startswith(b"97 columns\r\n")


@pytest.mark.slow
def test_closed_pipe_ends_it(tmp_path):
    words = ["timeout", "60", *under_run(["yes"], "--bundle", "b.zip")]
    result = in_shell('"$@" | head -1; exit ${PIPESTATUS[0]}', words, tmp_path)
    assert (result.stdout, result.returncode) == ("y\n", 130)
    command = json.loads(zipfile.ZipFile(tmp_path / "b.zip").read("facts.json"))["command"]
    assert (command["exit_code"], command["interrupted"]) == (-signal.SIGPIPE, True)


@pytest.mark.parametrize(
    "words",
    [
        ["explain", "log"],
        *(
            pytest.param(words, marks=pytest.mark.slow)
            for words in (["check", "--quick"], ["check", "--quick", "--json"], ["run", "true"])
        ),
    ],
    ids=" ".join,
)
def test_bundle_is_written_though_the_reader_has_left(tmp_path, words):
    (tmp_path / "log").write_text(NO_KERNEL)
    command = [*COMMAND, words[0], "--bundle", "b.zip", *words[1:]]
    line = 'exec 3> >(true); wait $!; "$@" >&3'
    result = in_shell(line, command, tmp_path)
    assert "facts.json" in zipfile.ZipFile(tmp_path / "b.zip").namelist()
    assert (result.stderr, result.returncode) == ("Bundle written to b.zip\n", 130)


@pytest.mark.parametrize("columns", ["0", pytest.param("1", marks=pytest.mark.slow)])
def test_terminal_without_a_width(columns):
    result = run("explain", "-", stdin=NO_KERNEL, variables={"COLUMNS": columns})
    assert result.stderr == ""
    assert "gpu-too-new-for-build" in result.stdout


@pytest.mark.slow
def test_many_short_processes_do_not_fill_the_disk(tmp_path):
    line = (
        "for n in $(seq 400); do /bin/true; done; for n in $(seq 600); do "
        "[ $(ls ${LD_DEBUG_OUTPUT%/*} | wc -l) -lt 200 ] && exit; sleep 0.5; done; exit 1"
    )
    words = under_run(["sh", "-c", line], "--passthrough")
    assert subprocess.run(words, env=variables(TMPDIR=tmp_path), capture_output=True).returncode == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("stop", ["interrupt", "cancel"])
def test_stopping_from_a_window_lets_it_save(tmp_path, wait_until, stop):
    check, shown, results = Check(variables=variables()), io.BytesIO(), []

    def watch():
        try:
            results.append(check.watch(saving(0), shown, shown, str(tmp_path), detached=True))
        except Cancelled:
            results.append(None)

    (thread := threading.Thread(target=watch)).start()
    wait_until(lambda: b"ready" in shown.getvalue())
    getattr(check, stop)()
    thread.join()
    assert (tmp_path / "checkpoint").read_text() == "SIGINT"
    assert results == [None] if stop == "cancel" else results[0].facts.command.interrupted
