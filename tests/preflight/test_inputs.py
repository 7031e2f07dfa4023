"""Lock files, wheels, installed environments, files as people save them, and malformed ones."""

import json
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpu_checkup
from gpu_checkup import InputError
from gpu_checkup.cli import main
from gpu_checkup.compat.published import Wheels
from gpu_checkup.engine.preflight import PreflightOptions, preflight
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.system import System
from tests.support.environments import Environment
from tests.support.index import make_wheel
from tests.support.locks import LOCKS

INDEX = "https://download.pytorch.org/whl/cu128"
MACHINE = ["--gpu", "RTX 5070", "--driver", "580", "--os", "linux"]


@pytest.mark.parametrize("name", LOCKS)
def test_lock_file_gives_the_build_of_its_index(name, project):
    text = LOCKS[name](8, "2.8.0")
    finding = project.judge(project.write(name, text), system="windows").findings[0]
    assert finding.id == "cpu-only-build"
    assert text.split("\n")[finding.location.line - 1] == 'name = "torch"'
    assert finding.fixes[0].edits == ()
    assert "torch==2.8.0+cu128" in " ".join(finding.fixes[0].commands)
    assert (
        finding.fixes[0].commands[0].startswith({"uv.lock": "uv add", "poetry.lock": "poetry"}.get(name, ""))
    )
    project.write(name, LOCKS[name](8, "2.8.0+cu128", INDEX))
    assert project.judge(name, system="windows").verdict == "ready"


def test_large_lock_file_is_read_whole(project):
    assert project.judge(project.write("uv.lock", LOCKS["uv.lock"](500, "2.8.0"))).verdict == "ready"


def test_wheel_of_an_unknown_package_is_judged_by_its_gpu_code(project, monkeypatch):
    code = Wheels("py3", code={"12.4": "sm_80 sm_90"})
    monkeypatch.setattr("gpu_checkup.recipes.files.wheel._binaries", lambda archive: code)
    name = make_wheel(project.folder, "kernels", "1.0", requires=["rich"]).name
    assert project.judge(name, gpus="H100").verdict == "ready"
    report = project.judge(name)
    assert (report.verdict, report.findings[0].id) == ("broken", "gpu-too-new-for-build")
    assert [each.name for each in report.facts.plans[0].packages] == ["kernels"]


def test_lock_without_a_wheel_for_the_platform(project):
    text = "\n".join(each for each in LOCKS["uv.lock"](2, "2.8.0").split("\n") if "x86_64" not in each)
    assert project.judge(project.write("uv.lock", text)).findings[0].id == "no-installable-build"


def test_wheel_is_judged_by_its_tags_and_its_requirements(project):
    name = "app-1.0-cp312-cp312-win_amd64.whl"
    with zipfile.ZipFile(project.folder / name, "w") as wheel:
        wheel.writestr("app-1.0.dist-info/METADATA", "Name: app\nVersion: 1.0\nRequires-Dist: timm\n")
    assert [each.id for each in project.judge(name, system="windows").findings] == ["cpu-only-build"]
    assert [each.id for each in project.judge(name).findings] == ["no-installable-build"]


@pytest.mark.parametrize(
    ("encoding", "line_end", "name"),
    [
        ("utf-8-sig", "\r\n", "requirements.txt"),
        ("utf-16", "\r\n", "requirements.txt"),  # pip freeze > requirements.txt, in Windows PowerShell
        ("utf-16-be", "\n", "requirements (1).txt"),
        ("cp1252", "\r", "REQUIREMENTS.TXT.txt"),
    ],
)
def test_file_as_people_save_it(encoding, line_end, name, project):
    (project.folder / name).write_bytes(
        line_end.join(["rich  # für", "", "Torch == 2.6.0 ", ""]).encode(encoding)
    )
    finding = project.judge(name).findings[0]
    assert (finding.id, finding.location.line) == ("gpu-too-new-for-build", 3)
    assert finding.fixes[0].edits


