"""Whether a build fits the GPU and the driver."""

import pytest

from gpu_checkup.model.binary import Resolution
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.program import Program
from gpu_checkup.model.results import Run
from gpu_checkup.model.unknown import NOT_RECORDED
from tests.diagnose.cases import libraries, variants
from tests.diagnose.cases.failing_tests import only_ptx, with_second_gpu
from tests.diagnose.cases.installs import ERROR_35, code, cpu_torch, package
from tests.diagnose.cases.packages import JAX, cpu, driver, jax_packages, with_packages, with_torch
from tests.diagnose.cases.settings import NO_KERNEL, watched
from tests.diagnose.reading import advice, evidence, findings, first, named, only, wording
from tests.support.machines import changed, failed, healthy, library, not_starting, passed

NEW_PTX = "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
SITE = "/venv/lib/python3.12/site-packages"
GUARDED = "only if torch.version.cuda is None"


def test_back_end_that_the_program_would_not_choose_need_not_fit():
    spare = Consumer("app", cuda_major=13, gpu_code=code("sm_90"), standby=True)
    assert named(healthy(consumers=(spare,))) == []


def test_gpu_newer_than_the_tables_is_an_error_only_once_a_test_fails():
    only(with_torch(gpu=(14, 0)), "gpu-too-new-for-build", "warning")
    only(with_torch(gpu=(14, 0), tests=(failed("torch.elementwise", NO_KERNEL),)), "gpu-too-new-for-build")


def test_missing_code_on_the_second_gpu_is_not_laid_on_the_first():
    cupy = Consumer("cupy", cuda_major=11, version="13.6.0")
    facts = with_packages({"cupy-cuda11x": "13.6.0"}, cupy, tests=(failed("cupy.matmul", "Odd."),))
    facts = with_second_gpu(facts, failed("cupy.matmul", NO_KERNEL, 1), name="RTX 5090", capability=(12, 0))
    finding = next(each for each in findings(facts) if each.id == "gpu-too-new-for-build")
    assert (finding.severity, finding.title) == ("warning", "CuPy needs a newer build for RTX 5090")
    assert "RTX 4060" not in evidence(finding)


def test_cuda_13_has_no_code_for_pascal_whatever_the_package_holds():
    finding = only(changed(libraries.cupy(), gpus=with_torch(gpu=(6, 1)).gpus), "gpu-too-old-for-build")
    assert "CUDA 13 has no code for it" in evidence(finding)


def test_another_build_comes_before_a_new_driver_once_the_drivers_cuda_is_known():
    finding = only(with_torch(**driver(NOT_RECORDED, (12, 6))), "driver-too-old")
    assert "/cu126" in wording(finding.fixes[0])


def test_error_35_is_believed_where_the_programs_cuda_is_unknown():
    numba, tests = Consumer("numba", version="0.68.0"), (failed("numba.kernel", ERROR_35),)
    facts = with_packages({"numba": "0.68.0"}, numba, tests=tests, **driver("535.104.05", (12, 2)))
    assert only(facts, "driver-too-old").confidence == "proven"


@pytest.mark.parametrize(("test", "names_release"), [("nvrtc.ptx", True), ("jax.matmul", False)])
def test_nvrtcs_release_speaks_only_for_its_own_ptx(test, names_release):
    runs = (Run("nvrtc", notes={"nvrtc_version": "13.1"}),)
    facts = healthy(tests=(*healthy().tests, failed(test, NEW_PTX)), runs=runs)
    assert ("CUDA (13.1)" in only(facts, "ptx-too-new").explanation) == names_release


def test_newer_ptx_is_no_fault_in_a_package_that_computes():
    facts = only_ptx((9, 2))
    assert named(changed(facts, tests=facts.tests + passed("llm.layer"))) == []


@pytest.mark.parametrize(("tests", "severity"), [(libraries.COMPUTES, "info"), ((), "warning")])
def test_nvrtc_that_lacks_the_gpu_matters_less_once_the_framework_has_computed(tests, severity):
    nvrtc = libraries.own("libnvrtc.so.13")
    facts = libraries.cupy(Resolution(nvrtc.name, None, nvrtc.path), libraries=[nvrtc], tests=tests)
    facts = changed(
        facts,
        tests=(*facts.tests, failed("nvrtc.cubin", libraries.NO_ARCHITECTURE)),
        runs=(*facts.runs, Run("nvrtc", 0, (nvrtc.path,))),
    )
    only(facts, "nvrtc-unsupported-gpu", severity)


def test_programs_own_file_is_blamed_before_nvidias():
    cublas = library("/usr/local/cuda/lib64/libcublasLt.so.11")
    held = {"/app/libown.so": code("sm_75"), cublas.path: code("sm_70", "sm_75")}
    facts = watched(NO_KERNEL, facts=healthy(libraries=(cublas,)), gpu_code=held)
    assert first(facts, "gpu-too-new-for-build").title.startswith("libown.so has no code")


