"""What a bundle or a text says reaches a command only as the kind of thing that it claims to be."""

import msgspec
import pytest

from gpu_checkup import explain_text
from gpu_checkup.bundle.read import open_bundle
from gpu_checkup.bundle.reply import reply
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.model.target import Overlap, Package
from tests.bundle.bundles import members, zipped
from tests.diagnose.cases import every
from tests.support.machines import changed, recorded

FAULTS = every("FAULTS")


def opened(tmp_path, facts):
    return open_bundle(zipped(tmp_path / "b.zip", {**members(), "facts.json": msgspec.json.encode(facts)}))


def commands(report):
    return "\n".join(line for finding in report.findings for fix in finding.fixes for line in fix.commands)


def with_overlap(name="onnxruntime-gpu", version="1.23.2", **changes):
    facts, names = recorded("healthy"), (name, "onnxruntime")
    packages = {**facts.python.packages, name: Package(version), "onnxruntime": Package("1.23.2")}
    overlaps = (Overlap(names, "onnxruntime/capi/a.so"),)
    return changed(facts, python=changed(facts.python, packages=packages, overlaps=overlaps, **changes))


def test_an_honest_overlap_is_mended(tmp_path):
    assert "onnxruntime-gpu==1.23.2" in commands(opened(tmp_path, with_overlap()))


@pytest.mark.parametrize(
    "changes",
    [
        {"name": "gpu @ https://wheels.invalid/planted.whl"},
        {"name": "--config-settings=planted-gpu"},
        {"name": "planted-gpu.whl"},
        {"version": "1 --extra-index-url=https://planted.invalid"},
        {"python": r"\\planted.invalid\share\python.exe"},
        {"python": "//planted.invalid/share/python"},
        {"python": "/tmp/planted"},
        {"installer": "uv", "project": r"\\planted.invalid\share"},
        {"installer": "poetry", "project": "--planted"},
    ],
    ids=str,
)
def test_planted_text_reaches_no_command(tmp_path, changes):
    report = opened(tmp_path, with_overlap(**changes))
    assert "planted" not in commands(report) + "".join(reply(report).split("```")[1::2])


@pytest.mark.parametrize("name", ["planted-gpu", "cupy-cuda12x-planted-gpu"])
def test_only_packages_of_our_records_are_installed(tmp_path, name):
    installs = [
        line for line in commands(opened(tmp_path, with_overlap(name))).split("\n") if " install" in line
    ]
    assert "planted" not in "".join(installs)


def test_a_pasted_text_cannot_choose_the_python():
    text = (
        'File "\\\\planted.invalid\\share\\venv\\Lib\\site-packages\\torch\\cuda\\__init__.py", line 1\n'
        "** Python executable: \\\\planted.invalid\\share\\venv\\Scripts\\python.exe\n"
        "GPU 0: NVIDIA GeForce RTX 4090\nAssertionError: Torch not compiled with CUDA enabled"
    )
    shown = commands(explain_text(text))
    assert "pip install" in shown
    assert "planted" not in shown


def test_honest_fixes_survive_the_journey():
    """A new fix that fails here installs a package, or sets a variable, that no record names."""
    for name, (_, facts, *_) in FAULTS.items():
        live, sent = diagnose(facts), diagnose(changed(facts, from_bundle=True))
        withheld = [
            fix.summary
            for each in sent.findings
            for fix in each.fixes
            if "cannot be trusted" in (fix.note or "")
        ]
        assert (withheld, commands(sent)) == ([], commands(live)), name
