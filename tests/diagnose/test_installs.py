"""Installs that are damaged, hidden by another module, or overwritten by another package."""

import pytest

from gpu_checkup.model.binary import Resolution
from gpu_checkup.model.experiment import Experiment, Setting
from gpu_checkup.model.integrity import Damage
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.target import Overlap
from tests.diagnose.cases import installs, variants
from tests.diagnose.cases.installs import CUT, CUT_CUBLAS, REFUSED, TORCH_PASSES, code, cpu_torch, shadow
from tests.diagnose.cases.libraries import program
from tests.diagnose.cases.packages import (
    CUDNN,
    JAX,
    SITE,
    cudnn_overlap,
    with_packages,
    with_torch,
)
from tests.diagnose.cases.settings import found, watched
from tests.diagnose.reading import evidence, findings, named, only
from tests.support.machines import changed, commands, failed, passed

CUBLAS = {"torch": "2.14.1", "nvidia-cublas": "13.1.0.3"}
LOST_CUBLAS = (Damage("nvidia-cublas", SITE, ("nvidia/cu13/lib/libcublasLt.so.13",), count=1),)
MIXED = Damage("torch", SITE, replaced=("torch/lib/libc10.so", "torch/lib/libtorch.so"), is_mixed=True)
IMPORT_FAILS = failed("torch.import", "AttributeError: module 'torch' has no attribute 'Tensor'", None)
LOST_ATTRIBUTE = "AttributeError: module 'torch' has no attribute 'ones'"


def torch_with(*resolutions, **fields):
    return with_packages(CUBLAS, Consumer("torch", resolutions, cuda_major=13, version="2.14.1"), **fields)


def test_library_deleted_from_its_wheel_is_reported_once():
    facts = torch_with(Resolution("libcublasLt.so.13", "libcublas.so.13"), python__damage=LOST_CUBLAS)
    assert "nvidia-cublas==13.1.0.3" in commands(only(facts, "library-missing"))[0]


def test_deleted_library_that_another_copy_stands_in_for_is_a_warning():
    other = Resolution("libcublasLt.so.13", "libcublas.so.13", "/usr/local/cuda/lib64/libcublasLt.so.13")
    only(torch_with(other, python__damage=LOST_CUBLAS), "install-damaged", "warning")


def test_damaged_library_is_an_error_only_for_a_package_that_loads_it():
    cudart = Resolution("libcudart.so.13", "libtorch.so", f"{SITE}/nvidia/cu13/lib/libcudart.so.13")
    only(torch_with(cudart, python__damage=CUT_CUBLAS), "install-damaged", "warning")
    only(torch_with(REFUSED, python__damage=CUT_CUBLAS), "install-damaged")


def test_damaged_framework_is_an_error_though_too_little_is_left_to_read():
    only(with_packages({"torch": "2.14.1"}, python__damage=installs.LOST_CODE), "install-damaged")


def test_file_cut_short_in_a_wheel_is_reported_once():
    damage = (Damage("torch", SITE, cut=("torch/lib/libtorch_cuda.so",), count=1),)
    assert (
        only(torch_with(CUT, python__damage=damage), "install-damaged").title
        == "PyTorch is not installed whole"
    )


def test_damaged_library_of_a_spare_back_end_is_passed_over():
    assert named(changed(program(), consumers=(Consumer("app", (CUT,), standby=True),))) == []


def test_damaged_back_end_is_a_warning_beside_a_whole_one():
    whole = Consumer("app", gpu_code=code("sm_89"), cuda_major=12)
    facts = changed(program(), consumers=(whole,), app__damaged=("/opt/llm/cuda_v13/libggml-cuda.so",))
    only(facts, "install-damaged", "warning")
    only(changed(facts, consumers=(changed(whole, resolutions=(CUT,)),), app__damaged=()), "install-damaged")


def test_many_replaced_files_are_a_warning_until_a_test_decides():
    only(with_torch(python__damage=(MIXED,)), "install-damaged", "warning")
    assert named(with_torch(python__damage=(MIXED,), tests=TORCH_PASSES)) == []


def test_shadow_explains_only_its_own_packages_failures():
    facts = with_torch(python__shadows=shadow(), tests=(IMPORT_FAILS, failed("cublas.gemm", "Odd.")))
    hidden, rest = findings(changed(facts, **installs.ON_PYTHONPATH))
    assert (hidden.id, hidden.severity, rest.evidence) == ("module-shadowed", "error", ("cublas.gemm: Odd.",))


def test_other_install_that_works_is_not_mentioned():
    assert named(with_torch(python__shadows=shadow(), tests=TORCH_PASSES)) == []


