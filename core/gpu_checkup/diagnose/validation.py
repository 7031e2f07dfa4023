"""Whatever goes into a command is checked as the kind of thing that it claims to be.

Quoting keeps a word from becoming shell syntax. It does not keep `x @ https://…` from being a download, a
leading dash from being an option, or a network share from supplying the program. A bundle or a pasted text
is a stranger's, so a fix made from one also installs only what our own records name.
"""

import re
from functools import cache

from msgspec.structs import replace

from gpu_checkup.compat.packages import known_distributions, records
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.variables import is_allowed_variable
from gpu_checkup.model.actions import (
    Action,
    CondaInstall,
    Install,
    Prepend,
    Remove,
    Run,
    SetVariable,
    ShellLine,
    Snippet,
)
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Fix
from gpu_checkup.model.strings import strings_in
from gpu_checkup.model.target import PythonEnvironment
from gpu_checkup.words import _

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,100}[A-Za-z0-9])?"
_VERSION = r"v?\d[A-Za-z0-9.!+_*-]{0,80}"
_CLAUSE = rf" ?(?:[=~!<>]=|[<>]) ?{_VERSION}"
_REQUIREMENT = rf"{_NAME}(?:\[{_NAME}(?:,{_NAME})*\])?(?:{_CLAUSE}(?:,{_CLAUSE})*)?"
_A_FILE = re.compile(r"\.(?:whl|zip|tar|t?gz|bz2|xz|egg|conda)(?:$|[\[=<>~! ])", re.IGNORECASE)
_CONDA_SPEC = rf"{_NAME}(?:[=<>][\w.*=<>,]{{1,80}})?"
_PYTHON = r"(?!-)(?:.*[\\/])?(?:[\w.-]*python|pypy|mayapy|hython)[\d.]*[tdmw]?(?:\.exe|\.bat)?"
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SHARE = re.compile(r"""(?:^|[;="' ]|(?<!^[A-Za-z])(?<!https):)(?:[\\/]{2}[^\\/]|\\\?\?\\)""")
# What our own fixes install, and no record describes.
_TOOLS = ("numpy", "ninja", "pip", "setuptools", "wheel", "packaging", "jaxlib", "mkl", "intel-openmp")


def is_from_a_stranger(facts: Facts) -> bool:
    return facts.from_bundle or facts.is_text_only


def with_sound_names(facts: Facts) -> Facts:
    """A stranger's facts, less the names and paths that no computer would have given."""
    if not is_from_a_stranger(facts):
        return facts
    packs = tuple(
        replace(pack, fixes=tuple(replace(each, command=(), line=None) for each in pack.fixes))
        for pack in facts.packs
    )
    return replace(facts, python=facts.python and _sound_environment(facts.python), packs=packs)


def _sound_environment(python: PythonEnvironment) -> PythonEnvironment:
    packages = {
        # A package that is said to come from an index would be named in a command.
        name: replace(
            package, version=package.version * _matches(_VERSION, package.version), from_index=False
        )
        for name, package in python.packages.items()
        if _matches(_NAME, name)
    }
    overlaps = tuple(
        each
        for each in python.overlaps
        if all(_matches(_NAME, name) for name in (*each.packages, *each.intact))
    )
    is_python = _is_local(python.python) and _matches(_PYTHON, python.python.lower())
    return replace(
        python,
        python=python.python if is_python else "python",
        prefix=python.prefix if _is_local(python.prefix) else "",
        project=python.project if _is_local(python.project or "") else None,
        packages=packages,
        overlaps=overlaps,
    )


def validated(fix: Fix, facts: Facts) -> Fix:
    """The fix, or its advice without any command."""
    if all(_is_sound(action, facts) for action in fix.actions):
        return fix
    note = _("No command is given, since it would hold a name, an address or a path that cannot be trusted.")
    return Fix(fix.summary, note=note)


def _is_sound(action: Action, facts: Facts) -> bool:
    is_stranger = is_from_a_stranger(facts)
    match action:
        case Install():
            return _is_sound_install(action, facts)
        case Remove(packages):
            return all(_matches(_NAME, name) for name in packages)
        case CondaInstall(specs):
            return all(_matches(_CONDA_SPEC, spec) and not _A_FILE.search(spec) for spec in specs)
        case ShellLine():
            return True
        case Snippet(path=path):
            return not (is_stranger and path) or _is_local(path or "")
        case SetVariable(name, None):
            return _matches(r"[A-Za-z_]\w*", name)
        case SetVariable(name) | Prepend(name) if not _may_set(name, is_stranger):
            return False
        case Run(words) if is_stranger and not (words and _is_local(words[0])):
            return False
    # Also any kind of action that is added later.
    return not is_stranger or not any(
        _CONTROL.search(text) or _SHARE.search(text) for _field, text in strings_in(action)
    )


def _may_set(variable: str, is_stranger: bool) -> bool:
    return is_allowed_variable(variable) if is_stranger else _matches(r"[A-Za-z_]\w*", variable)


def _is_sound_install(install: Install, facts: Facts) -> bool:
    if not all(_matches(_REQUIREMENT, each) and not _A_FILE.search(each) for each in install.requirements):
        return False
    if not all(_matches(_NAME, name) for name in install.replaces):
        return False
    if not facts.from_bundle and facts.pasted is None:
        return True
    # A text that was checked here may also mend what is installed here.
    here = facts.python.packages if facts.python and not is_from_a_stranger(facts) else {}
    names = map(requirement_name, install.requirements)
    settings = (word for pair in (install.build.settings if install.build else ()) for word in pair)
    return (
        all(name in here or _our_packages().fullmatch(name) for name in names)
        and (install.index_url is None or _is_our_index(install.index_url))
        and all(_matches(r"[\w.=;,+ -]*", word) for word in settings)
    )


@cache
def _our_packages() -> re.Pattern[str]:
    """A star in a record stands for a version here, or a stranger could publish cupy-cuda-anything."""
    named = [
        *known_distributions(),
        *(each.install_name for each in records().values() if each.builds),
        *_TOOLS,
    ]
    wheels = [
        each["wheel"] for each in load_table("libraries").values() if type(each) is dict and "wheel" in each
    ]
    patterns = [
        re.escape(name).replace(r"\*", r"(?:(?:-?cu)?1[0-4]\dx?|(?:-?cu)?1[0-4]x?)?") for name in named
    ]
    return re.compile("|".join([*patterns, *(rf"{re.escape(wheel)}(?:-cu1[1-4])?" for wheel in wheels)]))


def _is_our_index(url: str) -> bool:
    start, _index, end = load_table("torch")["index_url"].partition("{index}")
    return _matches(rf"{re.escape(start)}(?:nightly/)?[a-z]+[\d.]*{re.escape(end)}", url)


def _is_local(path: str) -> bool:
    return not (path.startswith("-") or "://" in path or _CONTROL.search(path) or _SHARE.match(path))


def _matches(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text, re.ASCII) is not None
