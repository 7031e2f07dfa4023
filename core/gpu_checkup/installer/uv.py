"""Running uv with the user's mirror, proxy and certificates."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpu_checkup.backports import parse_toml
from gpu_checkup.errors import InputError
from gpu_checkup.installer.process import run_installer
from gpu_checkup.installer.sources import pip_settings, uses_no_index, uv_variables, with_index
from gpu_checkup.probes.environment import bundle_folder
from gpu_checkup.words import _

# Makes a frozen build answer uv's questions about an interpreter; see packaging/entry.py.
AS_PYTHON_VARIABLE = "GPU_CHECKUP_ANSWERS_UV"


class UvError(Exception):
    """uv's own explanation, on one line."""

    def __init__(self, output: str) -> None:
        start = re.search(r"^\s*(error:|×)", output, re.MULTILINE)
        text = re.sub(r"[│├╰]─*▶?", " ", output[start.end() if start else 0 :])
        self.is_conflict = "No solution found" in output  # and so no fault of the network or the disk
        self.without_wheels: list[str] = re.findall(r"Wheels\s+are\s+required\s+for\s+`([\w.-]+)`", text)
        first, *causes = re.split(r" (?:cause|Caused by): ", " ".join(text.split()))
        # A conflict's cause is the whole explanation; otherwise the last cause is the one that tells.
        parts = causes if self.is_conflict and causes else [first, *causes[-1:]]
        super().__init__(": ".join(parts)[:1500] or "uv")


class Pin(NamedTuple):
    name: str
    version: str
    size: int | None = None  # of its wheel, where the index says
    url: str | None = None
    needed_by: tuple[str, ...] = ()


@dataclass(frozen=True)
class Uv:
    variables: Mapping[str, str]
    folder: str  # for its input files, and for its cache unless the user has named one
    no_index: bool = False
    project: str | None = None  # whose settings apply
    stop: threading.Event = field(default_factory=threading.Event)  # set it to raise Cancelled

    @classmethod
    def for_user(
        cls,
        variables: Mapping[str, str],
        folder: str,
        prefix: str | None = None,
        stop: threading.Event | None = None,
    ) -> "Uv":
        """`prefix` is an environment that may have pip settings of its own."""
        pip = pip_settings(variables, prefix)
        settings = {"UV_CACHE_DIR": os.path.join(folder, "cache"), **uv_variables(variables, pip)}
        if bundle_folder() is not None:
            settings |= {name: value for name, value in os.environ.items() if name.startswith("_PYI_")}
            settings[AS_PYTHON_VARIABLE] = "1"
        return cls(settings, folder, uses_no_index(pip), stop=stop or threading.Event())

    def with_index(self, url: str | None) -> "Uv":
        return replace(self, variables=with_index(self.variables, url)) if url else self

    def run(self, *words: str, tick: Callable[[], None] | None = None) -> subprocess.CompletedProcess[str]:
        try:
            command = [uv_program(self.folder), *words, *(["--no-index"] if self.no_index else [])]
            done = run_installer(command, self.variables, self.project or self.folder, self.stop, tick)
        except OSError as error:
            raise UvError(f"uv: {error.strerror}") from error
        if done.returncode:
            raise UvError(done.stderr)
        return done

    def listing(self, name: str, lines: Iterable[str]) -> str:
        """A file of requirements. Its path is relative where it can be, as uv splits some at spaces."""
        path = os.path.join(self.folder, f"{name}.txt")
        with open(path, "w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        return os.path.relpath(path, self.project or self.folder)

    def compile(self, requirements: Iterable[str], python: str | None, flags: Sequence[str]) -> list[Pin]:
        pins = []
        text = self._compiled(requirements, python, [*flags, "--format", "pylock.toml"])
        for package in parse_toml(text).get("packages", ()):
            wheel = (package.get("wheels") or [{}])[0]
            pins.append(Pin(package["name"], package.get("version", ""), wheel.get("size"), wheel.get("url")))
        return pins

    def graph(self, requirements: Iterable[str], flags: Sequence[str]) -> list[Pin]:
        """With `needed_by` in place of the wheels, as no format of uv's has both."""
        text = self._compiled(requirements, None, [*flags, "--annotation-style", "line"])
        rows = re.findall(r"^([\w.-]+)==([^\s;]+)(?:.*# via (.*))?", text, re.MULTILINE)
        return [Pin(name, version, needed_by=tuple(via.strip().split(", "))) for name, version, via in rows]

    def _compiled(self, requirements: Iterable[str], python: str | None, flags: Sequence[str]) -> str:
        """Wheels only, so nobody's setup.py runs."""
        words = ["pip", "compile", self.listing("compile", requirements), "--no-build"]
        return self.run(*words, "--python", python or sys.executable, *flags).stdout


def uv_program(scratch: str) -> str:
    if (bundle := bundle_folder()) is not None:
        import lzma

        path = os.path.join(scratch, "uv.exe" if sys.platform == "win32" else "uv")
        if not os.path.exists(path):
            with lzma.open(os.path.join(bundle, "uv.xz")) as packed, open(f"{path}.part", "wb") as file:
                shutil.copyfileobj(packed, file)
            os.chmod(f"{path}.part", 0o700)
            os.replace(f"{path}.part", path)
        return path
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        if found := shutil.which("uv"):
            return found
    raise InputError(_("uv is missing. Install GPU Checkup again, with its dependencies."))
