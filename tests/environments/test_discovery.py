"""Finding environments, through `gpu-checkup envs`."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from gpu_checkup.collect.discovery.search import find_interpreters
from gpu_checkup.collect.discovery.walk import Budget
from gpu_checkup.collect.python.layout import read_layout
from gpu_checkup.compat.applications import applications
from tests.support.environments import Environment
from tests.support.product import run


def installation(prefix, version="3.12", conda=False):
    """Its interpreter is no program, so running it would fail."""
    (prefix / "bin").mkdir(parents=True)
    (prefix / f"lib/python{version}/site-packages").mkdir(parents=True)
    (prefix / f"lib/python{version}/os.py").touch()
    (prefix / f"bin/python{version}").touch(0o755)
    for name in ("python", "python3"):
        (prefix / "bin" / name).symlink_to(f"python{version}")
    if conda:
        (prefix / "conda-meta").mkdir()
    return prefix


def test_every_manager(envs, home):
    expected = {
        "projects/a/b/c/.venv": "venv",
        "Downloads/webui/installer_files/env": "venv",
        "ComfyUI/venv": "venv",
        ".virtualenvs/old": "venv",
        ".local/share/virtualenvs/site-AbCd1234": "venv",
        ".cache/pypoetry/virtualenvs/site-AbCd1234-py3.11": "poetry",
        ".local/share/pipx/venvs/whisper": "pipx",
        ".local/share/uv/tools/ruff": "uv",
    }
    for folder in expected:
        Environment(home / folder)
    (home / ".local/share/pipx/venvs/whisper/pipx_metadata.json").touch()
    with (home / ".local/share/uv/tools/ruff/pyvenv.cfg").open("a") as file:
        file.write("uv = 0.9.0\n")
    installed = {
        ".local/share/uv/python/cpython-3.12.3-linux-x86_64-gnu": "uv",
        ".pyenv/versions/3.12.3": "pyenv",
        **dict.fromkeys(("miniforge3", "miniforge3/envs/ml", ".a/b/listed", ".a/b/envs/configured"), "conda"),
    }
    for folder, kind in installed.items():
        installation(home / folder, conda=kind == "conda")
    (home / ".conda").mkdir()
    (home / ".conda/environments.txt").write_text(f"{home}/.a/b/listed\n{home}/gone\n\n{home}/miniforge3\n")
    (home / ".condarc").write_text(
        "envs_dirs:\n  # big disk\n  - '~/.a/b/envs'\nchannels:\n  - conda-forge\n"
    )

    found = envs()["found"]
    assert {folder: entry["kind"] for folder, entry in found.items()} == expected | installed
    assert found["Downloads/webui/installer_files/env"]["label"] == "webui · Python 3.11"
    assert found["miniforge3/envs/ml"]["label"] == "ml · Python 3.12"


def test_parents_extra_folders_and_remembered_choices(envs, home):
    for folder in (".a/project/.venv", ".b/c/d/named-freely", ".c/d/chosen", ".d/e/unknown"):
        Environment(home / folder)
    (home / ".a/project/src/deep").mkdir(parents=True)
    (home / "settings").mkdir()
    chosen = [str(home / ".c/d/chosen/bin/python3"), str(home / "gone/bin/python")]
    (home / "settings/settings.json").write_text(json.dumps({"version": 1, "interpreters": chosen}))
    found = envs("--in", home / ".b", cwd=home / ".a/project/src/deep")["found"]
    assert set(found) == {".a/project/.venv", ".b/c/d/named-freely", ".c/d/chosen"}
    assert found[".c/d/chosen"]["source"] == "remembered"


def test_one_environment_by_many_routes(envs, home):
    environment = Environment(home / "code/app/.venv")
    (home / "code/link").symlink_to(home / "code/app")
    found = envs(PATH=str(environment.folder / "bin"))["found"]
    assert [(folder, entry["source"]) for folder, entry in found.items()] == [("code/app/.venv", "active")]


def test_a_shim_stands_for_the_chosen_version(envs, home):
    for version in ("3.12.3", "3.12.10", "3.13.0"):
        installation(home / ".pyenv/versions" / version, version[:4])
    shim = home / ".pyenv/shims/python3"
    shim.parent.mkdir()
    shim.write_text(f"#!/bin/sh\n: > {home}/ran\n")
    shim.chmod(0o755)
    (home / ".python-version").write_text("3.12\n")
    result = envs(PATH=str(shim.parent))
    assert len(result["found"]) == 3
    assert result["found"][".pyenv/versions/3.12.10"]["source"] == "active"
    assert not (home / "ran").exists()


def test_odd_folders(envs, home):
    Environment(home / "projects/odd [näme] /.venv")
    projects = home / "projects"
    (projects / "loop").symlink_to(projects)
    (projects / "self").symlink_to(projects / "self")
    (projects / "dangling").symlink_to(home / "gone")
    (projects / "closed").mkdir(0)
    (projects / "fifo/bin").mkdir(parents=True)
    os.mkfifo(projects / "fifo/pyvenv.cfg")
    (home / ".condarc").write_bytes(b"envs_dirs: [\x00\xff, 3]\n")
    assert list(envs()["found"]) == ["projects/odd [näme] /.venv"]
    (projects / "closed").chmod(0o700)


def test_the_output_says_when_the_budget_runs_out(home, user, standin):
    for number in range(Budget().folders):
        (home / "projects" / str(number % 100) / str(number)).mkdir(parents=True)
    output = run("envs", variables={**user, **standin()}, cwd=home).stdout
    assert "The search stopped at its limit of" in " ".join(output.split())


def test_depth_limit(envs, home):
    Environment(home / "projects/1/2/3/4/5/6/7/.venv")
    result = envs()
    assert (result["found"], result["search"]["limits_hit"]) == ({}, ["depth"])


def test_a_folder_that_never_answers(home, monkeypatch):
    released = threading.Event()
    monkeypatch.chdir(home)
    applications()  # our own records are listed too, on first use
    monkeypatch.setattr(os, "scandir", lambda folder: released.wait() and open(home / "gone"))  # noqa: SIM115
    try:
        search = find_interpreters({"HOME": str(home)}, budget=Budget(seconds=0.05)).search
    finally:
        released.set()
    assert search.limits_hit == ("seconds",)


def test_in_needs_a_folder(home, user):
    process = run("envs", "--in", home / "gone", variables=user)
    assert (process.returncode, process.stderr) == (2, f"gpu-checkup: {home}/gone is not a folder.\n")


@pytest.mark.parametrize("kind", ["own", "base", "system", "uv", "copies", "shared"])
def test_layouts_agree_with_real_interpreters(kind, home):
    python = {"own": sys.executable, "base": os.path.realpath(sys.executable)}.get(kind, "/usr/bin/python3")
    if not os.path.exists(python):
        pytest.skip("needs a system Python")
    if kind == "uv":
        uv = shutil.which("uv", path=os.path.dirname(sys.executable))
        subprocess.run([uv, "venv", "-q", "--python", python, home / "venv"], check=True)
    elif kind in ("copies", "shared"):
        flag = "--copies" if kind == "copies" else "--system-site-packages"
        subprocess.run([python, "-m", "venv", "--without-pip", flag, home / "venv"], check=True)
    python = str(home / "venv/bin/python") if (home / "venv").exists() else python
    variables = {"HOME": str(home)}

    def ask(expression):
        code = f"import json, platform, site, sys; print(json.dumps({expression}))"
        return json.loads(subprocess.check_output([python, "-c", code], env=variables))

    os.makedirs(ask("site.getusersitepackages()"))
    prefix, version, path = ask("[sys.prefix, platform.python_version(), sys.path]")
    layout = read_layout(python, variables)
    assert layout.prefix == prefix
    assert version.startswith(layout.version)
    sites = [folder for folder in path if folder.endswith("-packages")]
    assert [folder for folder in layout.site_folders if folder.endswith("-packages")] == sites
