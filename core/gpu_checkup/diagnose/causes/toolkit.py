"""nvcc or the host compiler does not fit the framework, the GPU or each other."""

from collections.abc import Iterator

from gpu_checkup.compat.architectures import capability_of_architecture, first_toolkit, last_toolkit
from gpu_checkup.compat.versions import dotted, pair
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.model.actions import SetVariable
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.words import _, later

TOOLKIT: Kind = Kind(
    "toolkit-mismatch",
    "target",
    lambda case, seen: _from_text(case, seen),
    "use",
    later("On that computer, `gpu-checkup check` shows nvcc and the host compiler beside torch's CUDA."),
)

_ONLY_WHEN_COMPILING = later("This matters only for packages that compile GPU code when they are installed.")


def _from_text(case: Case, seen: Suspicion) -> Finding:
    torchs_cuda = case.torch.cuda if case.torch else None
    match seen.variant:
        case "torch":
            return _not_torchs(case, seen.names[-1] if seen.names[1:] else torchs_cuda)
        case "gcc":
            return _gcc_too_new(next((int(name) for name in seen.names if name.isdecimal()), None))
        case "msvc":
            return TOOLKIT.finding(
                "This Visual Studio does not fit the CUDA Toolkit",
                "nvcc works only with the Visual Studio releases that it knows, and their 64-bit compiler.",
                fix(
                    "Build with a Visual Studio that this toolkit supports, from its x64 Native "
                    "Tools Command "
                    "Prompt",
                    note="The Visual Studio Installer offers older build tools under Individual components. "
                    "CUDA before 12.4 needs 17.9 or older.",
                ),
                fix("Or install a newer CUDA Toolkit of the same generation"),
            )
        case "no-gpu":
            return TOOLKIT.finding(
                "The build does not know which GPU to compile for",
                "It asks the GPU, and none is visible while it builds.",
                fix(
                    "Set TORCH_CUDA_ARCH_LIST to your GPU's compute capability, such as 8.6, and build again"
                ),
            )
        case "old-source":
            return TOOLKIT.finding(
                "This code was written for an older PyTorch",
                "It includes files that PyTorch has since removed.",
                fix("Install the PyTorch that the project asks for, or use a fork for newer ones"),
            )
        case "architecture":
            return _unknown_architecture(case, seen)
    return TOOLKIT.finding(
        "The CUDA Toolkit does not fit this code",
        "The code is written for another release of CUDA than that of the nvcc which compiles it.",
        _install_toolkit(case, (*seen.names, torchs_cuda)[0]),
    )


def _install_toolkit(case: Case, version: str | None, or_later: bool = False) -> Fix:
    if not version:
        return fix("Install the CUDA Toolkit that the project asks for, and set CUDA_HOME to its folder")
    if or_later:
        return fix(
            "Install CUDA Toolkit {version} or later, and put its bin folder first on PATH",
            note="With PyTorch, take that of its CUDA version, and set CUDA_HOME to it too.",
            version=version,
        )
    windows = rf"C:\Program Files\NVIDIA GPU Computing Toolkit\CUDA\v{version}"
    return fix(
        "Install CUDA Toolkit {version} without its driver, and build with it",
        SetVariable("CUDA_HOME", windows if case.system.os == "windows" else f"/usr/local/cuda-{version}"),
        note="It is at https://developer.nvidia.com/cuda-toolkit-archive, and can stand beside other "
        "releases. "
        "Put its bin folder first on PATH too.",
        version=version,
    )


def _not_torchs(case: Case, wanted: str | None) -> Finding:
    return TOOLKIT.finding(
        "The CUDA Toolkit is of another release than PyTorch's CUDA",
        "An extension is compiled by the toolkit's nvcc, and must use the same CUDA as PyTorch. The CUDA "
        "version that nvidia-smi shows plays no part.",
        _install_toolkit(case, wanted),
        fix("Or install a PyTorch that was built with your toolkit's CUDA, if the project allows one"),
    )


def _gcc_too_new(newest: int | None) -> Finding:
    names = {"CC": "gcc", "CXX": "g++", "NVCC_CCBIN": "g++", "CUDAHOSTCXX": "g++"}
    return TOOLKIT.finding(
        "The C++ compiler does not fit the CUDA Toolkit",
        "nvcc works only with the releases of gcc that it knows.",
        fix(
            "Install gcc and g++ {newest} beside your own, and build with them",
            *(SetVariable(name, f"{tool}-{newest}") for name, tool in names.items()),
            newest=newest,
        )
        if newest
        else fix("Install an older gcc and g++ beside your own, and name them in CC, CXX and NVCC_CCBIN"),
        fix("Or install a newer CUDA Toolkit of the same generation"),
    )


def _unknown_architecture(case: Case, seen: Suspicion) -> Finding:
    capability = capability_of_architecture(f"sm_{seen.names[0]}") if seen.names else None
    first, last = (first_toolkit(capability), last_toolkit(capability)) if capability else (None, None)
    if last or (capability and capability < (5, 0)):
        own = ";".join(map(dotted, case.capabilities))
        is_before_the_gpu = last and any(
            each and last < each for each in map(first_toolkit, case.capabilities)
        )
        return TOOLKIT.finding(
            "The build asks for a GPU generation that this CUDA Toolkit has dropped",
            "nvcc compiles for a list of GPUs, and refuses any that it no longer supports.",
            fix(
                "Take that generation out of the build's list, and name only your own GPU's",
                *([SetVariable("TORCH_CUDA_ARCH_LIST", own)] if own and "torch" in case.packages else []),
                note="The list is in the -gencode flags, CMAKE_CUDA_ARCHITECTURES or TORCH_CUDA_ARCH_LIST.",
            ),
            *() if is_before_the_gpu else (_install_toolkit(case, dotted(last) if last else None),),
        )
    return TOOLKIT.finding(
        "The CUDA Toolkit is older than this GPU",
        "nvcc cannot compile for a GPU that came out after it. An old nvcc may also come first on PATH.",
        _install_toolkit(case, dotted(first) if first else None, or_later=True),
    )


@reports(TOOLKIT)
def toolkit(case: Case) -> Iterator[Cause]:
    """What would stop a build. Most programs never compile, so it is only information."""
    found, torch = case.system.toolkit, case.torch
    if not found or not found.version or not torch or not torch.cuda:
        return
    seen = _("{nvcc} is of CUDA {version}.", nvcc=found.nvcc, version=found.version)
    if pair(found.version)[0] != pair(torch.cuda)[0]:
        finding = _not_torchs(case, torch.cuda)
        other = _("torch {version} is built with CUDA {cuda}.", version=torch.version, cuda=torch.cuda)
    elif found.gcc and found.newest_gcc and found.gcc > found.newest_gcc:
        finding = _gcc_too_new(found.newest_gcc)
        other = _("It takes gcc up to {newest}, and gcc is {gcc}.", newest=found.newest_gcc, gcc=found.gcc)
    else:
        return
    yield evidenced(finding, (), seen, other, _(_ONLY_WHEN_COMPILING), severity="info")
