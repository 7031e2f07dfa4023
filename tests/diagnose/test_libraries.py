"""Which absent or mixed libraries matter, and which copy the fix keeps."""

import pytest

from gpu_checkup.model.binary import MissingSymbols, Resolution
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.target import Command, Package
from tests.diagnose.cases.installs import code, package
from tests.diagnose.cases.libraries import (
    COMPUTES,
    CUBLAS,
    CUBLAS_LT,
    FAILS,
    IMPORT_FAILS,
    TOOLKIT,
    UNFOUND,
    cupy,
    foreign,
    onnxruntime,
    own,
    program,
)
from tests.diagnose.cases.packages import SITE, WINDOWS, with_packages
from tests.diagnose.reading import advice, evidence, findings, named, only
from tests.support.machines import changed, commands, failed, healthy, library

BY_NAME = Resolution("libcublas.so.13", None, optional=True)
STRAY_LT = foreign("libcublasLt.so.13")
OTHER = "/opt/other/lib"


def found(file, reason="ld-library-path"):
    return Resolution(file.name, "core.so", file.path, reason)


def test_spare_back_end_and_bare_system_need_nothing():
    assert named(changed(program(), consumers=(Consumer("app", (UNFOUND,), standby=True),))) == []
    assert named(healthy(consumers=(Consumer("system", (UNFOUND,)),))) == []


def test_library_that_the_process_loaded_is_not_missing():
    assert named(cupy(UNFOUND, loaded=[CUBLAS], tests=COMPUTES[:1])) == []


def test_drivers_library_is_left_to_the_drivers_tests():
    assert named(cupy(Resolution("libcuda.so.1", "core.so"))) == []


def test_add_on_may_load_what_it_needs_but_not_cudas_libraries():
    def needing(name):
        return with_packages(
            {"sim": "1.0"}, package("sim", "sm_89", resolutions=(Resolution(name, "sim.so"),))
        )

    assert named(needing("libsim_core.so")) == []
    only(needing("libcublas.so.12"), "library-missing", "warning")


def test_import_vouches_for_other_libraries_but_not_for_cudas():
    assert named(cupy(Resolution("libcupy_own.so", "core.so"), tests=COMPUTES[:1])) == []
    only(cupy(UNFOUND, tests=COMPUTES[:1]), "library-missing")


@pytest.mark.parametrize(
    "facts",
    [
        program("libcufft.so.12", resolutions=(changed(BY_NAME, name="libcufft.so.12"),)),
        changed(program("libcublas.so.13"), consumers=(Consumer("app", (BY_NAME,), gpu_code=code("sm_89")),)),
        program("libnvrtc.so.13", resolutions=(BY_NAME,)),
    ],
    ids=["it can compute without cuFFT", "it has kernels of its own", "only a library of it would ask"],
)
def test_name_that_a_program_can_do_without(facts):
    assert named(facts) == []


def test_name_is_a_spare_where_another_back_end_has_its_libraries():
    facts = program("libcublas.so.13", resolutions=(BY_NAME,))
    cudart = library("/opt/llm/libcudart.so.12")
    assert named(changed(facts, consumers=(*facts.consumers, Consumer("app", (found(cudart),))))) == []
    only(
        changed(facts, consumers=(changed(facts.consumers[0], resolutions=(BY_NAME, found(cudart))),)),
        "library-missing",
        "warning",
    )


def test_delay_loaded_library_is_a_programs_only_route():
    delayed = Resolution("cublas64_12.dll", "server", optional=True)
    facts = changed(program(kind="pe", resolutions=(delayed,)), system=WINDOWS)
    assert "beside the program" in advice(only(facts, "library-missing", "warning"))


@pytest.mark.parametrize("name", ["nvrtc64_100.dll", "nvrtc64_123_0.dll"])
def test_nvrtc_name_that_only_resembles_a_real_one(name):
    only(program(name, kind="pe"), "app-wrong-library-name")


def test_wrong_name_is_shown_the_file_that_it_misses():
    files = [library(f"{TOOLKIT}/{name}") for name in ("libcudart.so.12", "libnvrtc.so.12")]
    facts = changed(
        program("nvrtc64_120_0.dll", resolutions=tuple(map(found, files))), libraries=tuple(files)
    )
    assert f"It would find {TOOLKIT}/libnvrtc.so.12" in evidence(only(facts, "app-wrong-library-name"))


def test_environments_own_copy_is_the_one_put_on_the_path():
    facts = cupy(UNFOUND, libraries=[library(f"{OTHER}/libcublas.so.13"), CUBLAS], tests=IMPORT_FAILS)
    assert only(facts, "library-not-on-path").files == (CUBLAS.path,)


def test_library_that_cannot_be_opened_is_named_and_not_the_one_that_asked():
    message = "libcudnn_graph.so.9: cannot open shared object file, needed by libcudnn_ops.so.9"
    assert only(cupy(tests=(failed("cupy.convolution", message),)), "library-missing").subjects == (
        "libcudnn_graph.so.9",
    )


def test_cudnns_list_of_names_is_read_as_one_versioned_library():
    names = "libcudnn_ops.so.9.1.0, libcudnn_ops.so.9.1, libcudnn_ops.so.9, libcudnn_ops.so"
    message = f"Unable to load any of {{{names}}}"
    finding = only(cupy(tests=(failed("cupy.convolution", message),)), "library-missing")
    assert finding.subjects == ("libcudnn_ops.so.9",)


def test_failure_to_open_a_file_that_is_not_cudas_names_no_part_of_cuda():
    facts = cupy(tests=(failed("cupy.matmul", "libfoo.so.1: cannot open shared object file"),))
    assert "It is part of" not in evidence(findings(facts)[0])