@pytest.mark.parametrize(
    "path", ["/usr/local/cuda/lib64/libcublas.so.11", f"{SITE}/nvidia/x/lib/libnpp.so.11"]
)
def test_nobody_is_told_to_compile_nvidias_library(path):
    finding = first(watched(NO_KERNEL, gpu_code={path: code("sm_75")}), "gpu-too-new-for-build")
    assert advice(finding).startswith("Install a release of")
    assert "compile" not in advice(finding)


def test_framework_that_a_command_loaded_gets_another_build():
    held = {f"{SITE}/torch/lib/libtorch_cuda.so": code("sm_75")}
    finding = first(watched(NO_KERNEL, gpu_code=held), "gpu-too-new-for-build")
    assert finding.fixes[0].summary.startswith("Install PyTorch")


def test_cpu_build_is_right_for_a_computer_without_a_gpu():
    facts = not_starting(None, adapters=(), python=cpu_torch({}).python, consumers=cpu_torch({}).consumers)
    only(facts, "no-nvidia-gpu")


def test_program_with_a_damaged_back_end_is_not_called_a_cpu_build():
    facts = variants.FAULTS["a program without CUDA"][1]
    finding = only(changed(facts, app__damaged=("/opt/llm/libggml-cuda.so",)), "install-damaged")
    assert finding.title == "libggml-cuda.so is damaged"


@pytest.mark.parametrize(("name", "severity"), [("comfyui", "error"), (None, "info")])
def test_cpu_torch_beside_jax_is_an_error_for_a_program_known_to_use_torch(name, severity):
    facts = cpu_torch(jax_packages("0.9.0"), JAX, program=Program(title="It", name=name))
    assert f"cpu-only-build, {severity}" in named(facts)


def test_torchs_build_is_no_evidence_about_another_package():
    facts = with_torch("2.14.1+cu130", {"onnxruntime": "1.30.0"}, cpu("onnxruntime", "1.30.0"))
    assert only(facts, "cpu-only-build", "info").evidence == (
        "None of ONNX Runtime's GPU files is installed.",
    )


@pytest.mark.parametrize(
    ("message", "is_guess"),
    [
        ("AssertionError: Torch not compiled with CUDA enabled", False),
        (">>> torch.cuda.is_available()\nFalse", True),
    ],
)
def test_torch_is_replaced_unchecked_only_where_the_text_says_that_it_lacks_cuda(message, is_guess):
    found = findings(f"OS: Windows 11\nGPU: RTX 3060\n{message}")
    finding = next(each for each in found if each.id == "cpu-only-build")
    assert (GUARDED in wording(finding.fixes[0])) == is_guess
    assert not finding.fixes[0].note or not finding.fixes[0].note.endswith("None")


def test_text_that_names_no_framework_gets_the_likeliest_ones_fix():
    found = findings("OS: Windows 11\nGPU: RTX 3060\nCUDA is not available")
    finding = next(each for each in found if each.id == "cpu-only-build")
    assert finding.fixes[0].summary.startswith("If it uses PyTorch")


def test_switch_of_a_framework_explains_only_that_frameworks_failures():
    tests = (failed("jax.matmul", "It ran on the CPU.", error="CPU_FALLBACK"), failed("cublas.gemm", "Odd."))
    facts = with_packages(jax_packages("0.9.0"), JAX, tests=tests, system__variables={"JAX_PLATFORMS": "cpu"})
    hidden, rest = findings(facts)
    assert (hidden.id, hidden.severity, rest.id) == ("gpu-hidden", "error", "test-failed")
    assert "jax.matmul" in evidence(hidden)
    assert rest.evidence == ("cublas.gemm: Odd.",)


def test_switch_of_a_framework_does_not_explain_an_import_that_fails():
    tests = (failed("jax.import", "ValueError: odd", None),)
    facts = with_packages(jax_packages("0.9.0"), JAX, tests=tests, system__variables={"JAX_PLATFORMS": "cpu"})
    assert named(facts) == ["test-failed, error", "gpu-hidden, warning"]


def test_jetson_orin_runs_a_graphics_cards_code_only_from_cuda_13_2():
    assert named(with_torch("2.14.1+cu132", gpu=(8, 7))) == []
    only(with_torch("2.14.1+cu130", gpu=(8, 7)), "gpu-too-new-for-build")


def test_torchs_cuda_does_not_vouch_for_another_packages_code_on_an_orin():
    facts = with_torch("2.14.1+cu132", {"sim": "1.0"}, package("sim", "sm_80"), gpu=(8, 7))
    assert only(facts, "gpu-too-new-for-build", "warning").subjects == ("sim",)
