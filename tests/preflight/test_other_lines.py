"""Lines on packages without GPU code: how they decide a build, and how they move with an edit."""

import pytest

from gpu_checkup.cli import main

ADA, WINDOWS = {"gpus": "RTX 4090"}, {"system": "windows"}
FROZEN = """
    nvidia-cublas-cu12==12.1.3.1
    nvidia-cuda-runtime-cu12==12.1.105
    nvidia-ml-py==12.560.30
    nvidia-nccl-cu12==2.20.5
    rich==13.7.0
    sympy==1.12
    torch==2.4.1
    triton==3.0.0
    typing_extensions==4.12.2
"""


def lines_after_the_fix(project, name, **machine):
    project.apply(project.judge(name, **machine).findings[0].fixes[0])
    assert project.judge(name, **machine).verdict == "ready"
    return (project.folder / name).read_text().split()


@pytest.mark.parametrize(
    ("line", "version"),
    [
        ("sympy==1.12", "2.4.1"),
        ("sympy<1.13", "2.4.1"),
        ("typing_extensions==4.9.0", "2.5.1"),
        ("nvidia-cufft-cu12==11.2.1.3\nsympy==1.13.1", "2.6.0"),
        ("torchtext==0.17.2", "2.2.2"),
        ("fastai==2.7.18", "2.5.1"),
    ],
)
def test_another_line_holds_torch_at_a_release_too_old_for_the_gpu(line, version, project):
    report = project.judge(project.write("r.txt", f"torch\n{line}\n"))
    assert report.facts.plans[0].package("torch").version == version
    assert (report.verdict, report.findings[0].id) == ("broken", "gpu-too-new-for-build")


def test_the_line_that_holds_it_back_is_named(project):
    evidence = project.judge(project.write("r.txt", "torch\nsympy==1.12\n")).findings[0].evidence
    assert "r.txt:2 has sympy==1.12, which no later release goes with." in evidence


@pytest.mark.parametrize("line", ["sympy", "sympy>=1.12", "rich==1.0", "sympy==1.12; os_name == 'nt'"])
def test_a_line_that_leaves_room_holds_nothing_back(line, project):
    alone = project.judge(project.write("a.txt", "torch\n")).facts.plans[0].package("torch")
    report = project.judge(project.write("r.txt", f"torch\n{line}\n"))
    assert (report.verdict, report.facts.plans[0].package("torch").version) == ("ready", alone.version)


def test_a_line_that_torch_refuses_is_blamed_and_loosened(project):
    finding = project.judge(project.write("r.txt", "torch==2.8.0\nsympy==1.12\n")).findings[0]
    assert (finding.id, finding.location.line) == ("no-installable-build", 2)
    assert finding.evidence == ("sympy==1.12 is asked for.", "torch 2.8.0 needs sympy>=1.13.3.")
    assert finding.fixes[0].summary == "Ask for sympy>=1.13.3"
    assert lines_after_the_fix(project, "r.txt") == ["torch==2.8.0", "sympy>=1.13.3"]


def test_nothing_is_refused_where_no_requirement_is_followed(project):
    text = "FROM python:3.11\nRUN pip install --no-deps torch==2.8.0 sympy==1.12\n"
    assert project.judge(project.write("Dockerfile", text)).verdict == "ready"


def test_what_was_frozen_with_the_old_torch_moves_with_it(project):
    assert lines_after_the_fix(project, project.write("r.txt", FROZEN)) == [
        "nvidia-ml-py==12.560.30",
        "rich==13.7.0",
        "sympy>=1.13.3",
        "--extra-index-url",
        "https://download.pytorch.org/whl/cu128",
        "torch==2.7.1+cu128",
        "triton==3.3.1",
        "typing_extensions==4.12.2",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Dockerfile", 'FROM python:3.11\nRUN pip install "{0}" {1} {2}\n'),
        ("pyproject.toml", '[project]\nname = "x"\ndependencies = ["{0}", "{1}", "{2}", "rich"]\n'),
    ],
)
def test_lines_move_in_every_syntax(name, text, project):
    project.write(name, text.format("nvidia-nccl-cu12==2.20.5", "torch==2.4.1", "sympy==1.12"))
    written = " ".join(lines_after_the_fix(project, name, python_version="3.11"))
    assert ("nccl" in written, "sympy>=1.13.3" in written, '""' in written) == (False, True, False)


def test_a_build_of_pytorchs_index_refuses_the_runtime_of_another(project):
    text = "--extra-index-url {torch}/cu128\ntorch==2.7.1+cu128\nnvidia-cuda-runtime-cu12==%s\n"
    assert project.judge(project.write("r.txt", text % "12.6.77")).findings[0].id == "no-installable-build"
    assert project.judge(project.write("r.txt", text % "12.8.57")).verdict == "ready"


