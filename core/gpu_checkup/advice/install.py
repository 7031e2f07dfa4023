"""Commands that change one Python environment, in its own installer's form.

Pasted lines run on after one has failed. So nothing is removed by a line of its own: an installer replaces a
package only once it has the new one, and any other removal is chained behind a download.
"""

from typing import NamedTuple

from gpu_checkup.advice.declaring import build_flags, declaration
from gpu_checkup.advice.pins import Request, follows_its_framework, request_for
from gpu_checkup.advice.tools import conda_words, plain_python, tool
from gpu_checkup.compat.libraries import file_name
from gpu_checkup.compat.packages import conda_name
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.model.actions import Install
from gpu_checkup.model.system import System
from gpu_checkup.model.target import Installer, PythonEnvironment
from gpu_checkup.words import _

NEW_ENVIRONMENT = "gpu-env"
DOWNLOADS = "gpu-wheels"
_GET_PIP = "https://bootstrap.pypa.io/get-pip.py"

Chain = list[list[str]]  # each command runs only if the one before it succeeded


class Steps(NamedTuple):
    lines: list[Chain]
    notes: list[str]


class _Pip(NamedTuple):
    start: list[str]
    target: list[str]  # follows the verb
    is_uv: bool = False

    def __call__(self, verb: str, *words: str) -> list[str]:
        return [*self.start, verb, *self.target, *(["-y"] * (verb == "uninstall" and not self.is_uv)), *words]

    def flags(self, install: Install, needs_pypi: bool = False) -> list[str]:
        return [*self._index_flags(install.index_url, needs_pypi), *build_flags(install.build)]

    def _index_flags(self, url: str | None, needs_pypi: bool) -> list[str]:
        if self.is_uv:  # where a mirror set as the default index would win over --index-url
            return ["--index", url, *["--index-strategy", "unsafe-best-match"] * needs_pypi] if url else []
        return ["--extra-index-url" if needs_pypi else "--index-url", url] if url else []


def install_steps(install: Install, system: System, environment: PythonEnvironment | None) -> Steps:
    """With no environment, for plain `python`."""
    installer = install.installer or (environment.installer if environment else "pip")
    if environment and (install.new_environment or environment.externally_managed):
        return _new_environment_steps(install, system, environment, installer)
    steps = Steps([], [])
    request = request_for(install, system, environment)
    declared, notes = declaration(install, request, system, environment, installer)
    if environment is None and installer == "poetry" and not request.leaving and not install.build:
        return Steps([declared], notes)
    if environment is None and installer == "conda":
        steps.notes.append(
            _("Activate the conda environment first. These builds are installed with its pip.")
        )
    pip = _pip_for(steps, system, environment, installer)
    if request.leaving:
        chain = _with_removal(steps, pip, install, request, system, environment)
    else:
        chain = _in_place(pip, install, request)
    steps.lines.append([*chain, *declared])
    steps.notes.extend([*request.warnings, *notes])
    return steps


def _needs_pypi(install: Install, request: Request) -> bool:
    """Whether something is wanted that the index of a tagged build may not hold."""
    others = [requirement_name(each) for each in install.requirements if "+" not in each]
    is_tagged = len(others) < len(install.requirements)
    return bool(request.movers) or (is_tagged and not all(map(follows_its_framework, others)))


def _in_place(pip: _Pip, install: Install, request: Request) -> Chain:
    flags = pip.flags(install, _needs_pypi(install, request))
    wanted = [*request.wanted, *request.limits, *request.movers, *flags]
    if pip.is_uv:
        again = [*map(requirement_name, request.again), *request.newest]
        return [pip("install", *wanted, *(word for name in again for word in ("--reinstall-package", name)))]
    chain = (
        [pip("install", "--force-reinstall", "--no-deps", *request.again, *flags)] if request.again else []
    )
    # A first build still lacks its dependencies.
    was_there = install.reinstall or (install.build and install.replaces)
    is_same_again = was_there and not any("[" in each for each in request.again)
    if len(request.again) < len(install.requirements) or not is_same_again:
        chain.append(pip("install", *["--upgrade"] * bool(request.newest), *wanted))
    return chain


