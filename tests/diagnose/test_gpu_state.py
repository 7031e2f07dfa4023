"""A GPU that is faulty, full, slow, idle or one of several."""

import pytest

from gpu_checkup.model.gpu import GpuProcess
from gpu_checkup.model.speed import Rival
from gpu_checkup.model.system import Memory, Xid
from gpu_checkup.model.unknown import NOT_RECORDED
from tests.diagnose.cases.failing_tests import FULL, GPU, failing, with_second_gpu
from tests.diagnose.cases.packages import WINDOWS, with_torch
from tests.diagnose.cases.performance import COPIES, DESKTOP, HUNG_NCCL, LOST_COPY, NCCL_CUDA_ERROR, TRAINING
from tests.diagnose.reading import advice, findings, named, only, wording
from tests.support.machines import GIB, changed, commands, failed, healthy, not_starting
from tests.support.performance import measured, two_gpus, watched, with_tests

NO_MEMORY = "CUDA_ERROR_OUT_OF_MEMORY"
ECC = "CUDA_ERROR_ECC_UNCORRECTABLE"
GSP_TIMEOUT = Xid(119, "0000:01:00", "NVRM: Xid (PCI:0000:01:00): 119, Timeout waiting for RPC from GSP")


def test_memory_error_in_a_library_is_the_hardwares():
    only(failing("cublas.gemm", ECC), "hardware-fault")


def test_hardware_fault_explains_nothing_on_another_gpu():
    facts = with_second_gpu(failing("cublas.gemm", "Odd."), failed("driver.memory", ECC, 1))
    fault, rest = findings(facts)
    assert (fault.id, rest.id, rest.evidence) == ("hardware-fault", "test-failed", ("cublas.gemm: Odd.",))


def test_old_memory_errors_do_not_explain_a_failing_library():
    facts = failing("cublas.gemm", "Odd.", uncorrected_ecc_errors=3)
    assert named(facts) == ["test-failed, error", "hardware-fault, warning"]


@pytest.mark.parametrize(
    ("cause", "message", "state"),
    [
        ("gpu-memory-full", NO_MEMORY, FULL),
        ("gpu-busy", "CUDA_ERROR_DEVICE_UNAVAILABLE", {"compute_mode": "exclusive"}),
    ],
)
def test_old_memory_errors_do_not_explain_a_gpu_that_others_hold(cause, message, state):
    facts = failing("driver.context", message, uncorrected_ecc_errors=3, **state)
    assert named(facts) == [f"{cause}, error", "hardware-fault, warning"]
    assert named(changed(failing("driver.context", message, **state), kernel__xids=(GSP_TIMEOUT,))) == [
        f"{cause}, error"
    ]


def test_faulty_gpu_may_call_itself_busy():
    only(failing("driver.context", "CUDA_ERROR_DEVICE_UNAVAILABLE", row_remap_failed=True), "hardware-fault")


def test_xid_that_driver_bugs_also_give_counts_only_if_the_driver_fails():
    only(changed(failing("cublas.gemm", "Odd."), kernel__xids=(GSP_TIMEOUT,)), "test-failed")
    only(changed(failing("driver.context", "Odd."), kernel__xids=(GSP_TIMEOUT,)), "hardware-fault")


def test_out_of_memory_is_believed_unless_the_gpu_is_known_to_have_room():
    only(failing("cublas.gemm", NO_MEMORY), "test-failed")
    finding = only(failing("cublas.gemm", NO_MEMORY, memory_free=NOT_RECORDED), "gpu-memory-full")
    assert (finding.confidence, finding.evidence) == ("likely", (f"cublas.gemm: {NO_MEMORY}",))


def test_gpu_without_room_for_a_context_explains_all_that_fails_on_it():
    odd = failed("cublas.gemm", "Odd.")
    only(with_tests(failing("driver.context", NO_MEMORY, **FULL), odd), "gpu-memory-full")
    only_large_work_fails = with_tests(failing("cudnn.convolution", NO_MEMORY, **FULL), odd)
    assert named(only_large_work_fails) == ["gpu-memory-full, error", "test-failed, error"]


