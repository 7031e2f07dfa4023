import pytest

from gpu_checkup.compat import drivers


@pytest.mark.parametrize(
    ("version", "os", "cuda"),
    [
        ("535.183.01", "linux", (12, 2)),
        ("580.65.06", "linux", (13, 0)),
        ("572.61", "windows", (12, 8)),
        ("576.02", "windows", (12, 9)),
        ("617.14", "windows", (13, 4)),
        ("700.10", "linux", None),
        ("", "linux", None),
        ("9" * 5000, "linux", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_cuda_version_of_driver(version, os, cuda):
    assert drivers.cuda_version_of_driver(version, os) == cuda


def test_floors_and_ptx():
    assert drivers.minimum_driver(12, "linux") == "525.60.13"
    assert drivers.minimum_driver(12, "windows") == "527.41"
    assert drivers.driver_for_toolkit((12, 8), "windows") == "570.65"
    assert drivers.driver_for_toolkit((13, 4), "linux") == "615"
    assert drivers.cuda_of_ptx_isa((8, 5)) == (12, 5)


def test_what_is_newer_than_the_data_is_unknown():
    assert drivers.minimum_driver(14, "linux") is None
    assert drivers.driver_for_toolkit((14, 0), "linux") is None
    assert drivers.cuda_of_ptx_isa((10, 0)) is None
    assert drivers.first_driver_branch((14, 0)) is drivers.last_driver_branch((14, 0)) is None


def test_branches_and_kernel_modules():
    assert [drivers.last_driver_branch(gpu) for gpu in [(3, 5), (7, 0), (7, 5)]] == [470, 580, None]
    assert drivers.first_driver_branch((12, 0)) == 570
    assert [drivers.supports_open_module(gpu) for gpu in [(7, 0), (7, 5)]] == [False, True]
    assert [drivers.needs_open_module(gpu) for gpu in [(9, 0), (10, 0)]] == [False, True]


def test_versions_compare_as_numbers():
    assert drivers.driver_meets("525.147.05", "525.60.13")
    assert drivers.driver_meets("525", "525.60.13")
    assert not drivers.driver_meets("526.98", "527.41")
