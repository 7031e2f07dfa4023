"""Where environment managers keep their environments, and where people keep their projects."""

import os
import re
import sys
from collections.abc import Iterator, Mapping

from gpu_checkup.collect.discovery.walk import Start
from gpu_checkup.collect.files import folders_from, matching, names_in, settings_in, text_or_empty
from gpu_checkup.collect.python.layout import ENVIRONMENT_FOLDERS

_CONDA_ROOTS = ("*[Cc]onda*", "[Mm]iniforge*", "[Mm]ambaforge*", "micromamba", "mamba")
_PROJECT_FOLDER = re.compile(
    r"desktop|documents|downloads|onedrive.*|.*projects?|code|coding|src|source|dev|devel|development|git"
    r"|github|repos|work|workspaces?|ai|ml|apps|python|v?envs|pinokio|stabilitymatrix",
    re.IGNORECASE,
)
_ENVS_DIRS = re.compile(r"^envs_(?:dirs|path) *: *(?:\[(.*?)\]|.*\n((?:[ \t]*(?:[-#].*)?(?:\n|$))+))", re.M)
# Levels below each kind of starting folder.
_PROJECTS_DEPTH, _HOME_DEPTH, _DRIVE_DEPTH = 6, 4, 4


def home_folder(variables: Mapping[str, str]) -> str:
    return variables.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def user_folders(variables: Mapping[str, str]) -> dict[str, str]:
    """Where this OS has programs keep their things."""
    home = home_folder(variables)
    if sys.platform == "win32":
        config = data = variables.get("APPDATA") or os.path.join(home, "AppData", "Roaming")
        cache = local = variables.get("LOCALAPPDATA") or os.path.join(home, "AppData", "Local")
    else:
        config = variables.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
        data = local = variables.get("XDG_DATA_HOME") or os.path.join(home, ".local", "share")
        cache = variables.get("XDG_CACHE_HOME") or os.path.join(home, ".cache")
    return {"home": home, "config": config, "data": data, "local": local, "cache": cache}


def pyenv_root(variables: Mapping[str, str]) -> str:
    default = os.path.join(".pyenv", "pyenv-win") if sys.platform == "win32" else ".pyenv"
    return variables.get("PYENV_ROOT") or os.path.join(home_folder(variables), default)


