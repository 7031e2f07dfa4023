"""Everything that the rules may know."""

from msgspec import Struct

from gpu_checkup.model.experiment import Experiment
from gpu_checkup.model.gpu import Driver, Gpu
from gpu_checkup.model.library import Consumer, Library
from gpu_checkup.model.pasted import Pasted
from gpu_checkup.model.plan import Plan
from gpu_checkup.model.program import Pack, Program
from gpu_checkup.model.results import Retest, Run, TestResult
from gpu_checkup.model.speed import Speed
from gpu_checkup.model.system import Adapter, Kernel, System
from gpu_checkup.model.target import Application, Command, PythonEnvironment
from gpu_checkup.model.unknown import NOT_RECORDED, Unknown, known


class Facts(Struct, frozen=True):
    """Stored in bundles: a new field needs a default, and no field changes its meaning."""

    system: System
    collected_at: str | Unknown = NOT_RECORDED  # ISO 8601, UTC
    adapters: tuple[Adapter, ...] | Unknown = NOT_RECORDED
    kernel: Kernel = Kernel()
    driver: Driver = Driver()
    gpus: tuple[Gpu, ...] = ()
    python: PythonEnvironment | None = None
    app: Application | None = None
    command: Command | None = None
    pasted: Pasted | None = None
    libraries: tuple[Library, ...] = ()
    consumers: tuple[Consumer, ...] = ()
    tests: tuple[TestResult, ...] = ()
    runs: tuple[Run, ...] = ()
    retests: tuple[Retest, ...] = ()
    program: Program | None = None
    packs: tuple[Pack, ...] = ()
    speeds: tuple[Speed, ...] = ()
    expected_gpus: int | None = None  # how many the user says there should be
    experiments: tuple[Experiment, ...] = ()
    from_bundle: bool = False  # set on opening one: a stranger may have written all of the above
    plans: tuple[Plan, ...] = ()  # under preflight: what each file would install

    @property
    def visible_gpus(self) -> tuple[Gpu, ...]:
        return tuple(gpu for gpu in self.gpus if gpu.cuda_index is not None)

    @property
    def nvidia_adapters(self) -> list[Adapter]:
        return [adapter for adapter in known(self.adapters) or () if adapter.is_nvidia]

    @property
    def is_text_only(self) -> bool:
        return self.pasted is not None and not self.pasted.checked_here
