"""The numbers, structures and parameter lists that we pass through ctypes, against NVIDIA's headers.

The stand-in libraries cannot show these mistakes, since they could share them.
"""

import ctypes
import re

import pynvml
import pytest

from gpu_checkup.compat import errors
from gpu_checkup.probes.native import (
    cublas,
    cudnn_tests,
    driver,
    matrices,
    nvml_facts,
    nvrtc_tests,
)
from tests.support.compilers import linux_program, run_tool
from tests.support.wheels import unpacked_wheel

pytestmark = pytest.mark.wheels

WHEELS = (
    "nvidia-cublas==13.1.1.3",
    "nvidia-cuda-cccl==13.0.85",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-nvrtc==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cudnn-jit-cu13==9.24.0.43",  # all of the headers, at an eighth of the size
    "nvidia-nvml-dev==13.0.87",
)
HEADERS = ("stddef.h", "stdio.h", "cuda.h", "cublas_v2.h", "cublasLt.h", "nvrtc.h", "cudnn.h", "nvml.h")
INCLUDES = "".join(f"#include <{header}>\n" for header in HEADERS)
INTEGER, POINTER, REAL = 1, 5, 8  # what __builtin_classify_type answers


class Headers:
    def __init__(self, folder):
        self._folder = folder
        self._options = [
            f"-isystem{each}" for wheel in WHEELS for each in unpacked_wheel(wheel).glob("nvidia/*/include")
        ]

    def values(self, expressions):
        """What each integer expression comes to in C."""
        expressions = list(expressions)
        body = "".join(f'printf("%lld\\n", (long long)({each}));\n' for each in expressions)
        source = f"{INCLUDES}int main(void) {{\n{body}}}\n"
        printed = run_tool(str(linux_program(self._folder / "values", source, *self._options)))
        return dict(zip(expressions, map(int, printed.split()), strict=True))

    def prototypes(self, functions):
        """Each function's C types: the result's, then the parameters'."""
        listing = self._folder / "prototypes"
        source = INCLUDES + "".join(f"extern __typeof__({name}) ours_{name};\n" for name in functions)
        run_tool("gcc", "-fsyntax-only", "-aux-info", listing, *self._options, "-xc", "-", source=source)
        return {
            name: [result, *(each for each in parameters.split(", ") if each != "void")]
            for result, name, parameters in re.findall(
                r"extern (.+)ours_(\w+) \((.*)\);", listing.read_text()
            )
        }


@pytest.fixture(scope="module")
def headers(tmp_path_factory):
    return Headers(tmp_path_factory.mktemp("headers"))


def integers_of(module):
    return {
        name: value
        for name, value in vars(module).items()
        if name.isupper() and not name.startswith("_") and isinstance(value, int)
    }


def cuda_status(name):
    """One of the codes is the runtime's; the driver has no name for it."""
    return "cudaErrorInsufficientDriver" if name == "INSUFFICIENT_DRIVER" else f"CUDA_ERROR_{name}"


def test_status_codes(headers):
    ours = [
        *((cuda_status(each.name), each.value) for each in errors.Cuda),
        *((name, code) for code, name in cublas.STATUS_NAMES.items()),
    ]
    of_nvml = {
        "NVML_DRIVER_NOT_LOADED": "NVML_ERROR_DRIVER_NOT_LOADED",
        "NVML_GPU_IS_LOST": "NVML_ERROR_GPU_IS_LOST",
        "NVML_VERSION_MISMATCH": "NVML_ERROR_LIB_RM_VERSION_MISMATCH",
    }
    ours += [(of_nvml[name], code) for name, code in integers_of(errors).items()]
    theirs = headers.values(name for name, _ in ours)
    assert ours == [(name, theirs[name]) for name, _ in ours]


