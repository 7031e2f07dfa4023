"""Names of distributions, and requirements. `packaging` is imported on first use, as it is slow to load."""

from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.requirements import Requirement
    from packaging.specifiers import SpecifierSet


@lru_cache(4096)
def normalised(name: str) -> str:
    from packaging.utils import canonicalize_name

    return canonicalize_name(name)


@lru_cache(1024)
def parse_requirement(text: str) -> "Requirement | None":
    """None for what is no requirement. Every caller gets the same object, and must not change it."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def requirement_name(text: str) -> str:
    """The normalised name of the distribution that a requirement asks for."""
    requirement = parse_requirement(text)
    return normalised(requirement.name if requirement else text.strip())


def allows(allowed: "SpecifierSet", version: str) -> bool:
    """True also for a version that is none, of which nothing can be said."""
    from packaging.version import Version

    try:
        return allowed.contains(Version(version), prereleases=True)
    except ValueError:  # also from a number with thousands of digits, on either side
        return True
