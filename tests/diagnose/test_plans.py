"""Which libraries, images and drivers a plan can count on."""

import pytest

from gpu_checkup.model.plan import Image, Plan, PlannedBuild
from tests.diagnose.cases.packages import with_packages, with_torch
from tests.diagnose.cases.plans import DEVEL, IMAGE, LINE, ORT, TORCH, package, planned
from tests.diagnose.reading import named, only
from tests.support.machines import changed


def test_windows_driver_numbered_above_the_last_series_still_belongs_to_it():
    facts = planned(TORCH, capability=(7, 0), driver=("581.57", (13, 0)))
    assert named(changed(facts, system__os="windows")) == []


def test_extension_of_another_cuda_is_no_mismatch_once_wheels_bring_that_cuda():
    assert named(planned(TORCH, package("vllm", "0.20.0", "13.0"), cublas=(12, 13))) == []


def test_compiler_need_not_be_of_torchs_cuda_for_a_package_that_does_not_use_torch():
    image = changed(DEVEL, cuda="13.0")
    llama = package("llama-cpp-python", "0.3.16", None, source_build=PlannedBuild(image, True, True))
    assert named(planned(TORCH, llama, image=image)) == []


def test_library_that_needs_cudnn_must_get_it():
    paddle = package("paddlepaddle-gpu", "2.6.2", "11.8", cudnn=8)
    assert (
        "cuDNN 8"
        in only(planned(paddle, image=changed(IMAGE, cuda="11.8", cudnn=None)), "library-missing").title
    )


def test_cublas_alone_does_not_bring_cudnn():
    finding = only(planned(ORT, cublas=(12,)), "library-missing", "warning")
    assert finding.title == "Nothing here installs cuDNN 9 for ONNX Runtime"


@pytest.mark.parametrize(
    "unknown",
    [{"cublas": None, "cudnn": None}, {"image": Image("company/base", LINE, is_known=False)}],
    ids=["wheels", "image"],
)
def test_library_is_not_missed_where_something_unknown_may_bring_it(unknown):
    assert named(planned(ORT, **unknown)) == []


def test_cuda_image_is_judged_alone_only_if_no_package_was_left_out():
    assert named(planned(image=IMAGE)) == []
    only(planned(image=IMAGE, not_looked_up=("my-model",)), "not-tested", "info")


def test_environment_is_said_to_hold_no_gpu_package_only_if_so():
    facts = with_torch()
    installed = (Plan(path="/home/user/venv", is_installed=True),)
    assert named(changed(facts, plans=installed)) == []
    assert only(with_packages({}, plans=installed), "not-tested", "info").title.endswith(
        "holds no GPU package"
    )
