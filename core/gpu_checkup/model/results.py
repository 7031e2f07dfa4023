"""What the children did."""

from typing import Literal

from msgspec import Struct

from gpu_checkup.model.finding import Change

Status = Literal["passed", "failed", "crashed", "timed-out", "skipped"]

# The groups of tests that our own workers run, each with the library that it tests. Packages add theirs.
LIBRARY_GROUPS = {"cublas": "cublas", "cublaslt": "cublasLt", "nvrtc": "nvrtc", "cudnn": "cudnn"}
NATIVE_GROUPS = ("driver", *LIBRARY_GROUPS)
SOLO_GROUPS = ("peer", "nccl", "speed")  # ours too, and run one at a time


class TestResult(Struct, frozen=True):
    __test__ = False  # not a pytest class

    id: str  # "cublaslt.bias.fp16"
    gpu: int | None  # CUDA's index; None for a test that needs no GPU
    status: Status
    seconds: float = 0.0
    detail: str = ""
    error: str | None = None  # the vendor's name for the failure, "CUBLAS_STATUS_NOT_INITIALIZED"

    @property
    def group(self) -> str:
        return self.id.partition(".")[0]

    @property
    def went_wrong(self) -> bool:
        return self.status in ("failed", "crashed", "timed-out")

    @property
    def passed_on_gpu(self) -> bool:
        return self.status == "passed" and self.gpu is not None

    @property
    def miscalculated(self) -> bool:
        return self.went_wrong and self.error in ("WRONG_RESULT", "GUARD_OVERWRITTEN")


class Run(Struct, frozen=True):
    """One child process."""

    group: str  # "cublas", "torch", or "command" for the user's own
    gpu: int | None = None
    loaded: tuple[str, ...] = ()  # real paths of the libraries of interest that it had mapped
    log: str = ""
    notes: dict[str, str] = {}  # what it learned on the way, such as NVRTC's supported architectures
    given: tuple[str, ...] = ()  # the files that it was told to load


class Retest(Struct, frozen=True):
    """What failed, run again with other environment variables."""

    finding: str  # the id of the finding whose fix was tried
    changes: tuple[Change, ...]
    passed: bool
    progressed: bool = False  # the cause was gone, but something else failed
    tests: tuple[TestResult, ...] = ()
    loaded: tuple[str, ...] = ()
