import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from gpu_checkup.advice.shell import Speller, quote
from gpu_checkup.model.finding import Change
from gpu_checkup.model.system import System
from tests.support.fixes import change_fix

PROGRAMS = {"bash": ["bash"], "fish": ["fish", "--no-config"], "powershell": ["pwsh", "-NoProfile", "-File"]}
AWKWARD = ["a b", "it's", "$HOME", "`id`", "x[a,b]==1", "a<2", "~", "*", "-a.b", "C:\\a b\\", "é’", "#", "@a"]


def command_line(words, shell):
    return Speller(System("other", shell=shell)).command(words)


@pytest.fixture(params=PROGRAMS)
def shell(request):
    if not shutil.which(PROGRAMS[request.param][0]):
        pytest.skip(f"{request.param} is not installed")
    return request.param


def run(shell, lines, folder, **variables):
    script = folder / "script.ps1"
    script.write_text("\n".join(lines), encoding="utf-8")
    output = subprocess.check_output([*PROGRAMS[shell], script], env=os.environ | variables, cwd=folder)
    return json.loads(output)


def python_printing(expression, shell, *arguments, python=sys.executable):
    code = f"import json, os, sys; print(json.dumps({expression}))"
    return command_line([python, "-c", code, *arguments], shell)


def test_any_text_stays_text(shell, tmp_path):
    chance = random.Random(0)
    alphabet = "ab1 '\"\\$`!%&|;<>(){}[]*?~#=,@^-\n’"
    words = AWKWARD + ["".join(chance.choices(alphabet, k=chance.randrange(8))) for _ in range(400)]
    python = tmp_path / "Tom's $python"
    python.symlink_to(sys.executable)
    assert run(shell, [python_printing("sys.argv[1:]", shell, *words, python=str(python))], tmp_path) == words


def test_changes_take_effect(shell, tmp_path):
    value = " ".join(AWKWARD)
    fix = change_fix("Change", (Change("NEW", value), Change("OLD", None)), System("linux", shell=shell))
    show = python_printing("[os.getenv('NEW'), os.getenv('OLD')]", shell)
    assert run(shell, [*fix.commands, show], tmp_path, OLD="1") == [value, None]


@pytest.mark.parametrize(("before", "after"), [({}, "/a b:/c"), ({"SOME_PATH": "/d"}, "/a b:/c:/d")])
def test_prepending_keeps_the_rest_and_adds_no_empty_entry(shell, tmp_path, before, after):
    command = Speller(System("linux", shell=shell)).prepend("SOME_PATH", ["/a b", "/c"])
    assert (
        run(shell, [command, python_printing("os.getenv('SOME_PATH')", shell)], tmp_path, **before) == after
    )


def test_windows_spelling():
    words = [r"C:\My Tools\python.exe", "-m", "pip", "install", "a[b,c]<2"]
    assert command_line(words, "powershell") == r"& 'C:\My Tools\python.exe' -m pip install 'a[b,c]<2'"
    assert command_line(words, "cmd") == r'"C:\My Tools\python.exe" -m pip install "a[b,c]<2"'
    assert quote("a %b%\n&c\\", "cmd") == r'"a "^%"b"^%" &c\\"'
    changes = (Change("PATH", r"C:\a (x86);C:\b"), Change("A", None), Change("B", "%x%&y"))
    assert change_fix("", changes, System("windows", shell="cmd")).commands == (
        r'set "PATH=C:\a (x86);C:\b"',
        'set "A="',
        "set B=^%x^%^&y",
    )


@pytest.mark.parametrize(
    ("system", "hint"),
    [
        (System("linux"), "~/.bashrc"),
        (System("linux", shell="fish"), "config.fish"),
        (System("linux", container="docker"), 'ENV A="1"'),
        (System("windows", shell="powershell"), "Start menu"),
    ],
)
def test_the_note_says_how_to_make_it_last(system, hint):
    assert hint in change_fix("", (Change("A", "1"),), system).note