def managed_environments(variables: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """(folder that may be an environment, the manager that would keep one there)."""
    yield from ((prefix, "conda") for prefix in _conda_environments(variables))
    home, data, local, cache = map(user_folders(variables).get, ("home", "data", "local", "cache"))
    for manager, base, pattern in (
        ("uv", variables.get("UV_TOOL_DIR"), "*"),
        ("uv", variables.get("UV_PYTHON_INSTALL_DIR"), "*"),
        *(("uv", data, f"uv/{each}/*") for each in ("tools", "python", "data/tools", "data/python")),
        ("pyenv", pyenv_root(variables), "versions/*"),
        ("pyenv", pyenv_root(variables), "versions/*/envs/*"),
        ("poetry", variables.get("POETRY_VIRTUALENVS_PATH"), "*"),
        ("poetry", variables.get("POETRY_CACHE_DIR"), "virtualenvs/*"),
        ("poetry", cache, "pypoetry/virtualenvs/*"),
        ("poetry", cache, "pypoetry/Cache/virtualenvs/*"),
        ("pipx", variables.get("PIPX_HOME"), "venvs/*"),
        ("pipx", local, "pipx/venvs/*"),
        ("pipx", local, "pipx/pipx/venvs/*"),
        ("pipx", home, ".local/pipx/venvs/*"),
        ("pipx", home, "pipx/venvs/*"),
        ("virtualenvwrapper", variables.get("WORKON_HOME"), "*"),
        *(("virtualenvwrapper", home, f"{each}/*") for each in (".virtualenvs", ".venvs", "Envs")),
        ("pipenv", data, "virtualenvs/*"),
    ):
        if base:
            yield from ((folder, manager) for folder in matching(_expanded(base, variables), pattern))


def _conda_environments(variables: Mapping[str, str]) -> Iterator[str]:
    home = home_folder(variables)
    yield from filter(None, text_or_empty(os.path.join(home, ".conda", "environments.txt")).splitlines())
    parents = [home, os.path.join(home, ".local", "share")]
    if sys.platform == "win32":
        parents += filter(None, map(variables.get, ("LOCALAPPDATA", "APPDATA", "PROGRAMDATA")))
    else:
        parents += ["/opt", "/usr/local"]
    roots = [root for parent in parents for root in matching(parent, *_CONDA_ROOTS)]
    roots += filter(None, map(variables.get, ("CONDA_ROOT", "MAMBA_ROOT_PREFIX")))
    if conda := variables.get("CONDA_EXE"):
        roots.append(os.path.dirname(os.path.dirname(conda)))
    yield from roots

    folders = [os.path.join(root, "envs") for root in roots]
    for name in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"):
        folders += variables.get(name, "").split(os.pathsep)
    files = [os.path.join(folder, ".condarc") for folder in (home, *roots)]
    files += [os.path.join(home, ".mambarc"), os.path.join(home, ".config", "conda", ".condarc")]
    for file in (*files, variables.get("CONDARC", "")):
        for inline, block in _ENVS_DIRS.findall(text_or_empty(file).replace("\r\n", "\n")):
            entries = inline.split(",") if inline else re.findall(r"^[ \t]*- *(.+)", block, re.M)
            folders += (entry.partition(" #")[0].strip().strip("\"'") for entry in entries)
    for folder in filter(None, folders):
        yield from matching(_expanded(folder, variables), "*")


def _expanded(path: str, variables: Mapping[str, str]) -> str:
    path = re.sub(r"\$\{?(\w+)\}?|%(\w+)%", lambda name: variables.get(name[1] or name[2], name[0]), path)
    return home_folder(variables) + path[1:] if re.match(r"~([\\/]|$)", path) else path


def environments_above(start: str) -> Iterator[str]:
    """Those of the project that the folder is in, nearest first."""
    for folder in folders_from(start):
        yield from (os.path.join(folder, *name.split("/")) for name in ENVIRONMENT_FOLDERS)
        if os.path.isfile(os.path.join(folder, "pyvenv.cfg")):
            yield folder


def _localised_folders(variables: Mapping[str, str]) -> list[str]:
    """Desktop, Documents and Downloads on Linux, under the names that the user's language gives them."""
    config = variables.get("XDG_CONFIG_HOME") or os.path.join(home_folder(variables), ".config")
    settings = settings_in(text_or_empty(os.path.join(config, "user-dirs.dirs")))
    named = (settings.get(f"XDG_{name}_DIR", "") for name in ("DESKTOP", "DOCUMENTS", "DOWNLOAD"))
    folders = (_expanded(each, {**variables, "HOME": home_folder(variables)}) for each in named)
    return [folder for folder in folders if os.path.isabs(folder)]


def usual_starts(variables: Mapping[str, str], current: str | None) -> list[Start]:
    home = home_folder(variables)
    projects = [os.path.join(home, name) for name in names_in(home) if _PROJECT_FOLDER.fullmatch(name)]
    projects += _localised_folders(variables)
    drives: list[str] = []
    if sys.platform == "win32":
        from gpu_checkup.collect.discovery.windows import local_drives, personal_folders

        projects += [*personal_folders(), *filter(None, [variables.get("ONEDRIVE")])]
        drives = local_drives()
    starts = [Start(folder, _PROJECTS_DEPTH) for folder in projects]
    if current and os.path.dirname(current) != current:  # a search from the root would be of the whole disk
        starts.insert(0, Start(current, _HOME_DEPTH))
    if os.path.dirname(home) != home:
        starts.append(Start(home, _HOME_DEPTH))
    return starts + [Start(drive, _DRIVE_DEPTH) for drive in drives]
