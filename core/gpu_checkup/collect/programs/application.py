"""Which CUDA libraries a native program asks for, and which files it would get."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence

from gpu_checkup.binaries.glibc_loader import GlibcLoader
from gpu_checkup.binaries.loader import Loader, file_identity
from gpu_checkup.binaries.read import (
    read_gpu_code,
    read_library_names,
    read_symbols,
    try_read,
    try_read_binary,
)
from gpu_checkup.binaries.windows_loader import WindowsLoader
from gpu_checkup.collect.files import absolute_path
from gpu_checkup.collect.loading.opening import open_builtins
from gpu_checkup.collect.loading.prediction import HOST_KIND, Prediction
from gpu_checkup.collect.programs.packed import packed_names
from gpu_checkup.collect.programs.shipped import damaged_back_ends, find_binaries
from gpu_checkup.compat.libraries import (
    DRIVER_COMPONENTS,
    component_of,
    cuda_major_of,
    library_names,
    name_version,
)
from gpu_checkup.compat.requests import requests_by_component
from gpu_checkup.errors import InputError
from gpu_checkup.model.binary import Binary
from gpu_checkup.model.target import Application
from gpu_checkup.probes.environment import is_inside
from gpu_checkup.words import _

_MOST_PROGRAMS = 64
_GGML = re.compile(r"(?:lib)?ggml-([a-z]+)")


def resolve_application(given: str) -> str:
    path = absolute_path(os.path.expanduser(given))
    if not given or not os.path.exists(path):
        raise InputError(_("{path} does not exist.", path=given or _("An empty path")))
    return path


def read_application(path: str, variables: Mapping[str, str]) -> tuple[Application, list[Prediction]]:
    folder, binaries = find_binaries(path)
    main = binaries[0]
    binaries = [binary for binary in binaries if binary.kind == main.kind]
    programs = [binary for binary in binaries if binary.is_program]
    if not os.path.isdir(path):
        binaries += _private_dependencies(main, folder, variables, binaries)
    own = [binary for binary in binaries if not component_of(binary.name or binary.path)]
    names = {binary.path: found for binary in own if (found := try_read(read_library_names, binary.path))}
    users = [binary for binary in own if _uses_cuda(binary, names)]

    has_back_end = any(binary.holds_gpu_code for binary in users)
    if not has_back_end and _lacks_its_cuda_back_end(own):  # it names CUDA's libraries only to list the GPUs
        users = []
    predictions = []
    for user in users:
        host = user if user.is_program else _host_of(user, programs)
        loader = _loader(user, host, variables)
        if user is not host:
            _open_as_its_program_would(loader, user)
        asked = names.get(user.path, ())
        if has_back_end and not user.holds_gpu_code:  # a launcher opens any runtime only to list the GPUs
            asked = tuple(name for name in asked if "cudart" not in name.lower())
        _open_by_name(loader, user, asked)
        predictions.append(Prediction("app", loader, code_file=user.path))
    if not users:
        loader = _loader(main, main if main.is_program else None, variables)
        for binary in binaries if not own else [main][main.is_program :]:
            loader.open(binary.path)
        packed = [name for name in packed_names(main.path) if component_of(name)]
        major = max(filter(None, map(cuda_major_of, packed)), default=None)
        predictions.append(Prediction("app", loader, cuda_major=major, cpu_only=bool(own) and not packed))
    for prediction in predictions:
        open_builtins(prediction.loader, [folder])
    predictions += _other_programs(programs if users else (), predictions, variables)
    shown = dict.fromkeys([main, *users])
    app = Application(path, folder, tuple(shown), names, main.kind != HOST_KIND, damaged_back_ends(path))
    return app, predictions


def _lacks_its_cuda_back_end(binaries: Sequence[Binary]) -> bool:
    """ggml, under Ollama and llama.cpp, keeps each back end in a file of its own."""
    back_ends = {match[1] for each in binaries if (match := _GGML.match(os.path.basename(each.path)))}
    return "cpu" in back_ends and "cuda" not in back_ends


def _other_programs(
    programs: Sequence[Binary], predictions: Sequence[Prediction], variables: Mapping[str, str]
) -> Iterator[Prediction]:
    """Of a folder's programs that link to the same libraries, those that would not start."""
    shared = {each.name for prediction in predictions for each in prediction.loader.resolutions}
    judged = {prediction.code_file for prediction in predictions}
    versions: set[str] = set()
    for program in (
        each for each in programs[:_MOST_PROGRAMS] if each.path not in judged and shared & set(each.needs)
    ):
        if symbols := try_read(read_symbols, program.path):
            needed = {each for group in symbols.needed_versions.values() for each in group}
            if not needed <= versions:
                versions |= needed
                loader = _loader(program, program, variables)
                if loader.missing_symbols(program.path.__eq__):
                    yield Prediction("app", loader, code_file=program.path)


