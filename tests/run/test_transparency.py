"""Programs run alone and under `run`: their output, files and exit status agree."""

import os
import re
import signal
import subprocess

import pytest

from tests.run.sessions import Session, python, under_run, variables

SIGNAL_HANDLER = python("""
    import signal, sys, time
    got = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(number, lambda number, frame: got.append(number))
    print("ready", flush=True)
    while not got:
        time.sleep(0.01)
    time.sleep(1)  # a second copy would come now
    open("signals", "w").write(str(got))
    sys.exit(7)
""")
PROMPT = python("""
    import getpass
    name, secret = input("name? "), getpass.getpass("secret? ")
    open("answers", "w").write(name + secret)
""")
PROGRESS_BAR = python("""
    import os, sys
    for stream in (sys.stdout, sys.stderr):
        print(stream.isatty(), stream.encoding, os.get_terminal_size(stream.fileno()), file=stream)
    for step in range(50):
        sys.stderr.write(f"\\r\\x1b[32m{'█' * step}\\x1b[0m")
        sys.stderr.flush()
        print(step, end="", flush=True)
    print("\\u2705")
""")
RESIZED = python("""
    import os, signal, time
    sizes = []
    signal.signal(signal.SIGWINCH, lambda *_: sizes.append(os.get_terminal_size().columns))
    print("ready")
    while 61 not in sizes:
        time.sleep(0.01)
""")
FULL_SCREEN = python("""
    import curses
    def main(screen):
        screen.addstr("ready")
        return screen.getkey()  # with no Enter
    open("key", "w").write(curses.wrapper(main))
""")
BINARY = python("""
    import random, sys
    sys.stdout.buffer.write(random.Random(1).randbytes(3_000_000) + sys.stdin.buffer.read())
    sys.stderr.buffer.write(bytes(range(256)))
""")
BUFFERED = python("import sys; print('first'); sys.stderr.write('second'); raise SystemExit(3)")
CHILDREN = ["sh", "-c", "for n in 1 2 3; do echo out $n | cat; (echo err $n >&2; touch $n); done; exit 5"]
SURROUNDINGS = ["sh", "-c", "env | grep -v ^LD_DEBUG | sort; umask; pwd; grep ^Sig[IB] /proc/self/status"]
CRASH = python("import os; print('going', flush=True); os.kill(os.getpid(), 9)")


def after(text, action):
    def converse(session):
        session.expect(text)
        action(session)

    return converse


def answer(session):
    after(b"name? ", lambda session: session.type(b"Ada\n"))(session)
    after(b"secret? ", lambda session: session.type(b"unseen\n"))(session)


def to_process(number):
    return after(b"ready", lambda session: session.process.send_signal(number))


def to_group(number):
    return after(b"ready", lambda session: os.killpg(session.process.pid, number))


def case(name, words, terminal=False, converse=None, quick=False):
    return pytest.param(words, terminal, converse, id=name, marks=() if quick else pytest.mark.slow)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def as_a_shell_gives_it(status):
    return 128 - status if status < 0 else status


@pytest.mark.parametrize(
    ("words", "terminal", "converse"),
    [
        # Ctrl-C discards what the terminal has not delivered, so it waits for the line's end.
        case("Ctrl-C", SIGNAL_HANDLER, True, after(b"ready\r\n", lambda s: s.type(b"\x03")), quick=True),
        case("kill -INT", SIGNAL_HANDLER, converse=to_process(signal.SIGINT)),
        case("kill -USR1", SIGNAL_HANDLER, converse=to_process(signal.SIGUSR1)),
        case("a scheduler's SIGTERM", SIGNAL_HANDLER, converse=to_group(signal.SIGTERM)),
        case("prompt", PROMPT, True, answer),
        case("progress bar", PROGRESS_BAR, True, quick=True),
        case("resized", RESIZED, True, after(b"ready", lambda session: session.resize(20, 61))),
        case("full screen", FULL_SCREEN, True, after(b"ready", lambda session: session.type(b"q"))),
        case("buffered", BUFFERED),
        case("children", CHILDREN),
        case("surroundings", SURROUNDINGS),
        case("crash", CRASH),
    ],
)
def test_alone_and_under_run(tmp_path, words, terminal, converse):
    results = []
    for command in (words, under_run(words, "--passthrough", "--json")):
        (folder := tmp_path / "work").mkdir()
        session = Session(command, folder, terminal, LANG=None, LC_ALL=None, LC_CTYPE=None)
        if converse:
            converse(session)
        status = as_a_shell_gives_it(session.end())
        output = re.split(rb'{\r?\n "format": 1', session.output)[0]
        results.append((output, files_in(folder), status))
        folder.rename(tmp_path / str(len(results)))
    assert results[1] == results[0]
    assert b"Traceback" not in results[0][0]


@pytest.mark.slow
def test_binary_streams_stay_apart():
    alone, watched = (
        subprocess.run(words, env=variables(), input=b"\0\xff\r\n", capture_output=True)
        for words in (BINARY, under_run(BINARY, "--passthrough"))
    )
    assert (watched.returncode, watched.stdout) == (0, alone.stdout)
    assert watched.stderr.startswith(alone.stderr)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("RUN cat <(echo piped)", "piped\n"),
        ("echo 'echo plain $1' >script; chmod +x script; RUN ./script text", "plain text\n"),
        ("trap '' HUP; RUN sh -c 'kill -HUP $$ $PPID; echo survived'", "survived\n"),
        ("RUN sh -c '(while [ ! -e go ]; do sleep 0.1; done; echo late) &'; touch go", "late\n"),
        ("RUN sh -c 'seq 30000; echo done >&3' 3>&1 >/dev/full", "done\n"),
    ],
    ids=["open files", "no first line", "nohup", "a server left running", "full disk"],
)
def test_what_a_shell_gives_it(tmp_path, line, expected):
    script = line.replace("RUN", '"$@"')
    words = ["bash", "-c", script, "bash", *under_run([], "--passthrough")]
    result = subprocess.run(
        words, cwd=tmp_path, env=variables(TMPDIR=tmp_path), capture_output=True, text=True
    )
    assert result.stdout == expected