def test_stray_folder_on_the_path_is_to_be_renamed():
    finding = only(with_torch(python__shadows=shadow(is_installed=False)), "module-shadowed", "warning")
    assert finding.fixes[0].summary == "Rename or move /other/torch"


def test_file_in_the_working_folder_does_not_explain_our_tests():
    here = shadow("working-folder", "/other/torch.py", is_installed=False)
    facts = with_torch(python__shadows=here, tests=(failed("torch.import", "ValueError: odd", None),))
    assert named(facts) == ["test-failed, error", "module-shadowed, warning"]


def test_file_that_a_command_stumbled_over_is_reported_once():
    here = shadow("working-folder", "/other/torch.py", is_installed=False)
    facts = watched(LOST_ATTRIBUTE, facts=with_torch(python__shadows=here), shadows=("/other/torch.py",))
    only(facts, "module-shadowed")


@pytest.mark.parametrize("entry", ["/other/", "../other", "."])
def test_only_the_entry_that_supplies_the_other_install_is_removed(entry):
    facts = cpu_torch({}, python__shadows=shadow(), system__variables={"PYTHONPATH": f"/keep:{entry}"})
    assert commands(only(facts, "module-shadowed")) == ["export PYTHONPATH=/keep"]


def test_entry_of_the_same_name_in_another_folder_is_kept():
    facts = cpu_torch({}, python__shadows=shadow(), system__variables={"PYTHONPATH": "/my/other:/other"})
    assert commands(only(facts, "module-shadowed")) == ["export PYTHONPATH=/my/other"]


def test_experiment_proves_which_of_two_modules_is_at_fault():
    facts = watched("ValueError: odd", shadows=("/app/datasets.py", "/app/random.py"))
    finding = only(found(facts, "command", Setting("module", "random", "/app/random.py")), "module-shadowed")
    assert (finding.files, finding.confidence, finding.fixes[0].verified) == (
        ("/app/random.py",),
        "proven",
        True,
    )


def test_module_that_an_experiment_has_cleared_is_not_blamed():
    facts = watched("AttributeError: module 'utils' has no attribute 'load'", shadows=("/app/utils.py",))
    assert "module-shadowed, error" not in named(
        changed(facts, experiments=(Experiment("command", "nothing"),))
    )
    unfinished = only(changed(facts, experiments=(Experiment("command", "stopped"),)), "module-shadowed")
    assert (unfinished.confidence, "passed" in evidence(unfinished)) == ("likely", False)


@pytest.mark.parametrize(
    ("own", "in_traceback", "is_blamed"),
    [("torch.py", "torch.py", True), ("torch.py", "train.py", False), ("datasets.py", "datasets.py", False)],
)
def test_traceback_convicts_only_a_file_named_like_a_framework(own, in_traceback, is_blamed):
    facts = watched(f'  File "/app/{in_traceback}", line 1\nValueError: odd', shadows=(f"/app/{own}",))
    assert ("module-shadowed, error" in named(facts)) == is_blamed


def test_overwritten_library_explains_the_failures_of_its_user():
    tests = (failed("torch.convolution", "CUDNN_STATUS_NOT_INITIALIZED"),)
    facts = with_torch(others=CUDNN, python__overlaps=cudnn_overlap("nvidia-cudnn-cu12"), tests=tests)
    assert "torch.convolution" in evidence(only(facts, "package-overlap"))


def test_overwritten_framework_explains_its_own_failures():
    fell_back = failed("onnxruntime.matmul", "It ran on the CPU.", error="CPU_FALLBACK")
    only(variants.two_onnxruntimes("onnxruntime", tests=(fell_back,)), "package-overlap")


def test_overwritten_framework_is_not_excused_by_another_that_works():
    facts = variants.two_onnxruntimes("onnxruntime", tests=passed("jax.matmul"))
    only(changed(facts, consumers=(JAX, *facts.consumers)), "package-overlap")


def test_overlap_that_the_gpu_edition_won_and_no_framework_uses_is_only_mentioned():
    names = ("dgl", "dgl-cu117")
    overlap = Overlap(names, "dgl/libdgl.so", names[1:])
    only(
        with_torch(others=dict.fromkeys(names, "0.9.1"), python__overlaps=(overlap,)),
        "package-overlap",
        "info",
    )


def test_damage_to_another_package_does_not_hide_a_cpu_build():
    facts = cpu_torch({"nvidia-cublas": "13.1.0.3"}, python__damage=CUT_CUBLAS)
    assert named(facts) == ["cpu-only-build, error", "install-damaged, warning"]
