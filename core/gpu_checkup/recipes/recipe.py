"""What a file asks an installer to do, in one form for every kind of file."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from gpu_checkup.compat.published import Release
from gpu_checkup.compat.requirements import normalised
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import Image, Syntax
from gpu_checkup.model.target import Installer

Markers = Mapping[str, str]


class Source(NamedTuple):
    """A place where the installer looks for wheels."""

    url: str
    kind: Literal["default", "extra", "links"]  # --index-url, --extra-index-url, --find-links
    location: Location


@dataclass(frozen=True)
class Want:
    requirement: Requirement
    location: Location
    text: str  # as it is written
    syntax: Syntax = "requirements"
    role: Literal["install", "constraint", "override"] = "install"
    bound_to: Source | None = None  # the only index that it may come from
    ignored: Source | None = None  # an index that is named for it in a way that the installer passes over
    url: str | None = None  # where it is taken from, in place of an index
    wheels: tuple[str, ...] | None = None  # the only files that may be installed, where they are named
    release: Release | None = None  # what was read from that file itself
    has_hashes: bool = False  # so only the tool that wrote the line can change it

    @property
    def name(self) -> str:
        return normalised(self.requirement.name)

    @property
    def is_editable(self) -> bool:
        return self.syntax not in ("lock", "conda", "wheel") and not self.has_hashes


class Unread(NamedTuple):
    """Something that may install GPU packages, and that reading cannot follow."""

    location: Location
    reason: str


@dataclass
class Step:
    """One run of an installer."""

    location: Location
    installer: Installer = "pip"
    wants: list[Want] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    removes: list[str] = field(default_factory=list)
    provides: list[str] = field(default_factory=list)  # packages that it installs in builds that are unknown
    # A lock file's packages depend on the platform, and are installed as they stand.
    locked: Callable[[Markers], Iterable[Want]] | None = None
    no_dependencies: bool = False
    upgrade: bool = False
    reinstall: bool = False
    merges_indexes: bool = False  # uv does only when told to; pip always does
    isolated_builds: bool = True
    build_settings: str = ""  # CMAKE_ARGS and --config-settings
    image: Image | None = None  # where it runs
    unread: list[Unread] = field(default_factory=list)


@dataclass
class Recipe:
    """Everything that goes into one environment."""

    path: str
    steps: list[Step] = field(default_factory=list)
    python: str | None = None  # the version that it sets
    requires_python: str | None = None
    python_location: Location | None = None
    may_fetch_python: bool = False  # its installer gets another Python where `python` does not suit
    image: Image | None = None  # where the result runs
    extras: tuple[str, ...] = ()  # those that it offers
    has_chosen_extras: bool = False
    unread: list[Unread] = field(default_factory=list)


class Choices(NamedTuple):
    """What the user would tell the installer or the builder."""

    extras: tuple[str, ...] = ()
    build_arguments: Mapping[str, str] = {}
