"""The pinned Python that PyInstaller runs in, fetched once into a cache outside the checkout."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wine_start import fixed_addresses

HERE = Path(__file__).resolve().parent
OLDEST_GLIBC_MINOR = 28

_WHEEL_TAGS = {
    "linux": [
        *(f"manylinux_2_{minor}_x86_64" for minor in range(OLDEST_GLIBC_MINOR, 4, -1)),
        "manylinux2014_x86_64",
    ],
    "windows": ["win_amd64"],
}
_INSIDE_QT = (
    "icu=73.2",
    "double-conversion",
    "freetype",
    "harfbuzz",
    "libpng",
    "libzlib",
    "pcre2",
    "wayland",
)
_ONLY_ON_LINUX = ("icu=73.2", "wayland")
_NOT_INHERITED = ("PYTHON", "QT_", "WINE", "CONDA", "VIRTUAL_ENV", "LD_", "DISPLAY", "WAYLAND_DISPLAY")


@dataclass(frozen=True)
class Toolchain:
    system: str
    folder: Path

    @property
    def prefix(self) -> Path:
        return self.folder / "python"

    @property
    def notices_prefix(self) -> Path:
        """Qt's wheels contain these libraries but not their licences, which is all that these are for."""
        return self.folder / "notices"

    @property
    def site_packages(self) -> Path:
        return self.prefix / ("Lib" if self.system == "windows" else "lib/python3.11") / "site-packages"

    @property
    def uses_wine(self) -> bool:
        return self.system == "windows" and sys.platform != "win32"

    def path(self, path: Path) -> str:
        """As the toolchain's Python spells it."""
        return "Z:" + str(path).replace("/", "\\") if self.uses_wine else str(path)

    def run_python(self, *arguments: str) -> str:
        """Returns what it printed."""
        python = str(self.prefix / ("python.exe" if self.system == "windows" else "bin/python"))
        command = [*(_wine() if self.uses_wine else []), python, "-s", "-X", "utf8", *arguments]
        # Python under Wine cannot start with a plain file as a standard stream.
        result = subprocess.run(
            command, env=self.variables(), input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output = result.stdout.decode(errors="replace")
        if result.returncode:
            sys.exit(f"{output}\n{' '.join(command)} failed.")
        return output

    def variables(self) -> dict[str, str]:
        """PyInstaller finds conda's libraries only on the search path."""
        variables = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        # The default of 9 is much slower, for little gain.
        variables["PYINSTALLER_ZLIB_COMPRESSION_LEVEL"] = "6"
        if self.system == "linux":
            return {**variables, "LD_LIBRARY_PATH": str(self.prefix / "lib")}
        folders = f"{self.path(self.prefix)};{self.path(self.prefix / 'Library/bin')}"
        if not self.uses_wine:
            # Nothing else, or DLLs of other programs on this machine would be bundled.
            return {**variables, "PATH": f"{folders};{os.environ['SYSTEMROOT']}\\System32"}
        return {
            **variables,
            "WINEPATH": folders,
            "WINEPREFIX": str(self.folder / "wine"),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",  # no dialogs that wait for a click
        }


def prepared_toolchain(system: str) -> Toolchain:
    """Changing a pin, or this file, gives a new one."""
    inputs = (HERE / "requirements.txt", HERE / f"conda-{system}.txt", Path(__file__))
    recipe = b"".join(path.read_bytes() for path in inputs)
    cache = Path(os.environ.get("GPU_CHECKUP_BUILD_CACHE") or Path.home() / ".cache" / "gpu-checkup-build")
    toolchain = Toolchain(system, cache.resolve() / f"{system}-{hashlib.sha256(recipe).hexdigest()[:8]}")
    finished = toolchain.folder / "finished"
    if not finished.exists():
        print(f"Fetching the toolchain into {toolchain.folder}", flush=True)
        shutil.rmtree(toolchain.folder, ignore_errors=True)
        _install(toolchain)
        finished.touch()
    return toolchain


def _install(toolchain: Toolchain) -> None:
    lines = (HERE / f"conda-{toolchain.system}.txt").read_text().splitlines()
    _conda_create(toolchain.system, toolchain.prefix, *(line for line in lines if line[:1].isalpha()))
    if toolchain.uses_wine:
        for name in ("lib", "bin"):  # packages for any OS land in lib, which clashes with Lib
            shutil.rmtree(toolchain.prefix / name, ignore_errors=True)
        # A new prefix reports Windows 7, on which Python 3.11 is not supported.
        for words in (("wineboot", "-i"), ("winecfg", "-v", "win10")):
            _run(*_wine(), *words, variables=toolchain.variables())
    shutil.rmtree(toolchain.site_packages, ignore_errors=True)  # conda's own unpinned pip and setuptools
    if toolchain.system == "linux":
        _strip_python(toolchain.prefix)
    wanted = [each for each in _INSIDE_QT if toolchain.system == "linux" or each not in _ONLY_ON_LINUX]
    host = "windows" if sys.platform == "win32" else "linux"  # the texts are the same for both
    _conda_create(host, toolchain.notices_prefix, "--no-deps", *wanted)
    _install_wheels(toolchain)


def _conda_create(system: str, prefix: Path, *arguments: str) -> None:
    _run(
        *(_tool("micromamba"), "create", "--yes", "--quiet", f"--prefix={prefix}"),
        *("--override-channels", "--channel=conda-forge"),
        f"--platform={'win-64' if system == 'windows' else 'linux-64'}",
        *arguments,
        variables={
            **os.environ,
            "CONDA_OVERRIDE_GLIBC": f"2.{OLDEST_GLIBC_MINOR}",
            # Every build reads the licence texts from there, and the shared cache may be cleaned.
            "CONDA_PKGS_DIRS": str(prefix.parent / "conda"),
        },
    )


def _strip_python(prefix: Path) -> None:
    """Its debug information would be a fifth of what the single file unpacks at every start."""
    for library in (prefix / "lib/libpython3.11.so.1.0", *prefix.glob("lib/python3.11/lib-dynload/*.so")):
        stripped = library.with_name("stripped")  # not in place: it may be a hard link into conda's cache
        _run(_tool("strip"), "--strip-debug", "-o", str(stripped), str(library))
        stripped.replace(library)


def _install_wheels(toolchain: Toolchain) -> None:
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)  # the system's Python may have no pip of its own
        _run(
            str(Path(folder, "Scripts" if sys.platform == "win32" else "bin", "python")),
            *("-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"),
            *(f"--platform={tag}" for tag in _WHEEL_TAGS[toolchain.system]),
            *("--python-version=3.11", f"--target={toolchain.site_packages}"),
            f"--requirement={HERE / 'requirements.txt'}",
        )


def _run(*command: str, variables: Mapping[str, str] | None = None) -> None:
    result = subprocess.run(command, env=variables, input="", capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{result.stdout}{result.stderr}\n{' '.join(command)} failed.")


def _wine() -> list[str]:
    return [*fixed_addresses(), _tool("wine")]


def _tool(name: str) -> str:
    return shutil.which(name) or sys.exit(f"The build needs {name} on PATH.")
