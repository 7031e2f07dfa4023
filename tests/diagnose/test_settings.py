"""Variables, limits and tools of the user's, and what an experiment with them explains."""

import pytest

from gpu_checkup.model.experiment import Experiment, Setting
from gpu_checkup.model.system import Limit
from gpu_checkup.model.target import Command
from tests.diagnose.cases.installs import TORCH_PASSES
from tests.diagnose.cases.packages import TRITON, WINDOWS, with_torch
from tests.diagnose.cases.settings import FORCED, NO_JIT, NO_KERNEL, found, watched, without_jit
from tests.diagnose.cases.variants import triton
from tests.diagnose.reading import advice, evidence, findings, named, only
from tests.support.machines import GIB, changed, failed, healthy, passed
from tests.support.performance import with_tests

NO_JIT_SETTING = Setting("variable", "CUDA_DISABLE_PTX_JIT", "1")
BAD_ALLOCATOR = "RuntimeError: Unrecognized CachingAllocator option: max_split"
LIMITED = {"address-space": Limit(9 * GIB, 9 * GIB)}


@pytest.mark.parametrize(
    ("variables", "blamed"),
    [
        (["PYTORCH_CUDA_ALLOC_CONF"], ["PYTORCH_CUDA_ALLOC_CONF"]),
        (["PYTORCH_ALLOC_CONF"], ["PYTORCH_ALLOC_CONF"]),
        ([], []),
    ],
)
def test_only_a_variable_that_is_set_is_blamed(variables, blamed):
    tests = (failed("torch.elementwise", BAD_ALLOCATOR),)
    facts = with_torch(tests=tests, system__variables=dict.fromkeys(variables, "max_split:128"))
    assert [name for each in findings(facts) if each.id == "bad-setting" for name in each.subjects] == blamed


def test_two_settings_that_break_it_together_get_one_fix():
    finding = only(found(watched(NO_KERNEL), "command", FORCED, NO_JIT_SETTING), "bad-setting")
    assert "CUDA_FORCE_PTX_JIT" in finding.title
    assert finding.title.endswith("break it")
    (fix,) = finding.fixes
    assert fix.commands == ("unset CUDA_FORCE_PTX_JIT", "unset CUDA_DISABLE_PTX_JIT")
    assert "~/.bashrc" in fix.note


def test_what_cured_the_command_comes_before_what_cured_our_test():
    facts = watched(NO_KERNEL, facts=without_jit())
    ours, its = found(facts, "driver.kernel", NO_JIT_SETTING), found(facts, "command", FORCED)
    both = findings(changed(facts, experiments=ours.experiments + its.experiments))
    assert [each.subjects for each in both] == [("CUDA_FORCE_PTX_JIT",), ("CUDA_DISABLE_PTX_JIT",)]


def test_setting_that_stops_cuda_explains_whatever_the_command_printed():
    facts = healthy(
        tests=(*healthy().tests[:2], failed("driver.context", "CUDA_ERROR_MPS_CONNECTION_FAILED"))
    )
    cured = found(
        watched("ValueError: odd", facts=facts),
        "driver.context",
        Setting("variable", "CUDA_MPS_PIPE_DIRECTORY"),
    )
    assert "command.exit" in evidence(only(cured, "bad-setting"))


def test_setting_that_breaks_only_our_own_kernel_is_a_warning_while_torch_works():
    only(
        found(with_torch(tests=(NO_JIT, *TORCH_PASSES)), "driver.kernel", NO_JIT_SETTING),
        "bad-setting",
        "warning",
    )
    only(found(with_torch(tests=(NO_JIT,)), "driver.kernel", NO_JIT_SETTING), "bad-setting")


def test_limit_on_addresses_is_not_blamed_for_a_full_gpu():
    full = changed(healthy().gpus[0], memory_free=GIB // 8)
    facts = with_tests(
        healthy(gpus=(full,), system__limits=LIMITED), failed("driver.context", "CUDA_ERROR_OUT_OF_MEMORY")
    )
    only(facts, "gpu-memory-full")


def test_cache_that_cannot_be_written_is_the_only_one_named():
    detail = "The compile cache /home/u/.triton (TRITON_CACHE_DIR) cannot be written to: Permission denied."
    facts = with_torch(tests=(failed("triton.kernel", detail, error="CACHE_NOT_WRITABLE"),))
    assert only(facts, "bad-setting", "warning").subjects == ("TRITON_CACHE_DIR",)


def test_search_is_not_suggested_a_second_time():
    facts = healthy(command=Command(("make",), 2, "Error 2"))
    assert "--find-cause" in advice(only(facts, "not-tested", "info"))
    searched = changed(facts, experiments=(Experiment("command", "nothing"),))
    assert "--find-cause" not in advice(only(searched, "not-tested", "info"))


def test_missing_compiler_is_foreseen_for_a_triton_that_has_not_run():
    def with_triton(**fields):
        return with_torch("2.14.1+cu130", {"triton": "3.6.0"}, TRITON, **fields)

    assert "build-essential" in advice(only(with_triton(system__tools={}), "build-tools-missing", "info"))
    assert named(with_triton()) == []
    assert named(with_triton(system__tools={}, tests=passed("triton.kernel"))) == []


def test_embedded_python_is_told_which_headers_go_where():
    message = "fatal error: Python.h: No such file or directory"
    facts = triton(message, system=WINDOWS, python__prefix=r"C:\ComfyUI\python_embeded")
    assert r"full Python 3.12 into C:\ComfyUI\python_embeded" in advice(
        only(facts, "build-tools-missing", "warning")
    )
