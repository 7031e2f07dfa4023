"""What an installer is offered: each release of a distribution on one index, for one platform."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from gpu_checkup.compat.builds import Build, builds_of
from gpu_checkup.compat.packages import Era, PackageRecord, matching_names, record_of, records
from gpu_checkup.compat.published import Release, Wheels, published
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.compat.wheel_tags import takes_python
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.gpu import Capability
from gpu_checkup.model.plan import Basis

_GENERATION_IN_NAME = re.compile(r"-cu(?:da)?(1\d)(?:x|\d|-plugin)?$")


@dataclass(frozen=True)
class Offer:
    name: str
    version: Version  # with the tag that its index adds
    index: str | None = None  # "cu126" or "cpu" for PyTorch's, or another's address; None for PyPI
    requires: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()  # on packages that it does not bring in
    bounds: tuple[str, ...] = ()  # on those that it brings, and that the tables do not follow
    pythons: str | None = "py3"  # wheel tags; None when there is no wheel for the platform
    requires_python: str | None = None
    glibc: str | None = None
    has_source: bool = False
    yanked: bool = False
    # Architectures by CUDA version. They are empty for code that is compiled as it runs, or that is unknown.
    code: dict[str, str] = field(default_factory=dict, hash=False)
    oldest_gpu: Capability | None = None
    cudnn: int | None = None
    ptx_isa: str | None = None
    cpu_only: bool = False
    basis: Basis = "unknown"
    is_listed: bool = True  # false for one that is only assumed to exist
    is_confirmed: bool = True  # false when it should not be advised

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def record(self) -> PackageRecord | None:
        return owner_of(self.name)

    @property
    def has_code_of_its_own(self) -> bool:
        """Whether this distribution holds ready-made GPU code, as others of its releases show."""
        return _holds_code(self.name)

    def has_extra(self, extra: str) -> bool:
        """True also where its metadata was not read."""
        return not self.requires or any(f"extra == '{extra}'" in each for each in self.requires)

    def takes_python(self, machine: Machine) -> bool:
        if not machine.python or not self.requires_python:
            return True
        # A bare "3.14" stands for a recent patch release.
        full = machine.python if machine.python.count(".") > 1 else f"{machine.python}.99"
        return _specifiers(self.requires_python).contains(full)

    def has_wheel_for(self, machine: Machine) -> bool:
        if self.pythons is None or (machine.glibc and self.glibc and pair(machine.glibc) < pair(self.glibc)):
            return False
        return not machine.python or takes_python(self.pythons, machine.python, machine.free_threaded)

    def is_installable(self, machine: Machine) -> bool:
        return self.takes_python(machine) and (self.has_source or self.has_wheel_for(machine))

    def build(self, beside: tuple[int, ...] = ()) -> Build | None:
        """None without GPU code. Of several, the one that it would take beside a torch with that CUDA."""
        if not self.code:
            return None
        versions = sorted(self.code, key=numbers)
        suitable = [each for each in versions if numbers(each)[:1] == beside[:1]] or versions
        cuda = next(
            (each for each in reversed(suitable) if not beside or numbers(each) <= beside), suitable[0]
        )
        record = self.record
        pins_libraries = self.name in ("torch", "tensorflow") or not self.code[cuda]
        return Build(
            package=record.install_name if record else self.name,
            version=self.version.public,
            cuda=numbers(cuda),
            install=(self.name + "=={version}",),
            python="3.0-3.99",
            free_threaded="3.0-3.99",
            glibc="0",
            architectures=tuple(self.code[cuda].split()),
            oldest_gpu=self.oldest_gpu or (0, 0),
            newest_libraries=not pins_libraries,
            index=f"cu{cuda.replace('.', '')}" if self.name == "torch" else None,
        )


@cache
def owner_of(name: str) -> PackageRecord | None:
    named = (
        each for each in records().values() if name in (each.install_as, *each.aliases, *each.companions)
    )
    return record_of(name) or next(named, None)


@cache
def _holds_code(name: str) -> bool:
    table = published(name)
    return any(wheels.code for each in (table.releases if table else ()) for wheels in each.wheels.values())


def generation_in(name: str) -> int | None:
    """12 for cudf-cu12 or cupy-cuda12x."""
    match = _GENERATION_IN_NAME.search(name)
    return int(match[1]) if match else None


@cache
def _specifiers(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return SpecifierSet()


@cache
def pypi_offers(name: str, os: str, architecture: str) -> tuple[Offer, ...]:
    """Newest first, whether they have a wheel for the platform or not."""
    table = published(name)
    releases = table.releases if table else ()
    return tuple(offer_of(name, release, os, architecture, releases) for release in releases)


def offer_of(
    name: str, release: Release, os: str, architecture: str, others: tuple[Release, ...] = ()
) -> Offer:
    platform, record = f"{os}-{architecture}", owner_of(name)
    wheels = release.wheels.get(platform) or release.wheels.get("any")
    requires = wheels.requires if wheels and wheels.requires is not None else release.requires
    offer = Offer(
        name,
        Version(release.version),
        requires=(*(requires or ()), *(record.stacking.needs if record else ())),
        bounds=wheels.bounds if wheels and wheels.bounds is not None else release.bounds,
        pythons=wheels.python if wheels else None,
        requires_python=release.requires_python,
        glibc=wheels.glibc if wheels else None,
        has_source=release.source,
        yanked=release.yanked,
    )
    read = wheels if wheels and wheels.code is not None else _sibling(release, platform, others)
    if read is None or read.code is None:
        return as_stated(offer, os, architecture)
    is_portable = bool(others) and platform not in release.wheels
    if is_portable and not (read.code and os == "windows"):  # pure Python, or Linux's libraries mislabelled
        return replace(offer, code=read.code, basis="wheel")
    code = {} if is_portable else read.code
    return replace(
        offer,
        code=code,
        cudnn=read.cudnn or as_stated(offer, os, architecture).cudnn,
        ptx_isa=read.ptx_isa,
        cpu_only=not code and bool(others),
        basis="wheel" if read is wheels else "sibling",
    )


def _sibling(release: Release, platform: str, others: tuple[Release, ...]) -> Wheels | None:
    """The nearest release of the same series whose binaries were read."""
    version = numbers(release.version)
    series = version[: 3 if version[:2] == (0, 0) else 2]
    found = [
        (abs(sum(numbers(each.version)) - sum(version)), at, wheels)
        for at, each in enumerate(others)
        if numbers(each.version)[: len(series)] == series
        and (wheels := each.wheels.get(platform))
        and wheels.code is not None
    ]
    return min(found)[2] if found else None


def as_stated(offer: Offer, os: str, architecture: str) -> Offer:
    """With what the records and its name say of its build."""
    record, version, generation = offer.record, offer.version.public, generation_in(offer.name)
    if record is None or offer.name in record.companions:
        return offer
    if record.is_cpu_only_on(os, version) or (offer.name == "torch" and os == "windows"):
        return replace(offer, cpu_only=True, basis="stated")
    holders = record.gpu_distributions if not record.stacking.source_fetches_wheels else ()
    if not generation and holders and not matching_names(holders, [offer.name]):
        return offer
    era, builds = _era_of(record, version), _recorded_builds(record, os, architecture)
    offer = replace(offer, cudnn=era.cudnn)
    own = [
        each
        for each in builds
        if each.stands_for(version) and each.on_pypi and generation in (None, each.cuda[0])
    ]
    if own:  # several, where one wheel serves two generations, as Numba's does
        glibc = max(offer.glibc, own[0].glibc, key=numbers) if offer.glibc else None
        code = {dotted(each.cuda): " ".join(each.architectures) for each in own}
        oldest = min(each.oldest_gpu for each in own)
        return replace(offer, code=code, glibc=glibc, oldest_gpu=oldest, basis="stated")
    cuda = era.cuda if generation in (None, pair(era.cuda or "")[0]) else str(generation)
    oldest = max(pair(era.oldest_gpu or record.stacking.oldest_gpu or ""), _oldest_gpu_of(cuda))
    basis: Basis = "unknown" if offer.has_code_of_its_own and offer.pythons else "stated"
    return replace(offer, code={cuda: ""} if cuda else {}, oldest_gpu=oldest, basis=basis)


def _era_of(record: PackageRecord, version: str) -> Era:
    era = next((each for each in reversed(record.history) if numbers(each.since) <= numbers(version)), None)
    return Era("0") if era is None or (era.through and pair(version) > pair(era.through)) else era


def _recorded_builds(record: PackageRecord, os: str, architecture: str) -> tuple[Build, ...]:
    return builds_of(record.install_name, os, architecture) if record.builds or record.name == "torch" else ()


def _oldest_gpu_of(cuda: str | None) -> Capability:
    rows = load_table("architectures")["capabilities"].items()
    dropped = [pair(name) for name, row in rows if cuda and pair(row.get("last", "99")) < pair(cuda)]
    oldest_dropped = max((each for each in dropped if each[0] < 10), default=(0, -1))
    return oldest_dropped[0], oldest_dropped[1] + 1


def own_index_offers(name: str, os: str, architecture: str) -> Iterator[Offer]:
    record = owner_of(name)
    for row in record.stacking.own_index if record and name in record.gpu_distributions else ():
        if f"{os}-{architecture}" in row.platforms:
            code, oldest = {row.cuda: ""}, pair(row.oldest_gpu)
            yield Offer(
                name,
                Version(row.version),
                row.url,
                pythons=row.python,
                code=code,
                oldest_gpu=oldest,
                basis="stated",
            )
