"""One requirement, in any of the forms that pip takes."""

import os
import re
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import Syntax
from gpu_checkup.recipes.files.text import malformed, quoted
from gpu_checkup.recipes.recipe import Want
from gpu_checkup.words import _

_URL = re.compile(r"(?:[a-z]+\+)?(?:https?|ssh|git|file|ftp)://|git\+git@", re.IGNORECASE)
_PATH = re.compile(r"\.|[/\\~]|[A-Za-z]:[/\\]|[\w.-]+[/\\]|[^\s@]+\.(whl|zip|tar\.gz)\b(?!\s*[=<>~!])")
_LONGEST_REQUIREMENT = 4000


def is_path(text: str) -> bool:
    return bool(_PATH.match(text)) and not _URL.match(text)


def is_wheel(address: str) -> bool:
    return _file_name(address.partition(";")[0].strip()).endswith(".whl")


def parse_want(text: str, location: Location, syntax: Syntax = "requirements") -> Want:
    """Takes "torch>=2", "name @ URL", a bare URL, or a wheel's path."""
    spelled = text
    if _URL.match(text) or is_path(text):
        address, *marker = re.split(r"\s*;\s+|\s+;\s*", text, maxsplit=1)
        address = re.sub(r"\[[\w, -]*\]$", "", address).replace(" ", "%20")
        url = address if _URL.match(address) else f"file:{address}"
        spelled = " ; ".join([f"{_name_in(address)} @ {url}", *marker])
    requirement = _requirement(spelled, text, location)
    source, requirement.url = requirement.url, None
    if not source or not is_wheel(source):
        return Want(requirement, location, text, syntax, url=source)
    wheel = _file_name(source)
    try:
        version = parse_wheel_filename(wheel)[1]
    except InvalidWheelFilename:
        raise malformed(location, _("{name} is not a wheel's name.", name=quoted(wheel))) from None
    requirement.specifier &= f"=={version}"
    return Want(requirement, location, text, syntax, url=source, wheels=(wheel,))


def _requirement(spelled: str, text: str, location: Location) -> Requirement:
    try:
        if len(spelled) <= _LONGEST_REQUIREMENT:
            return Requirement(spelled.rstrip().removesuffix(";"))  # pip takes an empty marker
    except (InvalidRequirement, RecursionError):
        pass
    problem = _("{text} is not a requirement. {hint}", text=quoted(text), hint=_hint(text))
    raise malformed(location, problem)


def _hint(text: str) -> str:
    if not text.isascii():
        stray = next(letter for letter in text if not letter.isascii())
        return _(
            "It holds {letter} (U+{code}), which installers refuse.",
            letter=repr(stray),
            code=f"{ord(stray):04X}",
        )
    if re.match(r"(!|%)?(python\S* -m |uv )?(pip3?|conda) ", text):
        return _("It is a command: keep only its packages, one to a line.")
    if re.fullmatch(r"[\w.-]+ *=[^=].*|[\w.-]+\s+v?\d\S*", text):
        return _("Put == between the name and the version.")
    if re.search(r"[<>~]=?\s*[\w.]+\+", text):
        return _("A build tag, such as +cu126, goes only with ==.")
    return _("One looks like torch==2.8.0.")


def _file_name(address: str) -> str:
    return re.split(r"[/\\]|^file:", unquote(re.split(r"[?#]", address)[0]).rstrip("/"))[-1]


def _name_in(address: str) -> str:
    """The distribution that an address most likely holds."""
    if match := re.search(r"[#&]egg=([\w.-]+)", address):
        name = match[1]
    elif is_wheel(address):
        name = _file_name(address).partition("-")[0]
    else:
        repository = re.split(r"\.git\b|/archive/|/releases/|(?<=\w)@(?!.*[:/].*/)", address)[0]
        name = re.sub(r"-\d.*", "", os.path.splitext(_file_name(repository))[0])
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") or "unnamed"
