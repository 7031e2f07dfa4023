"""The system may refuse a process, as at a container's limit or at a virus scanner's word."""

import shutil
import subprocess
import sys

import pytest

from tests.run.sessions import variables

STARTER = (
    "import sys; from gpu_checkup.cli import main; sys.executable = sys.argv[1]; exit(main(sys.argv[2:]))"
)


def with_workers_from(python, *arguments):
    command = [sys.executable, "-c", STARTER, python, *arguments]
    return subprocess.run(command, env=variables(), capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("arguments", [["check"], ["speed"], ["run", "--", "true"]])
def test_it_is_said_in_one_line(tmp_path, arguments):
    result = with_workers_from(tmp_path / "gone", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == f"gpu-checkup: Cannot run {tmp_path / 'gone'}: No such file or directory.\n"


@pytest.mark.parametrize(("options", "status"), [([], 2), (["--passthrough"], 7)])
def test_command_that_has_run_keeps_its_output_and_status(tmp_path, options, status):
    python = tmp_path / "python"
    python.symlink_to(sys.executable)
    line = f"{shutil.which('rm')} '{python}'; echo done; exit 7"
    result = with_workers_from(python, "run", *options, "--", "sh", "-c", line)
    assert (result.returncode, result.stdout) == (status, "done\n")
    assert result.stderr == f"gpu-checkup: Cannot run {python}: No such file or directory.\n"
