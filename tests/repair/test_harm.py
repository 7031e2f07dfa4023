"""Ways in which a repair could lose something, or claim too much."""

import os
import shutil
import time
from types import SimpleNamespace

import pytest

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.report import Report
from gpu_checkup.model.results import TestResult
from gpu_checkup.model.system import System
from gpu_checkup.repair import history, projects, reach
from gpu_checkup.repair.journal import Entry
from gpu_checkup.repair.judge import is_tested_on_gpu
from gpu_checkup.repair.resolve import Solution
from gpu_checkup.repair.results import Blocked, Plan, Refusal
from gpu_checkup.repair.store import Store, recover
from gpu_checkup.repair.target import Target
from gpu_checkup.repair.wishes import Wish
from tests.support.index import snapshot


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_CHECKUP_CONFIG_DIR", str(tmp_path / "config"))
    (tmp_path / "project/.venv/site-packages").mkdir(parents=True)
    (tmp_path / "project/pyproject.toml").write_text("old")
    return tmp_path / "project/.venv"


def swap(root, *paths, confirm=lambda: None):
    store = Store(str(root))
    with store.held():
        os.mkdir(store.work)
        parts = {os.path.normpath(root / path): f"{store.work}/{n}" for n, path in enumerate(paths)}
        for live, new in parts.items():
            os.mkdir(new) if os.path.isdir(live) else shutil.copy(__file__, new)
        with history.applying(store, parts, Plan((), ())):
            confirm()


def report_of(verdict, tests=(), **versions):
    consumers = tuple(Consumer(name, version=version) for name, version in versions.items())
    facts = Facts(System("linux"), consumers=consumers, tests=tests)
    return Report(verdict=verdict, summary="Unknown.", findings=(), tests=tests, tables_date="", facts=facts)


def test_work_done_after_a_kill_in_the_last_check_is_kept(root):
    swap(root, "site-packages", "../pyproject.toml")
    Store(str(root)).applied()[0].enter("applying")
    (root / "site-packages/installed_since.py").touch()
    (root.parent / "pyproject.toml").write_text("edited since")
    assert "undo" in recover(str(root))[0]
    assert (root / "site-packages/installed_since.py").exists()
    assert (root.parent / "pyproject.toml").read_text() == "edited since"
    history.undo(str(root))
    assert (root.parent / "pyproject.toml").read_text() == "old"


def test_a_rollback_that_fails_says_so_and_is_finished_later(root, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(13, "held by another program")

    before = snapshot(root.parent)
    with monkeypatch.context() as patch, pytest.raises(Refusal, match="could not be put right"):
        patch.setattr(Entry, "swap_back", refuse)
        swap(root, "../pyproject.toml", confirm=lambda: 1 / 0)
    assert recover(str(root)) and snapshot(root.parent) == before


def test_nothing_is_put_where_undo_could_not_reach_it(root, tmp_path):
    (tmp_path / "shared").mkdir()
    (root / "lib").symlink_to(tmp_path / "shared")
    with pytest.raises(Refusal, match="outside"):
        swap(root, "lib/libcublas.so.12")
    assert not os.listdir(tmp_path / "shared")


def test_a_linked_library_folder_gets_a_launcher_instead(root, tmp_path, monkeypatch):
    (root / "lib").symlink_to(tmp_path)
    monkeypatch.setattr(reach, "_folders_searched", lambda *arguments: [str(root / "lib")])
    program = SimpleNamespace(path=str(root / "server"), is_program=True)
    facts = SimpleNamespace(consumers=(), program=None, app=SimpleNamespace(binaries=[program]))
    wish = Wish(runtime=("nvidia-cublas-cu12",), missing=(("libcublas.so.12", program.path),))
    planned = reach.plan_reach(wish, Target(str(root)), facts)
    assert planned.into == str(root / "cuda-runtime") and planned.launcher


def test_undo_names_the_files_that_it_would_lose(root):
    swap(root, "site-packages", "../pyproject.toml")
    assert history.changes_since(str(root)) == []
    for path in (root / "site-packages/mine.pth", root.parent / "pyproject.toml"):
        path.write_text("an afternoon's work")
        os.utime(path, (time.time() + 5,) * 2)
    said = " ".join(history.changes_since(str(root)))
    assert "pyproject.toml" in said and "mine.pth" in said


def test_another_package_passing_does_not_test_the_repaired_one():
    tests = (TestResult("torch.matmul", 0, "passed"),)
    before = report_of("broken", tests, torch="2.8", vllm="0.9")
    assert not is_tested_on_gpu(before, report_of("ready", tests, torch="2.8", vllm="0.11"))
    assert is_tested_on_gpu(before, report_of("ready", tests, torch="2.7", vllm="0.9"))


def test_an_incomplete_check_is_not_a_clean_bill(world):
    world.environment()
    repair = world.repairer().run(report_of("incomplete"))
    assert (repair.outcome, repair.message) == ("needs-you", "Unknown.")


def test_a_project_keeps_its_extras():
    project = {"dependencies": ["vllm[audio]<1", "jax[cpu,k8s]"]}
    wanted = {"vllm": "vllm==0.11", "jax": "jax[cuda13]"}
    projects._edit_for_uv({"project": project}, wanted, set(), Solution(), [], None)
    assert project["dependencies"] == ["vllm[audio]==0.11", "jax[cuda13,k8s]"]


def test_a_mirror_s_password_stays_out_of_a_project(root, tmp_path):
    python = SimpleNamespace(project=str(root.parent), installer="uv", python="python")
    draft = SimpleNamespace(target=Target(str(root), python), folder=str(tmp_path / "draft"), parts={})
    os.mkdir(draft.folder)
    (root.parent / "pyproject.toml").write_text("[project]")
    solution = Solution(
        (SimpleNamespace(name="torch", version="2.8.0+cu126"),), index_url="https://a.invalid/cu126"
    )
    mirror = {"GPU_CHECKUP_TORCH_INDEX": "https://me:horse@mirror.invalid"}
    with pytest.raises(Blocked, match="password"):
        projects.update_project(draft, Wish(), solution, None, mirror)


def test_a_repaired_package_without_a_test_is_not_called_tested():
    passes, fails = ((TestResult("torch.matmul", 0, status),) for status in ("passed", "failed"))
    after = report_of("ready", passes, torch="2.8", vllm="0.11")
    for tests in ((), fails):
        assert not is_tested_on_gpu(report_of("broken", tests, torch="2.7", vllm="0.9"), after)
    assert is_tested_on_gpu(report_of("broken", fails, torch="2.7", vllm="0.11"), after)


def test_torchvision_is_tested_among_torchs_tests():
    tests = (TestResult("torch.matmul", 0, "passed"), TestResult("torch.torchvision", None, "passed"))
    before = report_of("broken", torch="2.7", torchvision="0.22")
    assert is_tested_on_gpu(before, report_of("ready", tests, torch="2.8", torchvision="0.23"))
