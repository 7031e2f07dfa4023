"""The probes' own models and references, run with real wheels on the CPU. A GPU run compares with these."""

import subprocess
import sys

import pytest

from tests.support.compilers import require_tool
from tests.support.installs import site_with
from tests.support.wheels import built_once, unavailable
from tests.support.wine import CHECKOUT

pytestmark = pytest.mark.wheels


def run_probe(name, script, *folders, python=sys.executable):
    start = f"from gpu_checkup.probes.portable.frameworks import {name} as probe\nprobe.load()\n"
    variables = {"PYTHONPATH": ":".join(map(str, [*folders, CHECKOUT / "core"])), "OMP_NUM_THREADS": "1"}
    # The same arithmetic on every CPU: oneDNN's int8 is far less exact on some of them.
    variables |= {"CT2_USE_MKL": "1", "MKL_CBWR": "COMPATIBLE"}
    done = subprocess.run([python, "-c", start + script], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("release", ["4.4.0", "4.9.4"])
def test_ctranslate2(release):
    script = """
(scores,) = probe.scores("cpu", 0, "float32")
assert len(set(scores)) > 1 and all(-30 < each < 0 for each in scores), scores
(rounded,) = probe.scores("cpu", 0, "int8")
assert rounded != scores
probe.expect([rounded], [scores], probe.TOLERANCES["int8"] / 2)
rows = probe.encoded("cpu", 0)
assert len(set(map(tuple, rows))) == probe.FRAMES // 2 and all(abs(x) < 9 for row in rows for x in row), rows
"""
    run_probe("ctranslate2", script, site_with(f"ctranslate2=={release}", "setuptools<80"))


def test_onnxruntime():
    script = "probe.PROVIDER = 'CPUExecutionProvider'; probe.matmul(0); probe.convolution(0)"
    run_probe("onnxruntime", script, site_with("onnxruntime==1.32.0"))


def test_llama_cpp():
    """PyPI has only its source."""

    def install(folder):
        command = [require_tool("micromamba"), "create", "-yq", "-p", folder / "env", "--override-channels"]
        command += ["--channel=conda-forge", "python=3.11", "llama-cpp-python", "llama.cpp=*=cpu*"]
        if subprocess.run(command, capture_output=True).returncode:
            unavailable("llama-cpp-python could not be downloaded")

    script = """
rows = probe.logits(None)
assert [len(row) for row in rows] == [len(probe.TOKENS)] * 4
assert len(set(map(tuple, rows))) == 4 and all(1 < max(row) - min(row) < 99 for row in rows)
probe.expect(probe.logits(None), rows)
try:
    probe.offload()
except probe.Failure as failure:
    assert failure.error == "CPU_FALLBACK"
else:
    raise SystemExit("A CPU build passed.")
"""
    run_probe("llama_cpp", script, python=built_once("llama-cpp-python-cpu", install) / "env/bin/python")


@pytest.mark.huge
def test_torch_and_bitsandbytes():
    script = """
import torch
from gpu_checkup.probes.portable import on_torch
from gpu_checkup.probes.portable.frameworks import torch as of_torch
probe.round_trip(torch, "cpu")
of_torch.through_numpy()
on_torch.expect_attention(torch.nn.functional.scaled_dot_product_attention, "cpu", heads_first=True)
"""
    add_on = site_with("--no-deps", "bitsandbytes==0.50.2", "numpy==2.4.6", "packaging")
    run_probe("bitsandbytes", script, site_with("torch==2.14.1"), add_on)
