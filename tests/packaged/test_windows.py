"""The Windows executables, under Wine."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.packaged.built import AWKWARD_NAME, diagnosis
from tests.standins.build import driver_folder, libraries_folder
from tests.support.compilers import windows_library
from tests.support.product import Result
from tests.support.wine import windows_path, wine, wine_command

pytestmark = pytest.mark.wine

HERE = Path(__file__).parent
# Wine makes up its own variables, so Windows Python starts the program with exactly those wanted.
WITH_VARIABLES = (
    "import json, subprocess, sys; sys.exit(subprocess.call(sys.argv[2:], env=json.loads(sys.argv[1])))"
)
AS_INSTALLED = (
    "import json, os, runpy, sys; os.environ.clear(); os.environ.update(json.loads(sys.argv.pop(1))); "
    "runpy.run_module('gpu_checkup', run_name='__main__')"
)
WITHOUT_STREAMS = (
    f"import json, os, sys; sys.path.append({windows_path(HERE)!r}); import windows_smoke; "
    "os.environ.update(json.loads(sys.argv[1])); "
    "sys.exit(windows_smoke.start_as_by_double_click(*sys.argv[2:]).wait())"
)


def run(*command, variables, starter=WITH_VARIABLES):
    words = [windows_path(word) if isinstance(word, Path) else word for word in command]
    return wine().run_python("-c", starter, json.dumps(variables), *words)


@pytest.fixture
def machine(tmp_path):
    """The variables of a machine with the stand-in driver, and those folders first on PATH."""
    # pynvml does not search PATH. It looks under WINDIR, so that is pointed here.
    driver = shutil.copytree(driver_folder(system="windows"), tmp_path / "windows/System32")

    def variables(*first):
        return {
            "PATH": ";".join(map(windows_path, [*first, libraries_folder(system="windows"), driver])),
            "WINDIR": windows_path(driver.parent),
            "SYSTEMROOT": r"C:\windows",
            "PROCESSOR_ARCHITECTURE": "AMD64",
            "TEMP": windows_path(tmp_path),
        }

    return variables


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv") / AWKWARD_NAME
    result = wine().run_python("-m", "venv", "--without-pip", windows_path(folder))
    assert result.returncode == 0, result.stderr
    return folder


def test_empty_environment(windows_files):
    result = Result(run(windows_files / "gpu-checkup-cli.exe", "check", "--json", variables={}))
    assert (result.problems, result.exit_status, result.stderr) == (["no-nvidia-gpu"], 1, "")


@pytest.mark.parametrize("build", ["windows_files", "windows_folder"])
def test_healthy_machine_with_an_active_environment(request, build, machine, venv, tmp_path):
    variables = {**machine(), "VIRTUAL_ENV": windows_path(venv)}
    process = run(
        request.getfixturevalue(build) / "gpu-checkup-cli.exe", "check", "--json", variables=variables
    )
    result = Result(process)
    assert (result["verdict"], result["findings"], result.with_status("skipped")) == ("ready", [], [])
    assert result["facts"]["python"]["prefix"] == windows_path(venv)
    assert result["facts"]["system"]["variables"]["PATH"] == variables["PATH"]
    assert "_MEI" not in process.stdout
    assert "\\_internal" not in process.stdout
    assert list(tmp_path.glob("_MEI*")) == []


def test_speed_finds_cuda_bindings(windows_folder, machine):
    result = Result(run(windows_folder / "gpu-checkup-cli.exe", "speed", "--json", variables=machine()))
    assert result.test("speed.memory")["status"] == "passed"


@pytest.mark.parametrize("fault", ["mix", "needs a DLL that we bundle"])
def test_same_diagnosis_as_the_installed_program(windows_folder, machine, tmp_path, fault):
    first = tmp_path / "first"
    first.mkdir()
    if fault == "mix":
        shutil.copy(libraries_folder(2, "windows") / "cublasLt64_13.dll", first)
    else:
        assert (windows_folder / "_internal/liblzma.dll").exists()
        needed = windows_library(tmp_path / "liblzma.dll", "int lzma_version_number(void) { return 1; }")
        source = "int lzma_version_number(void); int cuInit(int flags) { return lzma_version_number(); }"
        windows_library(first / "nvcuda.dll", source, needed)
    arguments = ("check", "--json")
    variables = machine(first)
    frozen = Result(run(windows_folder / "gpu-checkup-cli.exe", *arguments, variables=variables))
    installed = Result(run(*arguments, variables=variables, starter=AS_INSTALLED))
    assert installed.problems
    assert diagnosis(frozen) == diagnosis(installed)


def test_users_command_gets_neither_our_variables_nor_our_dll_folder(windows_folder, machine):
    script = (
        "import ctypes, json, os; folder = ctypes.create_unicode_buffer(999); "
        "ctypes.windll.kernel32.GetDllDirectoryW(999, folder); "
        "print(json.dumps([folder.value, dict(os.environ)]))"
    )
    command = (wine().python, "-c", script)
    variables = {**machine(), "VIRTUAL_ENV": r"C:\mine", "PYTHONUNBUFFERED": "1"}
    alone = json.loads(run(*command, variables=variables).stdout)
    watched = run(
        windows_folder / "gpu-checkup-cli.exe", "run", "--json", "--", *command, variables=variables
    )
    assert json.loads(watched.stderr) == alone


def test_console_program_without_a_command_says_so_and_checks(windows_files, machine):
    result = run(windows_files / "gpu-checkup-cli.exe", variables=machine())
    assert (result.returncode, "This program has no window" in result.stderr) == (0, True)
    assert "RTX 4060" in result.stdout


def test_bundle_from_the_windowed_program_opens_on_linux(windows_files, linux_file, machine, tmp_path):
    bundle = tmp_path / f"{AWKWARD_NAME}.zip"
    arguments = (windows_files / "GPU-Checkup.exe", "check", "--bundle", bundle)
    assert run(*arguments, variables=machine(), starter=WITHOUT_STREAMS).returncode == 0
    opened = Result(subprocess.run([linux_file, "open", "--json", bundle], capture_output=True, text=True))
    assert (opened["verdict"], opened["facts"]["system"]["os"]) == ("ready", "windows")
    assert opened.with_status("skipped") == []


def test_windowed_worker_ends_on_an_exception(windows_folder):
    job_that_is_not_json = (
        "import subprocess, sys; sys.exit(subprocess.run(sys.argv[2:], input=b'?\\n').returncode)"
    )
    arguments = (windows_folder / "GPU-Checkup.exe", "--internal-worker", "tests")
    assert run(*arguments, variables={}, starter=job_that_is_not_json).returncode == 70


def test_window_opens(windows_files, display, tmp_path):
    """In a prefix of its own: Wine's desktop keeps the display that it started with, or the lack of one."""
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "LANG": "C.UTF-8",
        "DISPLAY": display,
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",
    }
    smoke_test = (wine().python, "-B", windows_path(HERE / "windows_smoke.py"), windows_path(windows_files))
    for command in (("winecfg", "-v", "win10"), smoke_test):
        result = subprocess.run(
            [*wine_command(), *command], env=variables, input=b"", capture_output=True, timeout=300
        )
        assert result.returncode == 0, result.stderr
