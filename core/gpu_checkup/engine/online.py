"""Asking a real resolver, for releases that are newer than the tables. It builds and installs nothing."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from gpu_checkup.advice.offers import Offer, generation_in, pypi_offers
from gpu_checkup.advice.torch_index import is_on_torch_index
from gpu_checkup.compat.published import published_names
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.versions import numbers, pair
from gpu_checkup.errors import InputError
from gpu_checkup.installer.uv import Uv, UvError
from gpu_checkup.model.advice import Machine
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.words import _

_NEWEST_MANYLINUX = 40  # that uv has a name for
_MOST_LEFT_OUT = 12


class Unsolvable(Exception):
    """The resolver's own explanation."""


class Solution(NamedTuple):
    pins: dict[str, str]
    unbuilt: list[str]  # left out, because only building them tells what they need
    needed_by: dict[str, tuple[str, ...]]


class Online:
    def __init__(self, uv: Uv) -> None:
        self._uv = uv

    def solve_as_if_building(
        self, lines: Sequence[str], machine: Machine, constraints: Sequence[str], overrides: Sequence[str]
    ) -> Solution:
        """Held to wheels, uv silently takes an older release where the newest needs a source release."""
        found = self.solve(lines, machine, constraints, overrides)
        for name, newest in self.solve(lines, machine, constraints, overrides, alone=True).pins.items():
            if found.pins.get(name, newest) != newest:
                held = [*constraints, f"{name}=={newest}"]
                with suppress(Unsolvable):  # another package holds it back
                    other = self.solve(lines, machine, held, overrides)
                    if set(other.unbuilt) - set(found.unbuilt):
                        found, constraints = other, held
        return found

    def solve(
        self,
        lines: Sequence[str],
        machine: Machine,
        constraints: Sequence[str] = (),
        overrides: Sequence[str] = (),
        alone: bool = False,
    ) -> Solution:
        options = ["--python-platform", _platform(machine), *["--no-deps"] * alone]
        options += ["--python-version", machine.python] if machine.python else []
        left_out: list[str] = []
        while True:
            files = {"constraints": constraints, "overrides": overrides, "excludes": left_out}
            flags = [
                word
                for name, each in files.items()
                if each
                for word in (f"--{name}", self._uv.listing(name, each))
            ]
            try:
                pins = self._uv.graph(lines, [*options, *flags])
            except UvError as error:
                if not error.is_conflict:
                    raise InputError(_("The index could not be asked: {reason}", reason=error)) from None
                unbuilt = [name for name in error.without_wheels if name not in left_out]
                if not unbuilt or len(left_out) > _MOST_LEFT_OUT:
                    raise Unsolvable(str(error)) from None
                left_out += unbuilt
            else:
                versions = {each.name: each.version for each in pins}
                return Solution(versions, left_out, {each.name: each.needed_by for each in pins})


@contextmanager
def online() -> Iterator[Online]:
    with tempfile.TemporaryDirectory(prefix="gpu-checkup-", ignore_cleanup_errors=True) as folder:
        yield Online(Uv.for_user(user_variables(), folder))


def _platform(machine: Machine) -> str:
    if machine.os == "windows":
        return f"{machine.architecture}-pc-windows-msvc"
    minor = min(pair(machine.glibc)[1] if machine.glibc else _NEWEST_MANYLINUX, _NEWEST_MANYLINUX)
    return f"{machine.architecture}-manylinux_2_{minor if minor >= 31 else 28 if minor >= 28 else 17}"


def later_offers(pins: dict[str, str], machine: Machine) -> tuple[Offer, ...]:
    """Those that the tables lack, each taken to be built like the last release before it that they have."""
    generations = {generation_in(name) for name in pins if name.startswith("nvidia-cudnn")} - {None}
    offers = []
    for name in published_names().intersection(pins):
        try:
            version = Version(pins[name])
        except InvalidVersion:
            continue
        known = pypi_offers(name, machine.os, machine.architecture)
        earlier = [each for each in known if each.version < version and each.pythons]
        if version.local or not earlier or any(each.version == version for each in known):
            continue
        code = earlier[0].code
        if (
            is_on_torch_index(name)
            and code
            and len(generations) == 1
            and {numbers(each)[0] for each in code} != generations
        ):
            code = {str(*generations): ""}  # a new generation: nothing of the old one holds
        requires = tuple(
            f"{each}=={pins[each].partition('+')[0]}" for each in _names_required(earlier[0]) if each in pins
        )
        offers.append(
            replace(
                earlier[0],
                version=version,
                requires=requires,
                bounds=(),
                pythons="py3",
                requires_python=None,
                code=code,
                yanked=False,
                is_listed=False,
            )
        )
    return tuple(offers)


def _names_required(offer: Offer) -> list[str]:
    return list(dict.fromkeys(map(requirement_name, offer.requires)))
