"""Where an interpreter keeps its things, and who manages it, judged from files alone."""

import os
import re
import shutil
import sys
from collections.abc import Mapping

from gpu_checkup.collect.files import absolute_path, matching, names_in, real_path, settings_in, text_or_empty
from gpu_checkup.errors import InputError
from gpu_checkup.model.target import EnvironmentKind, PythonEnvironment
from gpu_checkup.model.unknown import Unknown
from gpu_checkup.words import _

_INTERPRETERS = (
    ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python", "bin/python3")
)
# Where projects and portable applications keep their environment. ComfyUI misspells it.
ENVIRONMENT_FOLDERS = (".venv", "venv", "env", "python_embeded", "python_embedded", "installer_files/env")
_STORE_PACKAGE = re.compile(r"PythonSoftwareFoundation\.Python\.(3\.\d+)_", re.IGNORECASE)


def interpreter_in(folder: str) -> str | None:
    paths = (os.path.join(folder, *name.split("/")) for name in _INTERPRETERS)
    return next((path for path in paths if os.path.lexists(path)), None)


def resolve_interpreter(given: str, variables: Mapping[str, str]) -> str:
    """The interpreter that a user means by a file, an environment or project folder, or a command name."""
    path = absolute_path(os.path.expanduser(given))
    if not os.path.lexists(path):
        path = shutil.which(given, path=variables.get("PATH", "")) or path
    if given and os.path.isdir(path):
        folders = [path, *(os.path.join(path, name) for name in ENVIRONMENT_FOLDERS), os.path.dirname(path)]
        if os.path.basename(path) not in ("bin", "Scripts"):
            folders.pop()
        found = next(filter(None, map(interpreter_in, folders)), None)
        if found is None:
            raise InputError(_("There is no Python interpreter in {path}.", path=path))
        path = found
    if os.path.islink(path) and not os.path.exists(path):
        raise InputError(
            _(
                "{path} is a link to {target}, which is gone. Make the environment again.",
                path=path,
                target=os.readlink(path),
            )
        )
    if not given or not os.path.exists(path):
        raise InputError(_("{path} does not exist.", path=given or _("An empty path")))
    if not os.path.isfile(path) or not os.access(path, os.X_OK):
        raise InputError(_("{path} is not a Python interpreter: it cannot be executed.", path=path))
    return os.path.normpath(absolute_path(path))


def is_store_stub(python: str) -> bool:
    """Windows puts a python.exe on PATH that only opens the Store."""
    folder = os.path.dirname(python)
    return os.path.basename(folder).lower() == "windowsapps" and not matching(
        folder, "PythonSoftwareFoundation.*"
    )


