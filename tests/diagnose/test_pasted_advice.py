"""The fix for a pasted message suits the system, the package and the torch that the text shows."""

import re

import pytest

from gpu_checkup.model.gpu import Gpu
from tests.diagnose.cases.settings import watched
from tests.diagnose.reading import advice, findings, first
from tests.support.machines import changed, healthy, passed

LINUX, WINDOWS = "OS: Ubuntu 24.04\nGPU: RTX 3060\n", "OS: Windows 11\nGPU: RTX 3060\n"
TORCH = "torch==2.8.0+cu128\n"
ORDINAL = "RuntimeError: CUDA error: invalid device ordinal"


def check(finding, said, unsaid):
    assert said in advice(finding)
    assert unsaid not in advice(finding)


@pytest.mark.parametrize(
    ("setting", "module", "said", "unsaid"),
    [
        (LINUX + TORCH, "triton", "pip install torch==2.8.0 triton", "triton-windows"),
        (LINUX, "triton", "pip install torch triton", "=="),
        (LINUX + TORCH, "flash_attn", "--no-build-isolation", "--no-deps"),
        (WINDOWS + TORCH, "flash_attn", "ready-made flash-attn wheel", "--no-build-isolation"),
        (WINDOWS + TORCH, "xformers", "torch==2.8.0 xformers --index-url", "ready-made"),
        (WINDOWS, "xformers", "from the index that torch came from", "pip install"),
        (LINUX, "torchvision", "in one command, from one index", "pip install"),
        (LINUX, "vllm", "pip install vllm", "Build and install"),
        (LINUX, "bitsandbytes", "pip install bitsandbytes", "torch=="),
        (LINUX + TORCH, "bitsandbytes", "pip install bitsandbytes==", "torch=="),
        (LINUX, "onnxruntime", "onnxruntime-gpu[cuda,cudnn]", "Build and install"),
        (LINUX + TORCH, "llama_cpp", "-DGGML_CUDA=on", "--no-deps"),
        (LINUX, "faiss", "gpu-checkup advise faiss", "pip install"),
        (LINUX, "paddle", "gpu-checkup advise paddle", "pip install"),
        (LINUX, "cudf", "gpu-checkup advise cudf", "pip install"),
    ],
)
def test_missing_package_is_installed_without_harm_to_torch(setting, module, said, unsaid):
    check(first(f"{setting}ModuleNotFoundError: No module named '{module}'", "package-missing"), said, unsaid)


@pytest.mark.parametrize(
    ("setting", "wanted", "said", "unsaid"),
    [
        (WINDOWS, "triton", "pip install triton-windows", "WSL"),
        (LINUX, "triton", "64-bit Python", "triton-windows"),
        (WINDOWS, "torch", "64-bit Python", "pip install"),
        (LINUX, "tensorflow-gpu", "tensorflow[and-cuda]", "WSL"),
        (LINUX, "tensorflow-gpu==1.15", "64-bit Python", "tensorflow[and-cuda]"),
        (WINDOWS, "tensorflow-gpu==1.15", "64-bit Python", "WSL"),
        (WINDOWS, "nvidia-nccl-cu12", "wsl --install", "pip install"),
        (WINDOWS, "vllm", "wsl --install", "pip install"),
        (LINUX, "vllm", "64-bit Python", "WSL"),
        (LINUX, "torch==2.1.2+cu121", "--extra-index-url https://download.pytorch.org/whl/cu121", "WSL"),
    ],
)
def test_package_without_a_build_gets_the_way_round_that_exists(setting, wanted, said, unsaid):
    text = f"{setting}ERROR: No matching distribution found for {wanted}"
    check(next(each for each in findings(text) if each.id == "no-installable-build"), said, unsaid)


@pytest.mark.parametrize("tag", ["cpu", "rocm5.6", "rocm6.2.4", "xpu"])
@pytest.mark.parametrize("words", ["No matching distribution found for", "Because there is no version of"])
@pytest.mark.parametrize("setting", ["", LINUX, "Looking in indexes: https://x.invalid/whl/cu121\n"])
def test_every_tagged_build_is_sought_on_its_own_index(setting, words, tag):
    (finding,) = (
        each for each in findings(f"{setting}{words} torch==2.6.0+{tag}") if each.severity != "info"
    )
    first_fix = f"{finding.fixes[0].summary} {finding.fixes[0].note}"
    assert f"https://download.pytorch.org/whl/{tag}" in first_fix
    assert "cannot use an NVIDIA GPU" in finding.explanation


def test_amds_own_build_is_not_sought_on_pytorchs_index():
    found = findings("No matching distribution found for torch==2.6.0+rocm6.4.1.git1ded221d")
    assert not any("whl/rocm" in advice(each) for each in found)


@pytest.mark.parametrize("setting", ["", LINUX + TORCH])
@pytest.mark.parametrize(
    "message",
    [
        "nvcc fatal   : Unsupported gpu architecture 'compute_35'",
        "nvcc fatal   : Unsupported gpu architecture 'sm_120'",
        "ValueError: Unknown CUDA arch (8.9) or GPU not supported",
    ],
)
def test_compilers_refusal_is_no_reason_to_replace_a_build(setting, message):
    assert [each.id for each in findings(setting + message) if each.severity != "info"] == [
        "toolkit-mismatch"
    ]