@pytest.mark.parametrize(
    ("name", "driver", "wheel"),
    [
        ("libcudnn.so.8", (13, 0), "nvidia-cudnn-cu12"),  # no cuDNN 8 was made for CUDA 13
        ("libcudnn.so.9", (13, 0), "nvidia-cudnn-cu13"),
        ("libcudnn.so", (12, 4), "nvidia-cudnn-cu12"),  # any would do, so one that the driver runs
    ],
)
def test_cudnn_is_of_the_generation_beside_it_where_there_is_one(name, driver, wheel):
    consumer = package("sim", "sm_89", cuda_major=None, resolutions=(Resolution(name, "sim.so"),))
    facts = with_packages({"sim": "1.0"}, consumer, libraries=(CUBLAS,), driver__cuda_version=driver)
    assert wheel in commands(only(facts, "library-missing", "warning"))[0]


@pytest.mark.parametrize(("version", "remedy"), [("1.30.0", "preload_dlls()"), ("1.20.1", "import torch")])
def test_preloading_is_advised_in_a_way_that_the_release_has(version, remedy):
    facts = onnxruntime("path")
    facts = changed(facts, consumers=(changed(facts.consumers[0], version=version),))
    assert remedy in advice(only(facts, "library-not-on-path", "info"))


def test_preloading_is_not_advised_for_a_build_that_is_to_be_replaced():
    only(
        changed(onnxruntime("path"), driver__version="550.54.14", driver__cuda_version=(12, 4)),
        "driver-too-old",
    )


def test_mix_is_foreseen_from_the_files():
    facts = cupy(found(CUBLAS, "path"), found(STRAY_LT), libraries=[CUBLAS, STRAY_LT])
    finding = only(facts, "library-mix")
    assert finding.evidence[0].startswith("Would load")
    assert commands(finding)[0] == "unset LD_LIBRARY_PATH"


def test_foreseen_mix_gives_way_to_what_was_loaded():
    foreseen = found(CUBLAS, "path"), found(STRAY_LT)
    assert named(cupy(*foreseen, libraries=[STRAY_LT], loaded=[CUBLAS, CUBLAS_LT], tests=COMPUTES)) == []
    assert (
        named(changed(cupy(*foreseen, libraries=[CUBLAS, STRAY_LT]), command=Command(("python",), 0))) == []
    )


def test_variable_is_not_blamed_for_a_file_that_rpath_chose():
    facts = cupy(found(CUBLAS, "runpath"), found(STRAY_LT, "rpath"), libraries=[CUBLAS, STRAY_LT])
    assert "unset LD_LIBRARY_PATH" not in advice(only(facts, "library-mix"))


def test_folder_that_holds_half_a_library_is_the_first_to_go():
    half = library(f"{OTHER}/libcublasLt.so.13", "13.1.0", entries=(OTHER,))
    facts = cupy(loaded=[foreign("libcublas.so.13"), half], libraries=[STRAY_LT], tests=FAILS)
    finding = only(changed(facts, system__variables={"LD_LIBRARY_PATH": f"{OTHER}:{TOOLKIT}"}), "library-mix")
    assert commands(finding) == [f"export LD_LIBRARY_PATH={TOOLKIT}", f"export LD_LIBRARY_PATH={OTHER}"]


def test_systems_copy_is_kept_where_a_variable_brings_the_other_half():
    system = library("/usr/lib/x86_64-linux-gnu/libcublas.so.13", "13.1.0")
    assert commands(only(cupy(loaded=[system, STRAY_LT], tests=FAILS), "library-mix")) == [
        "unset LD_LIBRARY_PATH",
        f"export LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu:{TOOLKIT}",
    ]


def test_wheel_is_installed_again_only_if_its_file_was_replaced():
    def mixed(other):
        facts = cupy(loaded=[CUBLAS, other], tests=FAILS)
        packages = {**facts.python.packages, "nvidia-cublas": Package("13.1.0.3")}
        return advice(only(changed(facts, python__packages=packages), "library-mix"))

    assert "nvidia-cublas==13.1.0.3" in mixed(changed(CUBLAS_LT, version="13.3.0", altered=True))
    assert "pip" not in mixed(STRAY_LT)


def test_missing_functions_are_a_finding_of_their_own_only_in_another_library():
    def titles(provider):
        lacks = (MissingSymbols("core.so", provider.path, ("newFunction",)),)
        facts = cupy(loaded=[CUBLAS, STRAY_LT, provider], lacks=lacks, tests=IMPORT_FAILS)
        return [each.title for each in findings(facts) if each.id == "library-mix"]

    halves = "Parts of cuBLAS come from different installs"
    assert titles(STRAY_LT) == [halves]
    assert titles(foreign("libnvJitLink.so.13")) == [halves, "The nvJitLink that gets loaded is too old"]


@pytest.mark.parametrize(
    ("loaded", "on_disk"),
    [
        (foreign("libcufft.so.12"), own("libcurand.so.10")),
        (foreign("libcufft.so.12", "13.1.0"), own("libcufft.so.12")),
        (foreign("libcufft.so.12"), library(f"{OTHER}/libcufft.so.12", "13.1.0")),
        (own("libcufft.so.12"), library(f"{SITE}/jax/libcufft.so.12", "13.3.0")),
    ],
    ids=["it has no copy of its own", "of the same release", "both are strangers", "both are its own"],
)
def test_failure_is_not_laid_on_a_copy_that_displaces_nothing(loaded, on_disk):
    only(cupy(loaded=[loaded], libraries=[on_disk], tests=FAILS), "test-failed")
