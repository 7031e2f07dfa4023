"""What an install must say beyond its requirements, given what the environment holds."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from gpu_checkup.compat.packages import record_of
from gpu_checkup.compat.requirements import allows, normalised, parse_requirement, requirement_name
from gpu_checkup.compat.versions import numbers
from gpu_checkup.model.actions import Install
from gpu_checkup.model.system import System
from gpu_checkup.model.target import Package, PythonEnvironment
from gpu_checkup.words import _, later

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

# These go into a command, and may come from a stranger's bundle.
_PLAIN = re.compile(r"[A-Za-z0-9][\w.+!-]*", re.ASCII)


class Request(NamedTuple):
    wanted: list[str]  # the requirements, narrowed by what other packages ask of them
    again: list[str]  # requirements that an installer would call met, although the files are wrong
    newest: list[str]  # names without a version, whose installed release is not wanted
    leaving: list[str]  # names that no installer would remove by itself
    limits: list[str]  # the builds that are not meant
    movers: list[str]  # packages that cannot stay as they are
    warnings: list[str]  # about those that no installer can fetch by name


def request_for(install: Install, system: System, environment: PythonEnvironment | None) -> Request:
    packages = environment.packages if environment else {}
    wanted = {requirement_name(each): each for each in install.requirements}
    request = Request(
        list(wanted.values()), [], [], [name for name in install.replaces if name not in wanted], [], [], []
    )
    for name, requirement in wanted.items():
        _judge(request, name, requirement, packages.get(name), install, environment is not None)
    limits: dict[str, SpecifierSet] = {}
    for owner, name, allowed in asked_by_others(packages, {*wanted, *install.replaces}, system):
        if name not in wanted or not (asked := parse_requirement(wanted[name])):
            continue
        pin, so_far = _pin(wanted[name]), limits.get(name, asked.specifier)
        if pin and (pin == _version(packages.get(name)) or allows(allowed, pin)):
            continue
        if not pin and can_be_met(so_far & allowed):
            limits[name] = so_far & allowed
        elif mover := _mover(owner, packages[owner]):
            request.movers.append(mover)
        else:
            text = later("{other} requires {requirement}, and may stop working.")
            request.warnings.append(_(text, other=owner, requirement=f"{name}{allowed}"))
    for name, each in limits.items():
        request.wanted[request.wanted.index(wanted[name])] = re.split("[<>=~!]", wanted[name])[0] + _simplest(
            each
        )
    return request._replace(movers=list(dict.fromkeys(request.movers)))


def follows_its_framework(name: str) -> bool:
    """Its compiled code must match another package. One that brings its own torch follows nothing."""
    record = record_of(name)
    return record is not None and record.built_for is not None and record.mend != "own-torch"


def _mover(name: str, package: Package) -> str | None:
    """Once named, it is moved to a release that fits, or the installer stops with nothing changed."""
    record, release = record_of(name), _version(package).partition("+")[0]
    if follows_its_framework(name) or (record and not release):
        return name
    if record:
        return f"{name}>={release}"
    major, minor, *_rest = (*numbers(release), 0, 0)
    # Far enough back, any package has a release that asks for nothing.
    return f"{name}>={major}.{0 if major else max(minor - 2, 0)}" if package.from_index else None


def can_be_met(limits: "SpecifierSet") -> bool:
    bounds = [part.version.removesuffix(".*") for part in limits]
    return any(allows(limits, each) for each in ("0", *bounds, *(f"{bound}.0.0.1" for bound in bounds)))


def _simplest(limits: "SpecifierSet") -> str:
    """Dozens of packages limit NumPy. Most of that follows from the highest floor and lowest ceiling."""
    parts = sorted(limits, key=lambda part: (numbers(part.version), "=" not in part.operator))
    if exact := [part for part in parts if part.operator == "==" and "*" not in part.version]:
        return str(exact[0])
    floors = [part for part in parts if part.operator in (">", ">=")]
    ceilings = [part for part in parts if part.operator in ("<", "<=")]
    lowest = min(ceilings, key=lambda part: (numbers(part.version), "=" in part.operator), default=None)
    kept = [*floors[-1:], *filter(None, [lowest]), *(part for part in parts if part.operator in ("==", "~="))]
    gaps = (part for part in parts if part.operator == "!=")
    kept += [gap for gap in gaps if all(part.contains(gap.version.removesuffix(".*")) for part in kept)]
    return ",".join(map(str, kept))


def _judge(
    request: Request, name: str, requirement: str, installed: Package | None, install: Install, is_known: bool
) -> None:
    pin, index = _pin(requirement), install.index_url
    is_unwanted = name in install.replaces
    if installed is None and is_known and not (is_unwanted or install.reinstall):
        return
    release, _plus, tag = (installed.version if installed else "").partition("+")
    is_met = not pin or not release or pin in (release, f"{release}+{tag}")
    if installed and installed.installer == "conda" and (pin or is_unwanted):
        request.leaving.append(name)
    elif not is_met:
        return
    elif install.reinstall or install.build:
        is_bare = requirement == name and _version(installed) and install.reinstall
        request.again.append(f"{name}=={_version(installed)}" if is_bare else requirement)
    elif not pin:
        request.newest.extend([name] * (is_unwanted or bool(tag and not index)))
    elif (
        "+" not in pin
        and not index
        and (tag or not release)
        and (is_unwanted or tag)
        and _PLAIN.fullmatch(tag or "cpu")
    ):
        if tag.startswith("cu") and not is_unwanted and len(install.requirements) > 1:
            return  # it is only held where it is, for the sake of another
        # 2.8.0+cpu meets torch==2.8.0. Ruled out, it is replaced once all has been fetched.
        if tag or name == "torch":
            request.limits.append(f"{name}!={pin}+{tag or 'cpu'}")
        else:
            request.again.append(requirement)
    elif is_unwanted or (index and "+" not in pin and not index.endswith(f"/{tag}")):
        request.again.append(requirement)


def asked_by_others(
    packages: dict[str, Package], changing: set[str], system: System
) -> Iterator[tuple[str, str, "SpecifierSet"]]:
    here = {
        "platform_system": system.os.capitalize(),
        "sys_platform": "win32" if system.os == "windows" else system.os,
        "platform_machine": "AMD64" if system.os == "windows" else system.architecture,
        "extra": "",
    }
    for owner, package in packages.items():
        for each in map(parse_requirement, package.requires if _PLAIN.fullmatch(owner) else ()):
            if owner in changing or not each or not each.specifier or normalised(each.name) not in changing:
                continue
            try:
                # Markers of the Python's version would be judged by ours.
                holds = not each.marker or ("python" not in str(each.marker) and each.marker.evaluate(here))
            except (ValueError, KeyError):
                continue
            if holds and all(_PLAIN.fullmatch(part.version.removesuffix(".*")) for part in each.specifier):
                yield owner, normalised(each.name), each.specifier


def _pin(requirement: str) -> str:
    """Empty for a range."""
    pin = requirement.partition("==")[2]
    return "" if "*" in pin else pin


def _version(package: Package | None) -> str:
    return package.version if package and _PLAIN.fullmatch(package.version) else ""