NAMES_IN_C = {
    driver: {
        "CAPABILITY_MAJOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
        "CAPABILITY_MINOR": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    },
    cublas: {
        "COMPUTE_32F": "CUBLAS_COMPUTE_32F",
        "GEMM_DEFAULT": "CUBLAS_GEMM_DEFAULT",
        "NOT_SUPPORTED": "CUBLAS_STATUS_NOT_SUPPORTED",
        "DESC_TRANSA": "CUBLASLT_MATMUL_DESC_TRANSA",
        "DESC_EPILOGUE": "CUBLASLT_MATMUL_DESC_EPILOGUE",
        "DESC_BIAS_POINTER": "CUBLASLT_MATMUL_DESC_BIAS_POINTER",
        "EPILOGUE_BIAS": "CUBLASLT_EPILOGUE_BIAS",
        "PREF_MAX_WORKSPACE_BYTES": "CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES",
    },
    cudnn_tests: {
        "NCHW": "CUDNN_TENSOR_NCHW",
        "FLOAT": "CUDNN_DATA_FLOAT",
        "IMPLICIT_GEMM": "CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM",
        "CROSS_CORRELATION": "CUDNN_CROSS_CORRELATION",
    },
}


@pytest.mark.parametrize("module", NAMES_IN_C, ids=lambda module: module.__name__.rpartition(".")[2])
def test_every_constant_of_a_module(headers, module):
    names = NAMES_IN_C[module]
    theirs = headers.values(names.values())
    assert integers_of(module) == {ours: theirs[in_c] for ours, in_c in names.items()}


def test_number_types_and_what_the_calls_assume(headers):
    in_c = {"fp32": "CUDA_R_32F", "fp16": "CUDA_R_16F", "bf16": "CUDA_R_16BF"}
    ours = {
        **{in_c[number.name]: number.code for number in matrices.NUMBER_TYPES},
        # Transposes are passed as booleans.
        "CUBLAS_OP_N": False,
        "CUBLAS_OP_T": True,
        "sizeof(CUuuid)": 16,
        "sizeof(CUdevice)": ctypes.sizeof(ctypes.c_int),
        "sizeof(CUdeviceptr)": ctypes.sizeof(ctypes.c_uint64),
        "sizeof(cudnnGetVersion())": ctypes.sizeof(ctypes.c_size_t),
    }
    assert ours == headers.values(ours)


def test_compute_modes(headers):
    meanings = {
        "NVML_COMPUTEMODE_DEFAULT": "default",
        "NVML_COMPUTEMODE_EXCLUSIVE_THREAD": "exclusive",
        "NVML_COMPUTEMODE_PROHIBITED": "prohibited",
        "NVML_COMPUTEMODE_EXCLUSIVE_PROCESS": "exclusive",
    }
    theirs = {code: meanings[name] for name, code in headers.values(meanings).items()}
    assert theirs == nvml_facts._COMPUTE_MODES


def layout(in_c, structure):
    answers = {f"sizeof({in_c})": ctypes.sizeof(structure), f"_Alignof({in_c})": ctypes.alignment(structure)}
    for name, *_ in structure._fields_:
        answers[f"offsetof({in_c}, {name})"] = getattr(structure, name).offset
        answers[f"sizeof((({in_c} *)0)->{name})"] = getattr(structure, name).size
    return answers


def test_heuristic_result(headers):
    ours = layout("cublasLtMatmulHeuristicResult_t", cublas.HeuristicResult)
    assert ours == headers.values(ours)


def test_fabric_info(headers):
    ours = layout("nvmlGpuFabricInfo_t", pynvml.c_nvmlGpuFabricInfo_t)
    # pynvml reads this byte and the padding after it as one int.
    del ours["sizeof(((nvmlGpuFabricInfo_t *)0)->state)"]
    assert ours == headers.values(ours)


def passed_as(ctype):
    """The class and the size of a type, which decide how it is passed."""
    kind = POINTER if ctype._type_ in "Pz" else REAL if ctype._type_ in "fd" else INTEGER
    return kind, ctypes.sizeof(ctype)


@pytest.mark.parametrize(
    "module",
    [driver, cublas, nvrtc_tests, cudnn_tests],
    ids=lambda module: module.__name__.rpartition(".")[2],
)
def test_parameter_lists(headers, module):
    prototypes = headers.prototypes(module.SIGNATURES)
    questions = {
        each: (f"__builtin_classify_type(*({each} *)0)", f"sizeof({each})")
        for types in prototypes.values()
        for each in types
    }
    answers = headers.values(question for pair in questions.values() for question in pair)
    theirs = {
        name: [tuple(answers[question] for question in questions[each]) for each in types]
        for name, types in prototypes.items()
    }
    # Every result is read as an int, which is what ctypes does unless told otherwise.
    ours = {name: [*map(passed_as, [ctypes.c_int, *types])] for name, types in module.SIGNATURES.items()}
    assert ours == theirs