def active_interpreter(variables: Mapping[str, str]) -> str | None:
    """What `python` means in the user's shell."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if variables.get(name) and (python := interpreter_in(variables[name])):
            return absolute_path(python)
    for folder in filter(None, variables.get("PATH", "").split(os.pathsep)):
        for command in ("python.exe",) if sys.platform == "win32" else ("python3", "python"):
            python = absolute_path(os.path.join(folder, command))
            if os.path.isfile(python) and os.access(python, os.X_OK) and not is_store_stub(python):
                return python
    return None


def environment_identity(python: str) -> str:
    """Equal for interpreters that share their packages, and different for two venvs of one base."""
    return os.path.normcase(real_path(_library_folder(_environment_prefix(python), python)))


def missing_base(python: str) -> str | None:
    """The interpreter that a venv was made from, if that is gone."""
    if not python.lower().endswith(".exe"):
        return None if os.path.exists(python) else real_path(python)
    home = settings_in(text_or_empty(os.path.join(prefix_of(python), "pyvenv.cfg"))).get("home")
    # The Store's folders are closed to other programs.
    return home if home and not _STORE_PACKAGE.search(home) and not matching(home, "python*.exe") else None


def read_layout(python: str, variables: Mapping[str, str]) -> PythonEnvironment:
    """Without its packages."""
    prefix = _environment_prefix(python)
    settings = settings_in(text_or_empty(os.path.join(prefix, "pyvenv.cfg")))
    library = _library_folder(prefix, python)
    version = _version(prefix, library, settings)
    folders = _site_folders(prefix, library)
    kind, project = _kind(prefix, settings)
    shares_base = settings.get("include-system-site-packages", "").lower() == "true"
    if shares_base and "home" in settings:
        base = prefix_of(os.path.join(real_path(settings["home"]), "python"))  # /bin is a link
        folders += _site_folders(base, os.path.join(base, os.path.relpath(library, prefix)))
    if kind != "embedded" and (shares_base or not settings) and not variables.get("PYTHONNOUSERSITE"):
        # The user's own folder comes after a venv's, but before an installation's.
        folders.insert(
            1 if settings else 0, _user_site(settings.get("home", prefix), library, version, variables)
        )
    return PythonEnvironment(
        python=python,
        prefix=prefix,
        kind=kind,
        version=version or Unknown("no file of the environment names it"),
        free_threaded=any(
            re.search(r"3\.\d+t(\.exe)?$", name) for name in (library, python, settings.get("executable", ""))
        ),
        site_folders=_with_path_files(folders),
        externally_managed=not settings and os.path.exists(os.path.join(library, "EXTERNALLY-MANAGED")),
        project=project,
    )


def _environment_prefix(python: str) -> str:
    prefix = prefix_of(python)
    is_venv = os.path.exists(os.path.join(prefix, "pyvenv.cfg"))
    return prefix if is_venv else prefix_of(real_path(python))


def prefix_of(python: str) -> str:
    folder = os.path.dirname(python)
    return os.path.dirname(folder) if os.path.basename(folder) in ("bin", "Scripts") else folder


def _library_folder(prefix: str, python: str) -> str:
    """lib/python3.12, or Lib on Windows."""
    if python.lower().endswith(".exe"):
        return os.path.join(prefix, "Lib")
    own = os.path.join(prefix, "lib", os.path.basename(real_path(python)))
    if re.search(r"python3\.\d+t?$", own):
        # A free-threaded build may keep the plain name for its program, and then has no plain library.
        if os.path.isdir(f"{own}t") and not os.path.isfile(os.path.join(own, "os.py")):
            return f"{own}t"
        if os.path.isdir(own):
            return own
    # conda leaves python3.1 as a link to python3.1x.
    folders = [folder for folder in matching(prefix, "lib/python3.*") if not os.path.islink(folder)]
    return max(folders, key=lambda folder: (len(folder), folder), default=own)


def _version(prefix: str, library: str, settings: Mapping[str, str]) -> str | None:
    for declared in (
        settings.get("version"),
        settings.get("version_info"),
        *matching(prefix, "conda-meta/python-3*"),
    ):
        if declared and (match := re.search(r"3\.\d+(\.\d+)?", os.path.basename(declared))):
            return match[0]
    headers = os.path.join(prefix, "include", "" if library.endswith("Lib") else os.path.basename(library))
    if match := (
        re.search(r'PY_VERSION\s+"(3\.\d+\.\d+)', text_or_empty(os.path.join(headers, "patchlevel.h")))
        or re.search(r"python(3\.\d+)t?$", library)
        or _STORE_PACKAGE.search(prefix)
    ):
        return match[1]
    minors = (re.fullmatch(r"python3(\d+)t?\.dll", name.lower()) for name in names_in(prefix))
    return next((f"3.{match[1]}" for match in minors if match), None)


def _site_folders(prefix: str, library: str) -> list[str]:
    name = os.path.basename(library)
    return [
        os.path.join(prefix, "local", "lib", name, "dist-packages"),
        os.path.join(prefix, "local", "lib64", name, "site-packages"),
        os.path.join(prefix, "local", "lib", name, "site-packages"),
        os.path.join(library, "site-packages"),
        os.path.join(prefix, "lib64", name, "site-packages"),
        os.path.join(prefix, "lib", "python3", "dist-packages"),
    ][0 if prefix == "/usr" else 3 :]


def _user_site(installation: str, library: str, version: str | None, variables: Mapping[str, str]) -> str:
    base = variables.get("PYTHONUSERBASE")
    if os.path.basename(library) != "Lib":
        base = base or os.path.join(variables.get("HOME", "/"), ".local")
        return os.path.join(base, "lib", os.path.basename(library), "site-packages")
    if store := _STORE_PACKAGE.search(installation):  # pip installs here, as the Store's folder is read-only
        packages = os.path.join(variables.get("LOCALAPPDATA", ""), "Packages")
        base = base or next(iter(matching(packages, f"{store[0]}*/LocalCache/local-packages")), None)
    base = base or os.path.join(variables.get("APPDATA", ""), "Python")
    return os.path.join(base, f"Python{''.join((version or '').split('.')[:2])}", "site-packages")


def _with_path_files(folders: list[str]) -> tuple[str, ...]:
    """Adds the folders that .pth files name, and drops repeats and what does not exist."""
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, folders):
        lines = (
            line.strip() for file in matching(folder, "*.pth") for line in text_or_empty(file).splitlines()
        )
        named = [
            os.path.join(folder, line) for line in lines if line and not line.startswith(("#", "import"))
        ]
        for each in filter(os.path.isdir, [folder, *named]):
            found.setdefault(real_path(each), os.path.normpath(each))
    return tuple(found.values())


def _kind(prefix: str, settings: Mapping[str, str]) -> tuple[EnvironmentKind, str | None]:
    """Also the project folder, where a lock file governs the environment."""
    parts = re.split(r"[\\/]", prefix.lower())
    parent = os.path.dirname(prefix)
    if not settings:
        if os.path.isdir(os.path.join(prefix, "conda-meta")):
            return "conda", None
        if matching(prefix, "python*._pth"):
            return "embedded", None
        if "versions" in parts and any("pyenv" in part for part in parts):
            return "pyenv", None
        return "uv" if re.match(r"(cpython|pypy)-3\.\d+.*-(linux|windows)-", parts[-1]) else "system", None
    if os.path.exists(os.path.join(prefix, "pipx_metadata.json")):
        return "pipx", None
    is_in_project = os.path.basename(prefix) == ".venv"
    if is_in_project and os.path.exists(os.path.join(parent, "poetry.lock")):
        return "poetry", parent
    if "pypoetry" in parts:
        return "poetry", None
    if "uv" in settings:
        return "uv", parent if is_in_project and os.path.exists(os.path.join(parent, "uv.lock")) else None
    return "venv", None
