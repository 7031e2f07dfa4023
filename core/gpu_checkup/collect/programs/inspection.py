"""Everything that one binary says of itself."""

from msgspec import Struct
from msgspec.structs import asdict

from gpu_checkup.binaries.read import read_binary, read_gpu_code, read_library_names, read_symbols
from gpu_checkup.collect.libraries.inventory import Inventory
from gpu_checkup.compat.gpu_code import containers_by_architecture, containers_in
from gpu_checkup.compat.versions import numbers
from gpu_checkup.model.binary import BinaryKind
from gpu_checkup.model.library import Library


class Inspection(Struct, frozen=True):
    path: str
    kind: BinaryKind
    machine: str
    is_program: bool
    name: str | None
    build_id: str | None
    product: str | None
    needs: tuple[str, ...]
    delay_needs: tuple[str, ...]
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    symbol_versions: dict[str, tuple[str, ...]]  # needed, by file
    loads_by_name: tuple[str, ...]
    cubin: tuple[str, ...]
    ptx: tuple[str, ...]
    containers: int
    containers_with: dict[str, int]  # by architecture
    library: Library | None  # when it is one of CUDA's own


def inspect_file(path: str) -> Inspection:
    binary = read_binary(path)
    code = read_gpu_code(path)
    counts = containers_by_architecture(code)
    names = sorted(counts, key=lambda name: (numbers(name), name))
    return Inspection(
        **{name: value for name, value in asdict(binary).items() if name in Inspection.__struct_fields__},
        symbol_versions=read_symbols(path).needed_versions if binary.kind == "elf" else {},
        loads_by_name=read_library_names(path),
        cubin=tuple(name for name in names if name.startswith("sm_")),
        ptx=tuple(name for name in names if name.startswith("compute_")),
        containers=containers_in(code),
        containers_with={name: counts[name] for name in names},
        library=Inventory().add(path),
    )
