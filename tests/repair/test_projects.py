"""A uv or Poetry project keeps its repair through the next sync."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace as Some

import pytest
from uv import find_uv_bin

from gpu_checkup.installer.uv import Pin, Uv
from gpu_checkup.repair import projects
from gpu_checkup.repair.resolve import Solution
from gpu_checkup.repair.target import Target
from gpu_checkup.repair.wishes import Wish
from tests.repair.test_plans import OLD_DRIVER, offer_cu126
from tests.repair.world import torch_wheel
from tests.support.compilers import require_tool
from tests.support.index import make_wheel, snapshot

pytestmark = pytest.mark.slow

PROJECT = """\
# My own remark.
[project]
name = "mine"
version = "1"
requires-python = ">=3.10"
dependencies = ["torch>=2.14", "bystander"]
"""
SOURCES = {
    "uv": '[[tool.uv.index]]\nurl = "{}/pypi"\ndefault = true\n',
    "poetry": '[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{}/pypi"\n',
}


HEAD = PROJECT.rpartition("dependencies")[0]
PLAIN = f'{HEAD}dependencies = ["bystander"]\n'
LEGACY = '[tool.poetry.dependencies]\npython = ">=3.10"\nbystander = "*"\n'
WANTED = '["torch[more]==2.14.1"]\n'
TABLE = 'torch = {version = "2.14.1", extras = ["more"]%s}\n'
# Where a project may ask for torch, and the flags that then install it.
PLACES = {
    "main": (f'{HEAD}dependencies = ["bystander", "torch[more]==2.14.1"]\n', ()),
    "extra": (f"{PLAIN}[project.optional-dependencies]\nml = {WANTED}", ("--all-extras",)),
    "group": (f"{PLAIN}[dependency-groups]\ndev = {WANTED}", ()),
    "uv dev": (f"{PLAIN}[tool.uv]\ndev-dependencies = {WANTED}", ()),
    "poetry main": (LEGACY + TABLE % "", ()),
    "poetry group": (f"{LEGACY}[tool.poetry.group.dev.dependencies]\n{TABLE % ''}", ()),
    "poetry extra": (
        LEGACY + TABLE % ", optional = true" + '[tool.poetry.extras]\nml = ["torch"]\n',
        ("--all-extras",),
    ),
}
BACKEND = """
import pathlib, shutil
def build_wheel(folder, *arguments, **settings):
    pathlib.Path({mark!r}).touch()
    return pathlib.Path(shutil.copy({wheel!r}, folder)).name
