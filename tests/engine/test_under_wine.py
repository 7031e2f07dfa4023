"""The engine on real Windows Python."""

import shutil

import pytest

from tests.standins.build import libraries_folder
from tests.support.wheels import unavailable
from tests.support.windows_product import check_under_wine
from tests.support.wine import fixed_addresses, windows_path, wine

pytestmark = pytest.mark.wine


def test_healthy_machine(tmp_path):
    result = check_under_wine(
        tmp_path, "--python", windows_path(wine().python), folders=[libraries_folder(system="windows")]
    )
    assert (result["verdict"], result["findings"]) == ("ready", [])
    assert result.with_status("skipped") == []
    facts = result["facts"]
    assert (facts["system"]["os"], facts["driver"]["version"]) == ("windows", "580.95.05")
    assert facts["python"]["version"].startswith("3.11.")
    assert "msgspec" in facts["python"]["packages"]
    loaded = next(run["loaded"] for run in facts["runs"] if run["group"] == "cublas")
    assert any(path.lower().endswith("cublaslt64_13.dll") for path in loaded)


def test_no_gpu(tmp_path):
    result = check_under_wine(tmp_path, driver=False)
    assert (result.problems, result.exit_status) == (["no-nvidia-gpu"], 1)


def test_mix_on_path_is_proved(tmp_path):
    (tmp_path / "other").mkdir()
    shutil.copy(libraries_folder(2, "windows") / "cublasLt64_13.dll", tmp_path / "other")
    result = check_under_wine(tmp_path, folders=[tmp_path / "other", libraries_folder(system="windows")])
    assert result.problems == ["library-mix"]
    fix = result["findings"][0]["fixes"][0]
    assert fix["verified"]
    assert fix["commands"][0].startswith("$env:PATH = ")


def test_crash_and_hang(tmp_path):
    faults = "cublasGemmEx=segv,cudnnCreate=hang,nvrtcCompileProgram=abort"
    result = check_under_wine(
        tmp_path, "--timeout", "20", folders=[libraries_folder(system="windows")], STANDIN_FAULTS=faults
    )
    assert result.test("cublas.gemm.fp32")["status"] == "crashed"
    assert result.test("nvrtc.cubin")["status"] == "crashed"
    assert result.test("cudnn.convolution")["status"] == "timed-out"
    assert result.test("cublaslt.bias.fp16")["status"] == "passed"


def test_libraries_are_found_without_the_processor_variable():
    script = (
        "import os; del os.environ['PROCESSOR_ARCHITECTURE']; "
        "from gpu_checkup.binaries.windows_loader import WindowsLoader; print(WindowsLoader({}).machine)"
    )
    assert wine().run_python("-c", script).stdout.strip() == "x86_64"


def test_wine_starts_every_process():
    """A heap this large would lie over Windows' shared page in one start of twenty, were it put at random."""
    if not fixed_addresses():
        unavailable("address randomisation cannot be turned off here")
    source = "from subprocess import *; print(sum(not call('hostname', stdout=DEVNULL) for _ in range(100)))"
    result = wine().run_python("-c", source, variables={"MALLOC_TOP_PAD_": str(32 << 20)})
    assert result.stdout.strip() == "100", result.stderr