@pytest.mark.parametrize("architecture", ["compute_35", "compute_20"])
def test_architecture_that_nvcc_has_dropped_is_not_called_too_new(architecture):
    text = f"nvcc fatal   : Unsupported gpu architecture '{architecture}'"
    with_torch, without = (first(each + text, "toolkit-mismatch") for each in (LINUX + TORCH, LINUX))
    assert "has dropped" in with_torch.title
    assert with_torch.fixes[0].commands == ("export TORCH_CUDA_ARCH_LIST=8.6",)
    assert without.fixes[0].commands == ()


@pytest.mark.parametrize(("architecture", "toolkits"), [("compute_35", ["11.8"]), ("compute_20", [])])
def test_earlier_toolkit_is_advised_only_if_it_knows_the_users_gpu(architecture, toolkits):
    finding = first(
        f"{LINUX}nvcc fatal   : Unsupported gpu architecture '{architecture}'", "toolkit-mismatch"
    )
    assert re.findall(r"Install CUDA Toolkit (\S+)", advice(finding)) == toolkits


def test_pascal_is_dropped_by_nvcc_13_and_built_by_12_9():
    finding = first("nvcc fatal   : Unsupported gpu architecture 'compute_61'", "toolkit-mismatch")
    assert "has dropped" in finding.title
    assert "CUDA Toolkit 12.9" in advice(finding)


@pytest.mark.parametrize(("folder", "is_condas"), [("/opt/miniconda3/lib", True), ("/usr/lib64", False)])
def test_conda_is_asked_to_update_only_its_own_cxx_runtime(folder, is_condas):
    text = f"{folder}/libstdc++.so.6: version `GLIBCXX_3.4.30' not found"
    assert ("conda install" in advice(first(text, "cxx-runtime"))) == is_condas


@pytest.mark.parametrize(("setting", "is_advised"), [(LINUX, False), (WINDOWS, True)])
def test_visual_cxx_is_suggested_only_on_windows(setting, is_advised):
    found = findings(f"{setting}Cannot dlopen some GPU libraries.")
    assert any("winget" in advice(each) for each in found) == is_advised


@pytest.mark.parametrize(
    ("installed", "message"),
    [
        (["faiss-cpu", "faiss-gpu-cu12"], "AttributeError: module 'faiss' has no attribute 'GpuIndexFlatL2'"),
        (["nvidia-nccl-cu12", "nvidia-nccl-cu13"], "libtorch_cuda.so: undefined symbol: ncclCommResume"),
    ],
)
def test_overlap_is_of_the_packages_that_the_message_concerns(installed, message):
    listing = "".join(f"{name}==1.9.0\n" for name in ("numpy", *installed))
    overlaps = [each.subjects for each in findings(LINUX + listing + message) if each.id == "package-overlap"]
    assert overlaps == [tuple(installed)]


@pytest.mark.parametrize(
    ("text", "suspects"),
    [
        (
            "faiss-gpu-cu12==1.9.0\nmodule 'faiss' has no attribute 'GpuIndexFlatL2'",
            ("faiss-cpu", "faiss-gpu-cu12"),
        ),
        ("libtorch_cuda.so: undefined symbol: ncclCommResume", ("nvidia-nccl-cu12", "nvidia-nccl-cu13")),
    ],
)
def test_overlap_is_suspected_where_the_text_does_not_list_both(text, suspects):
    assert [each.subjects for each in findings(LINUX + text) if each.id == "package-overlap"] == [suspects]


def test_onnx_runtime_gets_its_libraries_for_a_cuda_that_any_recent_driver_runs():
    finding = first(f"{LINUX}[W:onnxruntime] Failed to create CUDAExecutionProvider.", "library-missing")
    assert "for CUDA 12" in finding.fixes[0].summary


def test_separate_download_is_suggested_only_for_a_program_without_python():
    message = "libcublas.so.12: cannot open shared object file: No such file or directory"
    assert "separate download" in advice(
        first(f"./server: error while loading shared libraries: {message}", "library-missing")
    )
    assert "separate download" not in advice(
        first(f"{LINUX}{TORCH}ImportError: {message}", "library-missing")
    )


@pytest.mark.parametrize(
    ("variables", "hidden", "is_advised"),
    [({}, 0, False), ({"CUDA_VISIBLE_DEVICES": "0"}, 0, False), ({"CUDA_VISIBLE_DEVICES": "0"}, 1, True)],
)
def test_program_may_be_right_to_ask_for_a_gpu_that_is_hidden(variables, hidden, is_advised):
    gpus = healthy().gpus + (Gpu(nvml_index=1),) * hidden
    finding = first(watched(ORDINAL, facts=healthy(gpus=gpus, system__variables=variables)), "app-bug")
    assert ("unset CUDA_VISIBLE_DEVICES" in advice(finding)) == is_advised


def test_slurm_job_is_not_told_to_take_the_gpus_of_others():
    variables = {"CUDA_VISIBLE_DEVICES": "0", "SLURM_JOB_ID": "7"}
    facts = healthy(gpus=(*healthy().gpus, Gpu(nvml_index=1)), system__variables=variables)
    assert "unset" not in advice(first(watched(ORDINAL, facts=facts), "app-bug"))


def test_report_to_the_makers_counts_what_passed_on_the_gpu():
    facts = healthy(tests=healthy().tests + passed("cublas.shape.64x32x16.fp16"))
    facts = changed(
        watched("CUDA error: an illegal memory access was encountered", facts=facts),
        pasted__shapes=((64, 32, 16), (8, 8, 8)),
    )
    report = advice(first(facts, "app-bug"))
    assert "3 tests of driver and cublas passed on the GPU." in report
    assert "matrix products, 64x32x16, with" in report
