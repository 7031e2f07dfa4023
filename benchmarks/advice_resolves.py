"""Whether every option that `advise` gives resolves for its platform, by uv and the real index.

    python -m benchmarks.advice_resolves

An option's pins are resolved together. Where it names PyTorch's index, PyPI's build of the same release
stands in, and is counted apart. A package of which there is only the source must exist; it is not built.
"""

import re
import sys
from collections import Counter

from msgspec.structs import replace

import gpu_checkup
from gpu_checkup.advice.torch_index import tag_of_index
from gpu_checkup.compat.requirements import requirement_name
from gpu_checkup.engine.online import Unsolvable, online
from gpu_checkup.model.actions import Install

ASKED = (
    *("vllm", "sglang", "xformers", "flash-attn", "sageattention", "triton", "llama-cpp-python", "tensorrt"),
    *("paddle", "faiss", "cudf", "ComfyUI", "torch xformers sageattention", "onnxruntime-gpu==1.27.0"),
)
ONLY_SOURCE = {"flash-attn", "llama-cpp-python", "tensorrt-cu12", "tensorrt-cu13"}
MACHINES = (
    ("RTX 5070", "580", "linux", "3.12"),
    ("H100", "550", "linux", "3.11"),
    ("V100", "535", "linux", "3.10"),
    ("GH200", "580", "linux", "3.12"),
    ("RTX 4090", "581", "windows", "3.12"),
    ("GTX 1080", "560", "windows", "3.11"),
)


def main() -> int:
    tally = Counter[str]()
    with online() as resolver:
        for asked, (gpu, driver, os, python) in ((each, machine) for each in ASKED for machine in MACHINES):
            advice = gpu_checkup.advise(
                *asked.split(), gpus=gpu, driver=driver, system=os, python_version=python
            )
            tally["no option"] += not advice.options
            for option in advice.options:
                installs = [each for each in option.actions if isinstance(each, Install)]
                indexes = [each.index_url for each in installs if each.index_url]
                lines = [re.sub(r"\+\w+$", "", line) for each in installs for line in each.requirements]
                outcome = "resolves, with PyPI's torch" if indexes else "resolves"
                try:
                    if all(map(tag_of_index, indexes)):
                        unbuilt = resolver.solve(lines, replace(advice.machine, python=python)).unbuilt
                        if named := set(unbuilt) & set(map(requirement_name, lines)):
                            outcome = "is only source" if named <= ONLY_SOURCE else "fails"
                    else:
                        outcome = "on its makers' index"
                except Unsolvable as error:
                    outcome = "fails"
                    print(error)
                tally[outcome] += 1
                print(outcome, asked, gpu, os, " ".join(lines), sep=" | ", flush=True)
    print(dict(tally))
    return int(tally["fails"] > 0)


if __name__ == "__main__":
    sys.exit(main())
