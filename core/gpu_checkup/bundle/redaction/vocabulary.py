"""Words that a diagnosis needs. A user or host of such a name is hidden only where it stands as a name."""

import re

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.strings import strings_in

_WORDS = """
    root admin administrator user users guest owner default public test tests demo dev app apps home host
    localhost server desktop computer runner worker build service shared share data work workspace project
    usr bin sbin lib libs opt etc var tmp temp mnt proc sys run src local include cache targets stubs stub
    compat system windows program programs files appdata roaming scripts library libraries site dist packages
    linux ubuntu debian fedora centos rocky arch gnu glibc wsl docker podman container microsoft intel amd
    nvidia geforce nouveau gpu gpus cpu driver drivers kernel module modules device devices memory toolkit
    cudart cublas cublaslt cudnn cufft curand cusolver cusparse cupti nvrtc nvjitlink nvml nccl nvcc nvrm
    nvcuda tensorrt ptx xid rocm torch pytorch torchvision torchaudio triton jax jaxlib xla cupy numba numpy
    tensorflow onnx onnxruntime ctranslate2 llama ggml cpp ollama vllm xformers bitsandbytes flash attn plugin
    pjrt runtime nvidia-smi venv env envs pip pipx poetry pyenv embedded wheel wheels gcc clang bash fish cmd
    powershell dll exe elf path preload rpath runpath application command import error errors failed passed
    crashed skipped warning status not the and for found cannot could open load file folder object symbol
    undefined version image invalid unknown out such directory available supported proprietary none true false
    null str self name software tools pkg pkgs scratch storage content kaggle notebooks models comfyui pinokio
"""
_ALWAYS = frozenset(_WORDS.split())
_NUMBERED = re.compile(
    r"(?:cuda|cu|sm|compute|python|py|lib|system|x86|x|aarch|(?:ana|mini)?conda|miniforge)?[\d._-]*"
)
# Fields whose text comes from us, the driver or the OS vendor, and never from the user.
OUR_IDS = frozenset({"id", "group", "component", "finding", "signature", "variable"})
_OUR_FIELDS = OUR_IDS | {"distribution", "container", "modules"}
_SHORTEST_NAME = 3


class Vocabulary:
    def __init__(self, facts: Facts) -> None:
        texts = [text for field, text in strings_in(facts) if field in _OUR_FIELDS]
        texts += [*facts.system.variables, *(gpu.name for gpu in facts.gpus if isinstance(gpu.name, str))]
        texts += facts.pasted.clues if facts.pasted else ()
        self._words = {word for text in texts for word in re.findall(r"[a-z0-9]+", text.lower())}

    def has(self, name: str) -> bool:
        name = name.lower()
        return (
            len(name) < (_SHORTEST_NAME if name.isascii() else 2)
            or name in _ALWAYS
            or name in self._words
            or _NUMBERED.fullmatch(name) is not None
        )
