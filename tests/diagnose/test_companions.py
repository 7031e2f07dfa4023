"""Packages that must suit torch or NumPy, and what a program says that it needs."""

import pytest

from gpu_checkup.model.binary import Resolution
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.program import Program
from gpu_checkup.model.target import Package, TorchBuild
from tests.diagnose.cases.installs import TORCH_2_2, TORCH_PASSES, XFORMERS_WARNING, with_log
from tests.diagnose.cases.packages import (
    JAX,
    WINDOWS,
    bitsandbytes,
    jax_packages,
    with_packages,
    with_torch,
)
from tests.diagnose.cases.programs import needing
from tests.diagnose.reading import advice, evidence, findings, first, named, only
from tests.support.machines import changed, commands, failed

ODD = failed("cublas.gemm", "Odd.")
OLD_XFORMERS = {"xformers": Package("0.0.30", requires=("torch==2.7.0",))}
NO_NMS = "RuntimeError: operator torchvision::nms does not exist"


@pytest.mark.parametrize(
    ("facts", "test"),
    [
        (with_torch(others=OLD_XFORMERS), "xformers.attention"),
        (with_packages(jax_packages("0.9.2"), JAX), "jax.matmul"),
        (bitsandbytes("121", "128", version="0.45.0"), "bitsandbytes.quantise"),
        (with_torch(*TORCH_2_2), "torch.numpy"),
    ],
    ids=["xformers", "JAX's plug-in", "bitsandbytes", "NumPy"],
)
def test_mismatch_explains_its_own_failure_and_no_other(facts, test):
    mismatch, rest = findings(changed(facts, tests=(*facts.tests, failed(test, "It broke."), ODD)))
    assert (mismatch.id, mismatch.severity, mismatch.confidence) == ("package-mismatch", "error", "proven")
    assert (rest.id, rest.evidence) == ("test-failed", ("cublas.gemm: Odd.",))


def test_old_bitsandbytes_with_a_neighbouring_file_is_a_warning_until_it_fails():
    only(bitsandbytes("132", version="0.48.0"), "package-mismatch", "warning")
    only(
        bitsandbytes("132", version="0.48.0", tests=(failed("bitsandbytes.quantise", "Odd."),)),
        "package-mismatch",
    )


def test_torch_from_pypi_has_its_cuda_only_in_its_own_files():
    facts = with_torch(others={"torch": "2.14.1", "torchvision": "0.29.1+cpu"})
    assert "torch is 2.14.1+cu130" in evidence(only(facts, "package-mismatch"))


def test_pin_on_torch_is_not_judged_without_torch():
    assert named(with_packages(OLD_XFORMERS)) == []


def test_remark_about_torch_does_not_hide_a_companion_that_does_not_fit():
    facts = with_torch(others={"torchvision": "0.29.1+cpu"}, gpu=(14, 0))
    assert named(facts) == ["package-mismatch, error", "gpu-too-new-for-build, warning"]


def test_extension_may_need_another_cuda_for_a_part_that_it_loads_on_demand():
    needs = (
        Resolution("libcudart.so.13", "_C.so", "/venv/nvidia/cu13/lib/libcudart.so.13"),
        Resolution("libcudart.so.12", "_extra.so", optional=True),
    )
    assert (
        named(with_torch("2.14.1+cu130", {"vllm": "0.20.0"}, Consumer("vllm", needs, version="0.20.0"))) == []
    )


def test_companion_of_a_torch_that_must_go_gets_the_same_fix():
    found = findings(f"OS: Ubuntu 24.04\nGPU: RTX 5090\ntorch==2.5.1+cu121\ntorchvision==0.19.0\n{NO_NMS}")
    assert {each.id for each in found} == {"package-mismatch", "gpu-too-new-for-build"}
    assert commands(found[0]) == commands(found[1])
    assert "torch==2.5.1" not in advice(found[0])


def test_newest_triton_is_not_advised_since_torch_pins_its_own():
    text = "torch==2.6.0\nImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'"
    finding = first(text, "package-mismatch")
    assert "newest" not in advice(finding)
    assert "in the build for your torch" in advice(finding)


def test_log_of_a_passing_test_counts_only_for_a_mismatch():
    facts = with_torch(tests=TORCH_PASSES)
    assert (
        named(with_log(facts, "torch", "UserWarning: FP16 is not supported on CPU; using FP32 instead")) == []
    )
    assert named(with_log(facts, "cublas", XFORMERS_WARNING)) == []


def test_program_without_its_framework_gets_a_command_that_installs_it():
    facts = with_packages({}, program=Program(title="ComfyUI", name="comfyui", folder="/ai/ComfyUI"))
    assert "pip install torch==" in commands(only(facts, "program-needs-more"))[0]


def test_pack_cannot_have_a_command_made_for_it():
    assert commands(only(needing(packages=("torch",)), "program-needs-more")) == []


def test_torch_without_metadata_is_still_installed():
    facts = changed(needing(packages=("torch", "einops")), python__torch=TorchBuild("2.9.1+cu128", "12.8"))
    assert only(facts, "program-needs-more").subjects == ("einops",)


def test_need_that_is_marked_for_one_system_counts_only_there():
    facts = needing(packages=("triton-windows; sys_platform == 'win32'",))
    assert named(facts) == []
    only(changed(facts, system=WINDOWS), "program-needs-more")


def test_newest_bitsandbytes_is_advised_with_torch_held_in_place():
    failure = "CUDA Setup failed despite GPU being available."
    text = f"torch==2.6.0\nlibbitsandbytes_cuda124.so not found\n{failure}"
    assert "--upgrade torch==2.6.0 bitsandbytes" in advice(first(text, "package-mismatch"))
