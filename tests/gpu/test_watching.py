import os
import sys

import pytest

from tests.run.sessions import Session, report_in, under_run
from tests.support.product import report

pytestmark = pytest.mark.gpu

TRAINING = """
import time, torch
model = torch.nn.Linear(4096, 4096).cuda()
optimiser = torch.optim.SGD(model.parameters(), 0.01)
try:
    for step in range(10**9):
        model(torch.ones(8, 4096, device="cuda")).square().mean().backward()
        optimiser.step()
        if step == 5:
            print("training")
except KeyboardInterrupt:
    with open("checkpoint.pt", "wb") as file:
        time.sleep(6)
        torch.save({"step": step, **model.state_dict()}, file)
"""


def test_checkpoint_saved_after_ctrl_c_loads(tmp_path):
    import torch

    real_driver = {name: os.environ.get(name) for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES")}
    session = Session(under_run([sys.executable, "-c", TRAINING], "--json"), tmp_path, True, **real_driver)
    session.expect(b"training")
    session.type(b"\x03")
    assert session.end() == 3
    saved = torch.load(tmp_path / "checkpoint.pt", map_location="cpu")
    assert saved["step"] >= 5 and saved["weight"].shape == (4096, 4096)
    result = report_in(session.output)
    assert (result["verdict"], result["facts"]["command"]["exit_code"]) == ("incomplete", 0)


FALLING_BACK = """
import os, torch
on_gpu = torch.cuda.is_available() and "PAINTER_MODE" in os.environ
x = torch.ones(8, device="cuda" if on_gpu else "cpu")
if x.is_cuda:
    raise RuntimeError("odd")
"""


def test_working_on_the_cpu_in_silence_is_no_cure(tmp_path):
    words = ["--find-cause", "--", sys.executable, "-c", FALLING_BACK]
    result = report("run", *words, variables={"PAINTER_MODE": "fast"}, cwd=tmp_path)
    (experiment,) = result["facts"]["experiments"]
    assert (result.problems, experiment["culprits"]) == ([], [])
    assert experiment["off_gpu"]
