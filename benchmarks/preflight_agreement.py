"""How often preflight's verdict agrees with a real resolver's builds and those wheels' binaries.

    python -m benchmarks.preflight_agreement LIST [--online] [--cache FOLDER]

Each line of LIST names a requirements file; or a Dockerfile, a requirements file with what it installs, and
its Python. Set UV_CACHE_DIR, or uv fetches everything anew for each case.
"""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import httpx2
import platformdirs
from unearth import PackageFinder

import gpu_checkup
from benchmarks.preflight_truth import READ, Truth, lines_of
from gpu_checkup.engine.online import Online
from gpu_checkup.installer.uv import Uv
from gpu_checkup.model.report import Report
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.recipes.files.text import edited
from maintenance.tables.reading import Reader

# Name, compute capability, driver, the newest CUDA that it knows, OS.
MACHINES = (
    ("GTX 1080", 61, "580", (13, 0), "linux"),
    ("H100", 90, "550", (12, 4), "linux"),
    ("RTX 5070", 120, "580", (13, 0), "linux"),
    ("RTX 4090", 89, "581", (13, 0), "windows"),
)


def outcomes(line: str, folder: Path, truth: Truth, online: bool) -> Iterator[str]:
    name, *rest = line.split()
    installs, python = rest or (name, "3.11")
    is_bare = bool(rest) and not re.search(r"nvidia/cuda:\S*(runtime|devel)", (folder / name).read_text())
    for gpu, capability, driver, newest, os in (each for each in MACHINES if not rest or "linux" in each):
        resolved = truth.resolve(list(lines_of(folder / installs)), os, python)
        faults, pins = truth.faults(resolved, capability, newest, os, is_bare), resolved.pins or {}
        machine = {"gpus": gpu, "driver": driver, "system": os, "python_version": python}
        try:
            report = gpu_checkup.preflight(folder / name, online=online, **machine)
        except gpu_checkup.InputError as error:
            print("refused", name, gpu, error, sep=" | ")
            yield "refused"
            continue
        outcome = judge(report.verdict, bool(faults))
        packages = {each.name: each.version for each in report.facts.plans[0].packages}
        differing = [
            f"{each} {packages.get(each)}/{pins.get(each)}"
            for each in READ
            if pins and packages.get(each) != pins.get(each)
        ]
        ids = [each.id for each in report.findings if each.severity == "error"]
        mended = edit_outcome(report, folder / installs, truth, os, python) if ids and not rest else None
        print(outcome, name, gpu, report.verdict, ids, faults, differing, mended, sep=" | ", flush=True)
        yield from filter(None, (outcome, "other releases" if differing else None, mended))


def edit_outcome(report: Report, path: Path, truth: Truth, os: str, python: str) -> str:
    """With each error's first fix. PyPI's torch stands in for that of PyTorch's index."""
    fixes = [next(iter(each.fixes), None) for each in report.findings if each.severity == "error"]
    if not all(fix and fix.edits for fix in fixes):
        return "no edit"
    with edited(list(dict.fromkeys(edit for fix in fixes if fix for edit in fix.edits))):
        lines = [re.sub(r"\+cu\d+", "", each) for each in lines_of(path)]
    return "edit resolves" if truth.resolve(lines, os, python).pins else "edit does not resolve"


def judge(verdict: str, is_faulty: bool) -> str:
    if verdict == "incomplete":
        return "incomplete, and faulty" if is_faulty else "incomplete, and sound"
    if (verdict == "broken") == is_faulty:
        return "agrees"
    return "false green" if is_faulty else "false alarm"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("list", type=Path)
    parser.add_argument("--online", action="store_true")
    parser.add_argument("--cache", type=Path, default=platformdirs.user_cache_path("gpu-checkup-tables"))
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)
    finder = PackageFinder(index_urls=["https://pypi.org/simple/"], ignore_compatibility=True)
    assert isinstance(finder.session, httpx2.Client)
    finder.session.timeout = httpx2.Timeout(180)
    with tempfile.TemporaryDirectory() as folder:
        resolver = Online(Uv.for_user(user_variables(), folder))
        truth = Truth(resolver, finder, Reader(finder.session, arguments.cache), arguments.cache)
        tally = Counter(
            outcome
            for line in arguments.list.read_text().splitlines()
            for outcome in outcomes(line, arguments.list.parent, truth, arguments.online)
        )
    print(dict(tally))


if __name__ == "__main__":
    main()