def _uses_cuda(binary: Binary, names: Mapping[str, Sequence[str]]) -> bool:
    if binary.path in names or any(map(component_of, binary.needs + binary.delay_needs)):
        return True
    code = try_read(read_gpu_code, binary.path)
    return bool(code and code.groups)


def _private_dependencies(
    main: Binary, folder: str, variables: Mapping[str, str], known: Sequence[Binary]
) -> list[Binary]:
    """What it links to that may hold the GPU code: anything but the system's ordinary libraries."""
    loader = _loader(main, main if main.is_program else None, variables)
    loader.open(main.path)
    seen = {file_identity(binary.path) for binary in known}
    found = (
        try_read_binary(each.path)
        for each in loader.resolutions
        if each.path and file_identity(each.path) not in seen
    )
    return [
        binary
        for binary in filter(None, found)
        if any(map(component_of, binary.needs))
        or (is_inside(binary.path, folder) and not binary.path.startswith(("/usr/lib", "/lib")))
        or not binary.path.lower().startswith(("/usr/lib", "/lib", "c:\\windows"))
    ]


def _host_of(library: Binary, programs: Sequence[Binary]) -> Binary | None:
    """The program nearest to a library."""
    programs = [
        each for each in programs if os.path.splitdrive(each.path)[0] == os.path.splitdrive(library.path)[0]
    ]
    return max(
        programs,
        key=lambda each: len(os.path.commonpath([each.path, library.path])),
        default=None,
    )


def _loader(binary: Binary, program: Binary | None, variables: Mapping[str, str]) -> Loader:
    folder = os.path.dirname(binary.path)
    # A program that keeps back ends in folders of their own puts the chosen one on the search path itself.
    apart = (
        program is not None
        and not is_inside(program.path, folder)
        and not _is_linked(program, binary, variables)
    )
    arranged = [folder, os.path.dirname(folder)] if apart else []
    return _new_loader(binary, program, variables, arranged)


def _is_linked(program: Binary, library: Binary, variables: Mapping[str, str]) -> bool:
    return any(each.name == library.name for each in _new_loader(program, program, variables, []).resolutions)


def _new_loader(
    binary: Binary, program: Binary | None, variables: Mapping[str, str], arranged: Sequence[str]
) -> Loader:
    is_native = binary.kind == HOST_KIND
    variables = variables if is_native else {}
    path = program.path if program else None
    if binary.kind == "elf":
        search = ":".join(filter(None, [*arranged, variables.get("LD_LIBRARY_PATH")]))
        return GlibcLoader(
            {**variables, "LD_LIBRARY_PATH": search} if search else variables, path, machine=binary.machine
        )
    folder = os.path.dirname(path or binary.path)
    return WindowsLoader(
        variables,
        path,
        cwd=folder,  # as when it is double-clicked
        machine=binary.machine,
        added_folders=arranged if program else [folder],
        system_folders=None if is_native else (),
    )


def _open_as_its_program_would(loader: Loader, library: Binary) -> None:
    if not any(
        each.path and file_identity(each.path) == file_identity(library.path) for each in loader.resolutions
    ):
        loader.open(library.path)


def _open_by_name(loader: Loader, binary: Binary, texts: Sequence[str]) -> None:
    for component, requests in requests_by_component(texts).items():
        if component in DRIVER_COMPONENTS:
            continue
        asked = [name for request in requests if request.kind == binary.kind for name in request.names]
        asked.sort(key=name_version, reverse=True)
        # Where it asks in vain, the file that it should have asked for is tested instead.
        candidates = [*asked, *library_names(component, binary.kind)]
        found = next((name for name in candidates if loader.find(name, binary.path).path), None)
        if found is None or found not in asked:
            for name in asked[:1]:
                loader.open(name, binary.path, optional=True)
        if found:
            loader.open(found, binary.path, optional=True)