def test_a_package_that_can_move_along_does(project):
    lines = lines_after_the_fix(project, project.write("r.txt", "torch==2.5.1\nfastai==2.7.18\n"))
    assert any(each.startswith("fastai==2.8") for each in lines)


def test_a_package_that_cannot_move_along_is_named_and_nothing_is_edited(project):
    fix = project.judge(project.write("r.txt", "torch==2.2.2\ntorchtext==0.17.2\n")).findings[0].fixes[0]
    assert not fix.edits
    assert "torchtext 0.17.2 needs torch==2.2.2" in fix.note


def test_a_line_with_hashes_is_never_edited(project):
    text = f"torch==2.4.1 \\\n    --hash=sha256:{'0' * 64}\n"
    fix = project.judge(project.write("r.txt", text)).findings[0].fixes[0]
    assert not fix.edits
    assert "compile it again" in fix.note


def test_linuxs_own_wheels_stop_an_install_on_windows(project):
    text = "--extra-index-url {torch}/cu128\ntorch==2.8.0\nnvidia-nccl-cu12==2.27.3\n"
    assert project.judge(project.write("r.txt", text)).verdict == "ready"
    finding = project.judge("r.txt", **WINDOWS).findings[0]
    assert (finding.id, finding.location.line) == ("no-installable-build", 3)
    assert lines_after_the_fix(project, "r.txt", **WINDOWS)[-3:] == ["sys_platform", "==", '"linux"']


@pytest.mark.parametrize(
    ("line", "verdict"), [("transformers[torch]", "broken"), ("transformers", "incomplete")]
)
def test_an_extra_called_torch_brings_it(line, verdict, project):
    assert project.judge(project.write("r.txt", line), **WINDOWS).verdict == verdict


@pytest.mark.parametrize(
    ("rest", "severities"),
    [
        ("", ["warning"]),
        ("ENV LD_LIBRARY_PATH=/usr/local/lib/python3.11/site-packages/nvidia/cublas/lib\n", []),
        ("RUN pip install torch==2.8.0\n", []),
    ],
)
def test_ctranslate2_is_told_where_nvidias_wheels_are(rest, severities, project):
    text = f"FROM python:3.11\nRUN pip install ctranslate2==4.9.4 nvidia-cublas-cu12\n{rest}"
    findings = project.judge(project.write("Dockerfile", text), **ADA).findings
    assert [each.severity for each in findings] == severities
    assert all("nvidia/cublas/lib to LD_LIBRARY_PATH" in each.fixes[0].note for each in findings)


def test_outside_an_image_the_loaders_path_is_only_a_note(project, capsys):
    project.write("r.txt", "ctranslate2==4.9.4\nnvidia-cublas-cu12\n")
    assert main(["preflight", "r.txt", "--gpu", "RTX 4090", "--driver", "580", "--strict"]) == 0
    assert "library-not-on-path" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "machine", "is_unsure"),
    [
        ("torch==2.4.0\napp\n", {}, True),
        ("torch==2.4.0\n", {}, False),
        ("torch==2.8.0\napp\n", WINDOWS, False),  # another build of the same release
    ],
)
def test_an_edit_says_when_an_unknown_package_may_refuse_it(project, text, machine, is_unsure):
    fix = project.judge(project.write("r.txt", text), **machine).findings[0].fixes[0]
    assert fix.edits
    assert ("may refuse" in (fix.note or "")) == is_unsure


@pytest.mark.parametrize(
    ("lines", "is_fault"),
    [
        ("torch==2.8.0", True),
        ("--extra-index-url https://download.pytorch.org/whl/cpu\ntorch==2.8.0+cpu", False),
        ("", False),
    ],
)
def test_a_line_for_torch_means_its_gpu_build_even_beside_another_framework(project, lines, is_fault):
    report = project.judge(project.write("r.txt", f"faster-whisper\n{lines}\n"), **WINDOWS)
    assert (("cpu-only-build", "error") in [(each.id, each.severity) for each in report.findings]) == is_fault


@pytest.mark.parametrize(
    ("torch", "triton", "instead"),
    [
        ("2.7.0", "3.3.0", "triton-windows==3.3.*"),
        ("2.4.1", "3.0.0", 'triton==3.0.0; sys_platform == "linux"'),
    ],
)
def test_triton_for_windows_is_named_only_in_a_series_that_exists(project, torch, triton, instead):
    report = project.judge(project.write("r.txt", f"torch=={torch}\ntriton=={triton}\n"), **WINDOWS)
    stopped = next(each for each in report.findings if each.id == "no-installable-build")
    assert [each.new for each in stopped.fixes[0].edits] == [instead]


def test_an_edit_gives_bitsandbytes_a_library_for_torchs_cuda(project):
    report = project.judge(project.write("r.txt", "bitsandbytes==0.43.1\ntorch==2.16.0\n"))
    project.apply(report.findings[0].fixes[0])
    assert project.judge("r.txt").verdict == "ready"
