"""A Wine prefix and a real Windows Python, built once in the test cache."""

import functools
import os
import runpy
import shutil
import subprocess
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tests.support.compilers import require_tool
from tests.support.wheels import built_once, run_pip, unavailable

CHECKOUT = Path(__file__).resolve().parents[2]

# pip evaluates markers for the system that it runs on, so colorama has to be named.
_PACKAGES = (
    *("colorama", "cuda-bindings", "jinja2", "msgspec", "nvidia-ml-py", "packaging"),
    *("pefile", "platformdirs", "psutil", "pyelftools", "PyYAML", "regex", "rich", "shtab", "tomlkit", "uv"),
)
_NOT_INHERITED = ("WINE", "PYTHON", "CUDA", "CONDA", "VIRTUAL_ENV", "DISPLAY", "WAYLAND_DISPLAY")

fixed_addresses = runpy.run_path(str(CHECKOUT / "packaging/wine_start.py"))["fixed_addresses"]


def wine_command() -> list[str]:
    return [*fixed_addresses(), require_tool("wine")]


def windows_path(path: str | Path) -> str:
    return "Z:" + os.path.abspath(path).replace("/", "\\")


@dataclass(frozen=True)
class Wine:
    """Tests share the prefix and the Python, so they should change neither."""

    prefix: Path

    @property
    def system32(self) -> Path:
        return self.prefix / "drive_c" / "windows" / "system32"

    @property
    def python(self) -> Path:
        """python.exe, with the project's dependencies other than Qt."""
        return _windows_python()

    def linux_path(self, path: str) -> Path:
        drive, rest = path[0].upper(), path[2:].replace("\\", "/").lstrip("/")
        return {"Z": Path("/"), "C": self.prefix / "drive_c"}[drive] / rest

    def run(
        self,
        program: str | Path,
        *arguments: str,
        variables: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        timeout: float = 300,
    ) -> subprocess.CompletedProcess[str]:
        """Wine builds its own PATH: set WINEPATH, to Windows paths joined by `;`, to add to its front."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        settings = {
            "WINEPREFIX": str(self.prefix),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",  # no dialogs that wait for a click
        }
        environment = {**inherited, **settings}
        if (self.prefix / "system.reg").exists():
            # The first program starts Wine's services, which would hold its pipes open while they last.
            subprocess.run(
                [*wine_command(), "cmd", "/c", "exit"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=timeout,
                check=False,
            )
        # Python under Wine cannot start with a plain file as a standard stream, so all three are pipes.
        return subprocess.run(
            [*wine_command(), str(program), *arguments],
            env={**environment, **(variables or {})},
            cwd=cwd,
            input="",
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )

    def run_python(
        self,
        *arguments: str,
        variables: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        timeout: float = 300,
    ) -> subprocess.CompletedProcess[str]:
        """Runs Windows Python with this checkout's packages importable."""
        settings = {
            "PYTHONPATH": ";".join(windows_path(CHECKOUT / part) for part in ("core", "gui", "resources")),
            "PYTHONIOENCODING": "utf-8",
            "PYTHONPYCACHEPREFIX": windows_path(self.python.parent / "bytecode"),
        }
        return self.run(
            self.python, *arguments, variables=settings | dict(variables or {}), cwd=cwd, timeout=timeout
        )


@functools.cache
def wine() -> Wine:
    """Skips the calling test where Wine is absent, or fails it in CI."""
    require_tool("wine")
    return Wine(built_once("wine-prefix", _build_prefix))


def _build_prefix(folder: Path) -> None:
    # A new prefix reports Windows 7, on which Python 3.11 is not supported.
    for command in (("wineboot", "-i"), ("winecfg", "-v", "win10")):
        result = Wine(folder).run(*command, timeout=600)
        assert result.returncode == 0, result.stderr


def _windows_python() -> Path:
    name = f"windows-python-3.11-{zlib.crc32(' '.join(_PACKAGES).encode()):08x}"
    return built_once(name, _build_python) / "python" / "python.exe"


def _build_python(folder: Path) -> None:
    home = folder / "python"
    command = [
        require_tool("micromamba"),
        "create",
        "--yes",
        "--quiet",
        "--platform=win-64",
        f"--prefix={home}",
    ]
    command += ["--override-channels", "--channel=conda-forge", "python=3.11"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        unavailable(f"Windows Python could not be downloaded: {result.stderr.strip()[-300:]}")
    for name in ("lib", "bin"):  # packages for any OS land in lib, which clashes with Lib
        shutil.rmtree(home / name, ignore_errors=True)
    run_pip("install", "--no-compile", f"--target={home}/Lib/site-packages", *_PACKAGES, platform="windows")
