"""Compiling a kernel with NVRTC, and running it."""

import ctypes
from ctypes import c_char_p, c_int, c_void_p

from gpu_checkup.compat.errors import Cuda
from gpu_checkup.probes.native.bench import Bench
from gpu_checkup.probes.native.kernel import kernel_source, run_affine
from gpu_checkup.probes.native.library import CallFailure, Library, Signatures
from gpu_checkup.probes.portable.channel import Failure, Skip, Step

SIGNATURES: Signatures = {
    "nvrtcVersion": [c_void_p, c_void_p],
    "nvrtcGetNumSupportedArchs": [c_void_p],
    "nvrtcGetSupportedArchs": [c_void_p],
    "nvrtcCreateProgram": [c_void_p, c_char_p, c_char_p, c_int, c_void_p, c_void_p],
    "nvrtcCompileProgram": [c_void_p, c_int, c_void_p],
    **{
        f"nvrtcGet{part}{size}": [c_void_p, c_void_p]
        for part in ("ProgramLog", "PTX", "CUBIN")
        for size in ("", "Size")
    },
}
_FIRST_WITH_CACHE = (12, 9)


class NvrtcTests:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._supported: list[int] = []
        self._cubin_works = False
        self._architecture = 10 * bench.capability[0] + bench.capability[1] if bench.capability else None

    def load(self) -> str:
        self._bench.load()
        handle = self._bench.library("nvrtc")
        handle.nvrtcGetErrorString.restype = c_char_p
        self._library = Library(
            handle, SIGNATURES, lambda status: handle.nvrtcGetErrorString(status).decode()
        )
        major, minor = c_int(), c_int()
        self._library.call("nvrtcVersion", ctypes.byref(major), ctypes.byref(minor))
        self._version = (major.value, minor.value)
        self._bench.channel.fact("nvrtc_version", f"{major.value}.{minor.value}")
        if hasattr(handle, "nvrtcGetSupportedArchs"):  # from 11.2
            supported = (c_int * self._library.integer("nvrtcGetNumSupportedArchs"))()
            self._library.call("nvrtcGetSupportedArchs", supported)
            self._supported = sorted(supported)
            self._bench.channel.fact("nvrtc_architectures", " ".join(map(str, self._supported)))
        return f"NVRTC {major.value}.{minor.value}"

    def compile_only(self) -> None:
        """Loading proves little: missing builtins show only in a compile, which needs no GPU."""
        self._compile(f"compute_{max(self._supported, default=75)}", "PTX")

    def cubin(self) -> None:
        if not hasattr(self._library.handle, "nvrtcGetCUBIN"):
            raise Skip("This NVRTC makes only PTX.")
        image = self._compile(f"sm_{self._target()}", "CUBIN")
        run_affine(self._bench.driver, image)
        self._cubin_works = True

    def ptx(self) -> None:
        # For a GPU newer than NVRTC, frameworks compile for the newest that it knows.
        target = max((each for each in self._supported if each <= self._target()), default=self._target())
        image = self._compile(f"compute_{target}", "PTX")
        try:
            run_affine(self._bench.driver, image)
        except CallFailure as failure:
            # The documented limit of running a newer toolkit on an older driver, not a fault in itself.
            if failure.status == Cuda.UNSUPPORTED_PTX_VERSION and self._cubin_works:
                raise Skip(
                    "The driver is older than this NVRTC, so it takes only cubins.", failure.error
                ) from None
            raise

    def _target(self) -> int:
        if self._architecture is None:
            raise Skip("The GPU's compute capability could not be read.")
        return self._architecture

    def _compile(self, architecture: str, output: str) -> bytes:
        program = self._library.create("nvrtcCreateProgram", kernel_source("cu"), b"affine.cu", 0, None, None)
        flags = [f"--gpu-architecture={architecture}".encode()]
        if self._version >= _FIRST_WITH_CACHE:  # a cached result would hide a compiler that no longer works
            flags.append(b"--no-cache")
        options = (c_char_p * len(flags))(*flags)
        try:
            self._library.call("nvrtcCompileProgram", program, len(options), options)
        except CallFailure as failure:
            log = self._fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
            raise Failure(f"For {architecture}, {failure} {log}".strip(), failure.error) from None
        return self._fetch(program, output)

    def _fetch(self, program: c_void_p, part: str) -> bytes:
        size = ctypes.c_size_t()
        self._library.call(f"nvrtcGet{part}Size", program, ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value + 1)
        self._library.call(f"nvrtcGet{part}", program, data)
        return data.raw


def steps(bench: Bench) -> list[Step]:
    tests = NvrtcTests(bench)
    load = Step("nvrtc.load", tests.load, required=True)
    if bench.gpu is None:
        return [load, Step("nvrtc.compile", tests.compile_only)]
    return [load, Step("nvrtc.cubin", tests.cubin), Step("nvrtc.ptx", tests.ptx)]
