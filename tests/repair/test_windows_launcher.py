"""The batch file that a repair writes, run by Wine's cmd.

That cmd drops a % from what %* and %~dp0 stand for in any batch file, and ignores chcp when it reads one.
So a % is tried only in the paths that the launcher spells out.
"""

import json
import ntpath

import pytest

from tests.support.wine import windows_path, wine

pytestmark = [pytest.mark.wine, pytest.mark.slow]

SHOW = """
import json, os, sys
seen = {name: os.environ.get(name) for name in ("CHOSEN", "UNWANTED", "PATH")}
print(json.dumps(seen | {"arguments": sys.argv[1:], "folder": os.getcwd()}))
sys.exit(7)
"""
WRITE = """
import json, sys
from types import SimpleNamespace as Some
from gpu_checkup.model.actions import Prepend, SetVariable
from gpu_checkup.repair import reach
from gpu_checkup.repair.target import Target
from gpu_checkup.repair.wishes import Wish

folder, program, python, value = json.load(open("wanted.json"))
target = Target(folder, Some(python=python))
settings = (SetVariable("CHOSEN", value), SetVariable("UNWANTED", None), Prepend("PATH", (value,)))
launcher = reach.plan_reach(Wish(variables=settings), target, Some(program=Some(launcher=program))).launcher
reach.write_launcher(Some(target=target, inside=str, make_room=str), launcher)
"""


@pytest.mark.parametrize("program", ["python.exe", "main.py", "webui.bat"])
@pytest.mark.parametrize("word", ["my programs (x86)", "José 模型"])
def test_the_program_gets_its_variables_and_arguments(tmp_path, program, word):
    folder, beside = tmp_path / word / "app", tmp_path / word / "100% sure"
    for place in (folder, beside):
        place.mkdir(parents=True)
        for each in wine().python.parent.iterdir():
            (place / each.name).symlink_to(each)
    (folder / "main.py").write_text(SHOW)
    (folder / "webui.bat").write_bytes(b"@echo off\r\npython.exe main.py %*\r\n")
    wanted = [folder, folder / program, beside / "python.exe", beside]
    (tmp_path / "wanted.json").write_text(json.dumps(list(map(windows_path, wanted))))
    variables = {"LC_ALL": "C.UTF-8", "UNWANTED": "1"}
    written = wine().run_python("-c", WRITE, cwd=tmp_path, variables=variables)
    assert written.returncode == 0, written.stderr
    (launcher,) = folder.glob("*-gpu.bat")

    script = ["main.py"] * (program == "python.exe")
    start = folder.parent if program == "main.py" else folder  # a script is run from its own folder
    name = str(launcher.relative_to(start)).replace("/", "\\")
    done = wine().run("cmd", "/c", name, *script, word, "-x", cwd=start, variables=variables)
    status = 1 if program == "webui.bat" else 7  # Wine's `call` turns every failure into 1
    assert done.returncode == status, (done.stdout, done.stderr, launcher.read_text())
    seen = json.loads(done.stdout)
    assert (seen["arguments"], seen["folder"], seen["UNWANTED"]) == ([word, "-x"], windows_path(folder), None)
    first, second, *_ = seen["PATH"].split(";")
    assert ntpath.normpath(first) == ntpath.normpath(seen["CHOSEN"]) == windows_path(beside)
    assert second.startswith("C:")