def _with_removal(
    steps: Steps,
    pip: _Pip,
    install: Install,
    request: Request,
    system: System,
    environment: PythonEnvironment | None,
) -> Chain:
    """Removing one of two owners of a file breaks the other, so what is wanted goes too, and comes back."""
    names = list(dict.fromkeys([*request.leaving, *install.replaces, *map(requirement_name, request.again)]))
    packages = environment.packages if environment else {}
    of_conda = [
        conda_name(name) for name in names if name in packages and packages[name].installer == "conda"
    ]
    # The GPU builds come from pip even there. --force leaves the packages that depend on them in place.
    forget = conda_words(system, environment, "remove", "--force", *dict.fromkeys(of_conda))
    removal = [*([forget] if of_conda and forget else []), pip("uninstall", *names)]
    if not install.requirements:
        return removal
    flags = pip.flags(install, _needs_pypi(install, request))
    wanted = [*request.wanted, *request.limits, *request.movers, *flags]
    steps.notes.append(_("Afterwards you can delete the folder {folder}.", folder=DOWNLOADS))
    if pip.is_uv:  # which has no download command, but keeps in its cache what it has installed anywhere
        return [pip("install", "--target", DOWNLOADS, *wanted), *removal, pip("install", *wanted)]
    return [pip("download", "-d", DOWNLOADS, *wanted), *removal, pip("install", "-f", DOWNLOADS, *wanted)]


def _pip_for(
    steps: Steps, system: System, environment: PythonEnvironment | None, installer: Installer
) -> _Pip:
    uv = tool("uv", system, assumed=installer == "uv")
    if environment is None:
        if installer == "poetry":
            return _Pip([tool("poetry", system, assumed=True) or "poetry", "run", "pip"], [])
        if uv and installer == "uv":
            return _Pip([uv, "pip"], [], is_uv=True)
        if (python := plain_python(system)) is None:
            steps.notes.append(_("No Python was found on PATH. Install it first, from python.org."))
        return _Pip([python or "python", "-m", "pip"], [])
    if environment.kind == "pipx" and (pipx := tool("pipx", system, assumed=True)):
        return _Pip([pipx, "runpip", file_name(environment.prefix.rstrip("/\\"))], [])
    if uv and (installer == "uv" or not environment.has_pip):
        project = ["--project", environment.project] if environment.project and installer == "uv" else []
        return _Pip([uv, "pip"], [*project, "--python", environment.python], is_uv=True)
    if environment.kind == "embedded":
        if not environment.has_pip:  # and it has no ensurepip
            steps.lines.extend([[["curl.exe", "-LO", _GET_PIP]], [[environment.python, "-s", "get-pip.py"]]])
            steps.notes.append(
                _("First remove the # before `import site` in the ._pth file beside python.exe.")
            )
        # Without -s, a copy in the user's own site-packages would count as installed.
        return _Pip([environment.python, "-s", "-m", "pip"], [])
    if not environment.has_pip:
        steps.lines.append([[environment.python, "-m", "ensurepip"]])
    return _Pip([environment.python, "-m", "pip"], [])


def _new_environment_steps(
    install: Install, system: System, base: PythonEnvironment, installer: Installer
) -> Steps:
    """Installs into a new venv in the current folder, and changes nothing in the base."""
    windows = system.os == "windows"
    python = rf".\{NEW_ENVIRONMENT}\Scripts\python.exe" if windows else f"{NEW_ENVIRONMENT}/bin/python"
    notes = [
        _(
            "Install your other packages in {folder} too, and run your program with {python}.",
            folder=NEW_ENVIRONMENT,
            python=python,
        )
    ]
    if installer == "uv" and (uv := tool("uv", system, assumed=True)):
        lines = [[[uv, "venv", "--python", base.python, NEW_ENVIRONMENT]]]
        pip = _Pip([uv, "pip"], ["--python", python], is_uv=True)
    else:
        lines = [[[base.python, "-m", "venv", NEW_ENVIRONMENT]]]
        pip = _Pip([python, "-m", "pip"], [])
        if "debian" in system.distribution or "ubuntu" in system.distribution:
            notes.append(_("If venv is missing, run `sudo apt install python3-venv` first."))
    if install.requirements:
        lines.append([pip("install", *install.requirements, *pip.flags(install))])
    return Steps(lines, notes)