"""


def synced_project(world, tool, text, *flags):
    """Gives the function that syncs it again."""
    program = find_uv_bin() if tool == "uv" else require_tool("poetry")
    project = world.folder / "my project"
    project.mkdir()
    (project / "pyproject.toml").write_text(text + SOURCES[tool].format(world.index.url))
    world.settings |= OLD_DRIVER | {
        "UV_NO_CONFIG": None,
        "HOME": world.folder,
        "POETRY_KEYRING_ENABLED": "false",
        "PATH": os.pathsep.join([os.path.dirname(program), os.environ["PATH"]]),
    }
    torch_wheel(world.pypi, "2.14.1", "13.0", ['more; extra == "more"'])
    make_wheel(world.pypi, "bystander", "1.0")
    make_wheel(world.pypi, "more", "1.0")

    def sync(*flags):
        own = ["--python", sys.executable, *["--locked"] * (project / "uv.lock").exists()]
        words = [program, "sync", *flags, *own * (tool == "uv")]
        subprocess.run(words, cwd=project, env=world.variables, check=True)

    if tool == "poetry":
        world.environment(at="my project/.venv")
    sync(*flags)
    world.adopt(project / ".venv")
    make_wheel(world.pypi, "bystander", "9.0")
    return sync


@pytest.mark.parametrize("tool", SOURCES)
def test_the_next_sync_keeps_the_repair(world, tool):
    sync = synced_project(world, tool, PROJECT)
    offer_cu126(world, "2.14.1")
    project = world.venv.parent
    before = snapshot(project)

    repair = world.fix()
    assert repair.outcome == "fixed", (repair.message, repair.attempts)
    sync()
    assert world.packages == {"torch": "2.14.1+cu126", "nvidia-cudnn-cu12": "9.10", "bystander": "1.0"}
    assert (project / "pyproject.toml").read_text().startswith("# My own remark.")
    world.command("undo", "--yes", "--python", project)
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("tool", "place"),
    [(tool, place) for tool in SOURCES for place in PLACES if " " not in place or place.startswith(tool)],
)
def test_a_package_keeps_its_extras_and_its_place(world, tool, place):
    text, flags = PLACES[place]
    sync = synced_project(world, tool, text, *flags)
    torch_wheel(world.index.folder / "cu126", "2.14.1+cu126", "12.6", ['more; extra == "more"'])
    repair = world.fix()
    assert repair.outcome == "fixed", (repair.message, repair.attempts)
    sync(*flags)
    assert world.packages == {"torch": "2.14.1+cu126", "more": "1.0", "bystander": "1.0"}
    if "main" not in place:
        sync("--no-dev" if tool == "uv" else "--only=main")
        assert world.packages == {"bystander": "1.0"}


@pytest.mark.parametrize("tool", SOURCES)
@pytest.mark.parametrize("place", ["main", "extra", "group"])
def test_a_replacement_is_installed_although_only_an_unused_extra_named_it(world, tool, place):
    text, flags = PLACES[place]
    other = '[project.optional-dependencies]\nunused = ["new"]\n' * (place != "extra")
    make_wheel(world.pypi, "new", "1.0")
    sync = synced_project(world, tool, text + other, *flags)
    python = Some(
        project=str(world.venv.parent), installer=tool, python=str(world.python), packages=world.packages
    )
    draft = Some(target=Target(str(world.venv), python), folder=str(world.elsewhere), parts={})
    os.mkdir(draft.folder)
    solution = Solution((Pin("new", "1.0"),), ("torch",))
    uv = projects.with_project_sources(
        Uv.for_user(world.variables, draft.folder), draft.target, world.variables
    )
    projects.update_project(draft, Wish(requirements=("new>=1",)), solution, uv, world.variables)
    for live, new in draft.parts.items():
        shutil.copy(new, live)
    sync(*flags, *["--group=dev" if tool == "uv" else "--with=dev"] * (place == "group"))
    assert world.packages == {"new": "1.0", "bystander": "1.0"}


def test_a_project_that_offers_several_builds_keeps_them(world):
    text = f"""{PLAIN}[project.optional-dependencies]
a = ["torch"]
b = ["torch"]
[tool.uv]
conflicts = [[{{extra = "a"}}, {{extra = "b"}}]]
sources.torch = [{{index = "cu126", extra = "b"}}]
[[tool.uv.index]]
name = "cu126"
url = "{world.index.url}/cu126"
explicit = true
"""
    offer_cu126(world, "2.14.1")
    synced_project(world, "uv", text, "--extra=a")
    repair = world.fix(agree=lambda plan: pytest.fail("asked"))
    assert repair.outcome == "needs-you" and "by an extra" in repair.message


@pytest.mark.parametrize("tool", SOURCES)
def test_build_code_runs_only_after_a_yes_that_was_told_of_it(world, tool):
    mark, source = world.folder / "built", world.folder / "unbuilt-1.0"
    source.mkdir()
    wheel = make_wheel(world.elsewhere, "unbuilt", "1.0")
    (source / "backend.py").write_text(BACKEND.format(mark=str(mark), wheel=str(wheel)))
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    )
    shutil.make_archive(world.pypi / source.name, "gztar", world.folder, source.name)
    synced_project(world, tool, PROJECT.replace('"bystander"', '"unbuilt"'))
    offer_cu126(world, "2.14.1")
    mark.unlink()
    shutil.rmtree(world.folder / ".cache")
    asked = []
    repair = world.fix(agree=lambda plan: asked.append((mark.exists(), plan.cautions)) or True)
    assert repair.outcome == "fixed", (repair.message, repair.attempts)
    ((had_run, cautions),) = asked
    assert (had_run, mark.exists()) == (False, True)
    assert "setup.py" in " ".join(cautions)
