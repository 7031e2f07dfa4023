"""With a real resolver, on a local index."""

import pytest

from gpu_checkup.diagnose.plans.wording import not_looked_up_caption
from tests.support.index import make_wheel

pytestmark = pytest.mark.slow


def test_online_says_which_unknown_package_refuses_an_edit(project, index):
    make_wheel(index.folder / "pypi", "app", "1", requires=["torch<2.7"])
    for version in ("2.6.0", "2.7.1"):
        make_wheel(index.folder / "pypi", "torch", version)
    fix = project.judge(project.write("r.txt", "app==1\ntorch==2.6.0\n"), online=True).findings[0].fixes[0]
    assert "Another line must change too" in fix.note and "torch<2.7" in fix.note
    assert (
        project.judge(project.write("r.txt", "torch==2.6.0\n"), online=True).findings[0].fixes[0].note is None
    )


@pytest.mark.parametrize(
    ("name", "finding", "said"),
    [
        ("openai-whisper", "gpu-too-new-for-build", "torch 2.6.0"),
        ("my-whisper", "not-tested", "my-whisper has no wheel"),
    ],
)
def test_online_does_not_lose_the_torch_of_a_source_release(name, finding, said, project, index):
    make_wheel(index.folder / "pypi", "torch", "2.6.0")
    (index.folder / "pypi" / f"{name.replace('-', '_')}-1.tar.gz").touch()
    first = project.judge(project.write("r.txt", name), online=True).findings[0]
    assert first.id == finding
    assert said in " ".join(first.evidence)


def test_online_says_that_a_source_release_may_refuse_an_edit(project, index):
    for version in ("2.6.0", "2.7.1"):
        make_wheel(index.folder / "pypi", "torch", version)
    (index.folder / "pypi" / "app-1.tar.gz").touch()
    fix = project.judge(project.write("r.txt", "app==1\ntorch==2.6.0\n"), online=True).findings[0].fixes[0]
    assert "may refuse this release" in fix.note


def test_a_source_release_is_no_dead_end_however_long_the_resolver_explains(project, index):
    make_wheel(index.folder / "pypi", "torch", "2.8.0")
    for number in range(1, 40):
        make_wheel(index.folder / "pypi", "app", str(number), requires=[f"words=={number}"])
        (index.folder / "pypi" / f"words-{number}.tar.gz").touch()
    report = project.judge(project.write("r.txt", "app\ntorch\n"), online=True)
    assert (report.verdict, report.facts.plans[0].not_read) == ("ready", ("words",))


@pytest.mark.parametrize(("needs", "torch"), [("words", "2.8.0"), ("torch<2", "2.6.0")])
def test_a_release_is_not_passed_over_for_needing_a_source_release(needs, torch, project, index):
    for version in ("2.6.0", "2.8.0"):
        make_wheel(index.folder / "pypi", "torch", version)
    make_wheel(index.folder / "pypi", "app", "1", requires=["torch<2.7"])
    make_wheel(index.folder / "pypi", "app", "2", requires=["torch", needs])
    (index.folder / "pypi" / "words-1.tar.gz").touch()
    report = project.judge(project.write("r.txt", "app\n"), online=True)
    assert report.facts.plans[0].package("torch").version == torch


def test_online_blames_the_line_that_brings_a_package(project, index):
    for name, requires in (
        ("web", []),
        ("app", ["engine"]),
        ("engine", ["torch", "deepspeed"]),
        ("deepspeed", []),
    ):
        make_wheel(index.folder / "pypi", name, "1", requires=requires)
    make_wheel(index.folder / "pypi", "torch", "2.6.0")
    findings = project.judge(project.write("r.txt", "web\napp\n"), online=True).findings
    assert [(each.id, each.location.line) for each in findings] == [
        ("gpu-too-new-for-build", 2),
        ("not-tested", 2),
    ]
    assert "r.txt:2 has app, which brings torch 2.6.0" in findings[0].evidence[0]


def test_online_keeps_what_a_repository_is_known_to_bring_and_names_it(project, index):
    for name, version in (("web", "1"), ("torch", "2.6.0")):
        make_wheel(index.folder / "pypi", name, version)
    report = project.judge(project.write("r.txt", "web\ngit+https://example.org/peft.git\n"), online=True)
    assert (report.findings[0].id, report.findings[0].location.line) == ("gpu-too-new-for-build", 2)
    assert not_looked_up_caption(report.facts.plans[0]).endswith(": peft.")


def test_a_cpu_build_that_came_along_is_an_error_where_nothing_else_uses_the_gpu(project, index):
    make_wheel(index.folder / "pypi", "voices", "1", requires=["onnxruntime"])
    for name, version in (("onnxruntime", "1.23.2"), ("torch", "2.8.0")):
        make_wheel(index.folder / "pypi", name, version)
    report = project.judge(project.write("r.txt", "voices\n"), online=True)
    assert (report.verdict, report.findings[0].id) == ("broken", "cpu-only-build")
    assert project.judge(project.write("r.txt", "voices\ntorch\n"), online=True).verdict == "ready"
