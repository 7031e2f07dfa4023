"""The variables that a conda environment's programs get, for one that is checked without being active."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress

from gpu_checkup.collect.files import matching, real_path, text_or_empty
from gpu_checkup.collect.python.layout import read_layout, resolve_interpreter
from gpu_checkup.engine.options import Options
from gpu_checkup.probes.launcher import Launcher

_ON_PATH = (
    ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin")
    if sys.platform == "win32"
    else ("bin",)
)
_SHELLS_OWN = ("_", "SHLVL", "PWD", "OLDPWD", "PROMPT")


def with_activation(options: Options, variables: Mapping[str, str], launcher: Launcher) -> Mapping[str, str]:
    """As after `conda activate`, which need not be on PATH. Scripts that fail or hang are done without."""
    if options.python is None:
        return variables
    python = resolve_interpreter(options.python, variables)
    layout = read_layout(python, variables)
    prefix, active = layout.prefix, variables.get("CONDA_PREFIX")
    if layout.kind != "conda" or (active and real_path(active) == real_path(prefix)):
        return variables
    folders = [os.path.normpath(os.path.join(prefix, each)) for each in _ON_PATH]
    path = os.pathsep.join(filter(None, [*folders, variables.get("PATH")]))
    result = {**variables, "PATH": path, "CONDA_PREFIX": prefix, **dict(_stored_variables(prefix))}
    scripts = matching(prefix, "etc/conda/activate.d/*." + ("bat" if sys.platform == "win32" else "sh"))
    if not scripts:
        return result
    with suppress(OSError):
        child = launcher.script(python, "variables", result, through=_sourcing(scripts, launcher))
        if answer := child.follow({}, ("python.activate", None), options.native_deadline).facts.get(
            "variables"
        ):
            return {
                name: value for name, value in answer.items() if name in variables or name not in _SHELLS_OWN
            }
    return result


def _stored_variables(prefix: str) -> Iterator[tuple[str, str]]:
    """Those of packages, then those of `conda env config vars`."""
    for path in matching(prefix, "etc/conda/env_vars.d/*.json", "conda-meta/state"):
        with suppress(ValueError, AttributeError, RecursionError):
            stored = json.loads(text_or_empty(path))
            for name, value in (stored.get("env_vars", {}) if path.endswith("state") else stored).items():
                if (
                    isinstance(value, str)
                    and value != "***unset***"
                    and "=" not in name
                    and "\0" not in name + value
                ):
                    yield name.upper() if sys.platform == "win32" else name, value


def _sourcing(scripts: list[str], launcher: Launcher) -> list[str]:
    """The start of a command that runs the scripts, and then the rest of its words."""
    if sys.platform == "win32":
        batch = os.path.join(launcher.scratch_folder(), "activate.bat")
        calls = "".join(f'call "{script.replace("%", "%%%%")}" <nul\n' for script in scripts)
        with open(batch, "w", encoding="utf-8") as file:
            file.write(f"@echo off\nchcp 65001 >nul <nul\n{calls}%*\n")
        return ["cmd", "/d", "/c", "call", batch]
    else:  # noqa: RET505  (mypy checks one platform's branch at a time)
        # In a function, so that a script which sets the arguments does not lose ours.
        calls = "".join(f"source_one {shlex.quote(script)}; " for script in scripts)
        program = f'source_one() {{ . "$1" </dev/null >&2; }}; {calls}exec "$@"'
        return [shutil.which("bash") or "/bin/sh", "-c", program, "activate"]