@pytest.mark.parametrize("ending", [";", " ; ", '; --index-url https://x.invalid; sys_platform == "darwin"'])
def test_empty_marker_holds_as_it_does_for_pip(ending, project):
    finding = project.judge(project.write("r.txt", f"torch==2.6.0{ending}\n")).findings[0]
    assert finding.id == "gpu-too-new-for-build"
    assert finding.fixes[0].edits


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("requirements.txt", "rich\n\ntorch=2.8\n", 3),
        ("requirements.txt", "rich\npip install torch\n", 2),
        ("requirements.txt", "rich\n--index-urll x\n", 2),
        ("requirements.txt", "rich\ntorch>=2.8+cu128\n", 2),
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = ["torch"\nx = 1\n', 4),
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = [\n"torch 2",\n]\n', 4),
        ("uv.lock", 'version = 1\n[[package]]\nname = "a"\n<<<<<<< HEAD\n', 4),
        ("environment.yml", "dependencies:\n  - python\n - x: [\n", 3),
        ("Dockerfile", "FROM python\nRUN pip install\n  torch\n", 3),
    ],
)
def test_malformed_file_names_its_line(name, text, line, project, capsys):
    assert main(["preflight", project.write(name, text), *MACHINE]) == 2
    assert f"{name}, line {line}: " in capsys.readouterr().err


PIECES = st.sampled_from(
    [
        *"\n\n\n \\#;=<[\"'$*",
        "torch",
        "==2.8.0",
        "+cu128",
        "-r ",
        "-i ",
        INDEX,
        "numpy",
        "jax[cuda12]",
        "===x",
        "@ x",
    ]
)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(PIECES, max_size=8).map("".join), st.booleans())
def test_any_text_gets_a_report_or_a_message(project, text, in_image):
    name = project.write(
        *(("Dockerfile", f"FROM python:3.12\nRUN pip install {text}") if in_image else ("r.txt", text))
    )
    try:
        report = project.judge(name)
    except InputError as error:
        assert name in str(error)
    else:
        assert "own rules failed" not in repr(report.findings)


def test_gate_in_ci(project, capsys):
    def status(*words):
        return main(["preflight", "r.txt", *MACHINE, *words])

    project.write("r.txt", "torch==2.6.0\n")
    assert (status(), status("--ignore", "gpu-too-new-for-build")) == (1, 0)
    project.write("r.txt", "faster-whisper\n")
    assert (status(), status("--strict")) == (0, 1)
    project.write("r.txt", "torch==2.8.0\ndeepspeed\n")
    assert (status(), status("--ignore", "not-tested")) == (3, 0)
    capsys.readouterr()
    status("--json")
    assert json.loads(capsys.readouterr().out)["findings"][0]["location"] == {"path": "r.txt", "line": 2}


@pytest.mark.skipif(sys.platform == "win32", reason="the made-up environment has Linux's layout")
def test_build_machine_without_a_gpu_notices_a_cpu_torch_and_runs_nothing(project, capsys):
    environment = Environment(project.folder / "venv").add_torch()
    (environment.site / "hook.pth").write_text(f"import os; os.mkdir({str(project.folder / 'ran')!r})\n")
    facts = Facts(System("linux"))
    report = preflight([str(environment.python)], PreflightOptions(), facts)
    assert (report.verdict, report.findings[0].id) == ("broken", "cpu-only-build")
    assert main(["preflight", "venv", *MACHINE]) == 1
    assert "torch==" in capsys.readouterr().out
    assert not (project.folder / "ran").exists()


def test_without_a_gpu_a_sound_file_is_not_ready(project):
    report = preflight([project.write("r.txt", "torch==2.8.0\n")], PreflightOptions(), Facts(System("linux")))
    assert (report.verdict, report.findings[0].subjects) == ("incomplete", ("gpu",))


@pytest.mark.slow
def test_online_follows_what_other_packages_bring(project, index):
    for name, version, requires in (
        ("app", "1", ["torch<2.7"]),
        ("torch", "2.6.0", []),
        ("torch", "2.8.0", []),
    ):
        make_wheel(project.folder / "index/pypi", name, version, requires=requires)
    project.write("r.txt", "app\n")
    assert (project.judge("r.txt").verdict, index.requests) == ("incomplete", [])
    assert project.judge("r.txt", online=True).findings[0].id == "gpu-too-new-for-build"
    project.write("r.txt", "app\ntorch==2.8.0\n")
    assert project.judge("r.txt", online=True).findings[0].id == "no-installable-build"


def test_markdown_shows_the_edits_and_a_bundle_is_not_trusted_with_them(project):
    report = project.judge(project.write("r.txt", "torch==2.6.0\n"))
    assert "+ torch==2.7.1+cu128" in gpu_checkup.render(report, "markdown")
    gpu_checkup.write_bundle(report, "b.zip")
    (finding,) = gpu_checkup.open_bundle("b.zip").findings
    assert (finding.id, finding.location.line) == ("gpu-too-new-for-build", 1)
    assert not any(each.edits for each in finding.fixes)
