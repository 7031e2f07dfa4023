import pytest
from packaging.specifiers import SpecifierSet

from gpu_checkup.compat.requirements import allows

ENDLESS = "1" * 5000  # more digits than Python turns into a number


def test_a_version_is_held_against_its_bounds():
    assert allows(SpecifierSet(">=2.4"), "2.9.0.dev1+cu128")
    assert not allows(SpecifierSet(">=2.4"), "2.3.1")


@pytest.mark.parametrize("version", ["", "unknown", pytest.param(ENDLESS, id="endless")])
def test_what_is_no_version_is_no_mismatch(version):
    assert allows(SpecifierSet(">=2.4"), version)


def test_a_bound_that_is_no_number_rules_nothing_out():
    assert allows(SpecifierSet(f"<{ENDLESS}"), "2.4.0")