def test_largest_holder_of_memory_is_listed_first():
    processes = (GpuProcess(1, "Xorg", GIB // 8), GpuProcess(2, "game"), GpuProcess(3, "ollama", 7 * GIB))
    finding = only(failing("driver.context", NO_MEMORY, processes=processes, **FULL), "gpu-memory-full")
    assert [line.split()[0] for line in finding.evidence[1:4]] == ["ollama", "Xorg", "game"]


def test_no_page_file_is_needed_with_memory_to_spare():
    assert named(with_torch(system=changed(WINDOWS, memory=Memory(64 * GIB, 0)))) == []


def test_command_names_the_gpu_by_nvidia_smis_number():
    facts = measured(clock_mhz=1000, limiters=("clock-setting",))
    finding = only(changed(facts, gpus=(changed(GPU, nvml_index=2),)), "gpu-slow", "warning")
    assert commands(finding)[0] == "sudo nvidia-smi -i 2 -rgc"


def test_busy_program_is_named_though_our_rates_are_normal():
    assert "python" in only(measured(load_before=97, rivals=(TRAINING,)), "gpu-slow", "warning").title
    assert named(measured(load_before=25, rivals=(changed(TRAINING, load=25),))) == []


def test_program_of_unknown_load_is_named_only_if_it_is_alone():
    def title(*rivals):
        return only(measured(pace=0.45, load_before=100, rivals=rivals), "gpu-slow", "warning").title

    python, xorg = (Rival(each.process) for each in (TRAINING, DESKTOP))
    assert title(python).startswith("python (process 4242) is using")
    assert title(xorg, python).startswith("Another program is using")


def test_hot_gpu_is_slowed_by_heat_though_it_also_meets_its_power_cap():
    facts = measured(clock_mhz=1200, celsius=88, limiters=("heat", "power-cap"))
    assert "because of heat" in only(facts, "gpu-slow", "warning").title


def test_battery_is_blamed_for_low_rates_at_a_normal_clock():
    assert "battery" in only(measured(pace=0.2, power_source="battery"), "gpu-slow", "warning").title


def test_power_cap_does_not_excuse_slow_memory():
    facts = measured(clock_mhz=1400, limiters=("power-cap",))
    rates = facts.speeds[0].rates

    def slow(*kinds):
        lowered = (
            changed(each, measured=each.measured / 5) if each.kind in kinds else each for each in rates
        )
        return named(changed(facts, speeds=(changed(facts.speeds[0], rates=tuple(lowered)),)))

    assert slow("memory") == ["gpu-slow, warning"]
    assert slow("fp32", "fp16") == []


def test_idle_gpu_is_not_blamed_on_the_program_when_a_cause_is_known():
    on_the_cpu = watched(attribution="none", frameworks=("torch",))
    only(changed(with_torch(gpu=(6, 1)), command=on_the_cpu.command), "gpu-too-old-for-build")
    with_a_remark = changed(on_the_cpu, system__variables={"CUDA_LAUNCH_BLOCKING": "1"})
    assert named(with_a_remark) == ["gpu-not-used, warning", "gpu-slow, info"]


def test_nccls_settings_are_removed_but_not_its_logging():
    variables = {"NCCL_DEBUG": "INFO", "NCCL_ALGO": "Tree", "CUDA_VISIBLE_DEVICES": "0,1"}
    facts = with_tests(two_gpus(system__variables=variables), *COPIES, HUNG_NCCL)
    assert only(facts, "multi-gpu-communication").fixes[0].commands == ("unset NCCL_ALGO",)


def test_lost_copies_are_worked_round_where_nccl_was_not_tested():
    finding = only(with_tests(two_gpus(), LOST_COPY), "multi-gpu-communication")
    assert finding.fixes[0].commands == ("export NCCL_P2P_DISABLE=1",)


def test_only_nccls_cuda_errors_follow_from_a_build_that_lacks_the_gpu():
    unfit = with_torch(gpu=(6, 1))
    only(with_tests(unfit, NCCL_CUDA_ERROR), "gpu-too-old-for-build")
    assert named(with_tests(unfit, HUNG_NCCL)) == [
        "gpu-too-old-for-build, error",
        "multi-gpu-communication, warning",
    ]


def test_missing_gpus_are_counted_unless_none_works_for_a_known_reason():
    only(not_starting(802, expected_gpus=8), "fabric-manager-down")
    worn = healthy(expected_gpus=2, gpus=(changed(GPU, uncorrected_ecc_errors=3),))
    assert named(worn) == ["gpu-missing, error", "hardware-fault, warning"]


@pytest.mark.parametrize(
    ("others", "is_hidden"), [((changed(GPU, cuda_index=None, nvml_index=1),), True), ((), False)]
)
def test_variable_is_blamed_for_a_missing_gpu_only_if_the_driver_has_more(others, is_hidden):
    facts = healthy(expected_gpus=2, gpus=(GPU, *others), system__variables={"CUDA_VISIBLE_DEVICES": "0"})
    assert ("unset CUDA_VISIBLE_DEVICES" in advice(only(facts, "gpu-missing"))) == is_hidden


def test_small_shared_memory_is_mentioned_to_torch_on_several_gpus():
    docker = {"system__container": "docker", "system__shared_memory": 64 << 20}
    assert named(with_torch(**docker)) == []
    assert named(two_gpus(**docker)) == []
    assert "--shm-size" in advice(only(with_second_gpu(with_torch(**docker)), "shared-memory-small", "info"))


def test_driver_is_replaced_for_a_wrong_result_but_not_for_an_unsearched_failure():
    wrong = failed("driver.kernel", "The sums differ.", error="WRONG_RESULT")
    assert wording(only(with_tests(healthy(), wrong), "test-failed").fixes[0]).startswith("Restart")
    assert "Restart" not in advice(only(failing("driver.kernel", "Odd."), "test-failed"))


def test_nccls_cuda_error_is_its_own_where_nothing_else_is_wrong():
    facts = with_tests(two_gpus(), *COPIES, NCCL_CUDA_ERROR)
    assert only(facts, "multi-gpu-communication").title == "NCCL does not work"
