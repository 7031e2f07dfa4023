"""Which settings may be varied, and which to suspect first."""

import fnmatch
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from gpu_checkup.collect.files import current_folder
from gpu_checkup.compat.limits import LIMITS, MEMORY_LIMITS
from gpu_checkup.compat.variables import CACHES, is_allowed_variable
from gpu_checkup.engine.experiments.entries import entries_of, option_name
from gpu_checkup.model.experiment import Setting
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.system import Limit

# What any program needs, and whatever holds one back from acting or from the network.
_NEVER_VARIED = """
    HOME USER LOGNAME SHELL PWD OLDPWD SHLVL _ TERM DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_RUNTIME_DIR
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE USERNAME HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA
    PROGRAMDATA PROGRAMFILES* PROGRAMW6432 PROCESSOR_* NUMBER_OF_PROCESSORS TEMP TMP =*
    *DRY_RUN* *DRYRUN* *OFFLINE* *READONLY* *READ_ONLY* *_PROXY *TELEMETRY* DO_NOT_TRACK WANDB_*
    SLURM_* PBS_* LSB_* GPU_CHECKUP_* PYTHONDONTWRITEBYTECODE VIRTUAL_ENV CONDA_PREFIX
"""
# Without these a command would fetch its models again, or take a GPU that is someone else's.
_ONLY_IF_NAMED = """
    HF_HOME HF_*_CACHE HUGGINGFACE_HUB_CACHE TRANSFORMERS_CACHE TORCH_HOME OLLAMA_MODELS XDG_CACHE_HOME
    CUDA_VISIBLE_DEVICES
"""
_SCHEDULERS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
_SEARCH_PATHS = ("PATH", "LD_LIBRARY_PATH")  # some of their entries are always needed
_SYSTEM_FOLDER = re.compile(r"(/usr)?/s?bin/?|[a-z]:\\windows(\\.*)?", re.IGNORECASE)
_OF_GPU_SOFTWARE = re.compile(
    r"_*(CUDA|CUBLAS|CUDNN|NCCL|TORCH|PYTORCH|XLA|JAX|TF|TRITON|NUMBA|CUPY|ORT|GGML|VLLM|OMP|KMP|MKL)\w*_"
)
_DELETES = re.compile(r"\b(?:rm|rmtree|rmdir|rd|remove-item)\b|-delete\b|\bdel +/", re.IGNORECASE)
_HUGE_STACK = 256 * 2**20  # every thread gets one that large
_SHORTEST_TELLING_VALUE = 5
_COMMON_VALUES = re.compile(r"false|error|debug|warning|linux|local|default|python[\d.]*|none|\d+", re.I)


class Scene(NamedTuple):
    """The user's setting, in which it fails."""

    facts: Facts
    variables: Mapping[str, str]
    folder: str | None = None
    keep: Collection[str] = ()  # patterns for variables that must not be varied
    command: Sequence[str] = ()  # empty for our own tests
    needed_files: Collection[str] = ()  # their folders stay on the search paths


def stages_of(scene: Scene, error: str) -> list[list[Setting]]:
    """Suspects; then the rest of what a program should do without; then what may well be needed."""
    plain = [*_variables(scene, error), *_limits(scene.facts.system.limits)]
    drastic = [*_search_entries(scene), *_places(scene), *_caches(scene)]
    shadows = [
        Setting("module", os.path.basename(path).removesuffix(".py"), path) for path in _shadows(scene)
    ]
    cures = {each.name for experiment in scene.facts.experiments for each in experiment.culprits}
    named = [each for each in (*plain, *drastic) if each.name in cures or is_named(each, error)]
    named += [each for each in shadows if re.search(rf"\b{re.escape(each.name)}\b", error)]
    suspects = named or list(filter(_is_likely, plain))
    taken = set(suspects)
    return [
        suspects,
        *([each for each in stage if each not in taken] for stage in (plain, [*shadows, *drastic])),
    ]


def other_gpus(scene: Scene) -> list[Setting]:
    """One of each kind that it may use, and the second of all: the first may be the faulty one."""
    gpus = scene.facts.visible_gpus
    given = scene.variables.get("CUDA_VISIBLE_DEVICES", "").split(",")
    kinds = {str(gpu.name): gpu for gpu in reversed(gpus)}
    chosen = {gpu.cuda_index: gpu for gpu in (*gpus[1:2], *kinds.values())} if gpus[1:] else {}
    return [
        Setting("gpu", str(gpu.name), cure=given[index].strip() if given[index:] and given[0] else str(index))
        for index, gpu in chosen.items()
        if index is not None
    ]


def parts_of(setting: Setting) -> list[Setting]:
    entries = entries_of(setting.name, setting.value or "") if setting.kind == "variable" else []
    parts = [Setting("entry", setting.name, entry, position=n) for n, entry in enumerate(entries)]
    return parts if parts[1:] else []


def is_named(setting: Setting, text: str) -> bool:
    """By its name, its value or one of its options."""
    if setting.kind not in ("variable", "entry", "cache"):
        return False
    entries = entries_of(setting.name, setting.value) if setting.value else []
    values = [*entries, *filter(None, map(option_name, entries))]
    words = [
        each for each in values if len(each) >= _SHORTEST_TELLING_VALUE and not _COMMON_VALUES.fullmatch(each)
    ]
    if setting.kind != "entry" and len(setting.name) > 2:
        words.append(setting.name)
    return any(re.search(rf"(?<![\w/]){re.escape(word)}(?!\w)", text) for word in words if word in text)


def _is_likely(setting: Setting) -> bool:
    if setting.kind == "limit":
        return setting.name in MEMORY_LIMITS
    return is_allowed_variable(setting.name) or _OF_GPU_SOFTWARE.match(setting.name) is not None


def _matches(name: str, *patterns: str) -> bool:
    return _any_of(patterns).match(name) is not None


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE)


def _is_kept(name: str, scene: Scene) -> bool:
    is_allotted = name == "CUDA_VISIBLE_DEVICES" and (
        any(each in scene.variables for each in _SCHEDULERS)
        or bool(scene.facts.visible_gpus and not scene.command)
    )
    return is_allotted or _matches(name, *_NEVER_VARIED.split(), *scene.keep)


def _variables(scene: Scene, error: str) -> Iterator[Setting]:
    roots = _roots_of_paths(scene)
    for name, value in sorted(scene.variables.items()):
        setting = Setting("variable", name, value)
        if _is_kept(name, scene) or name.upper() in _SEARCH_PATHS or name in roots:
            continue
        if not scene.command or not _matches(name, *_ONLY_IF_NAMED.split()) or is_named(setting, error):
            yield setting


def _roots_of_paths(scene: Scene) -> set[str]:
    """Variables that the command, or a script that it names, uses as in `rm -r $OUT/*`.

    Where it deletes anything, also all that it names and that hold a folder: `cd $OUT` would go home.
    """
    texts = list(scene.command)
    for word in scene.command:
        path = os.path.join(scene.folder or "", word)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                texts.append(file.read(2**17).decode("latin-1"))
    found = re.findall(r"\$\{?(\w+)\}?\"?/|%(\w+)%\"?\\", text := "\n".join(texts))
    named = set(re.findall(r"\w+", text)) if _DELETES.search(text) else set()
    folders = (
        name
        for name, value in scene.variables.items()
        if name in named and value and os.path.isdir(os.path.join(scene.folder or "", value))
    )
    return {*folders, *(name for names in found for name in names)}


def _limits(limits: Mapping[str, Limit]) -> Iterator[Setting]:
    for name, limit in limits.items():
        if kind := LIMITS.get(name):
            best = min(filter(None, (kind.enough, limit.hard)), default=None) if limit.hard != 0 else 0
            if best is None or best > limit.soft or (name == "stack" and limit.soft >= _HUGE_STACK):
                yield Setting("limit", name, str(limit.soft), None if best is None else str(best))


def _search_entries(scene: Scene) -> Iterator[Setting]:
    needed = {os.path.realpath(path) for path in scene.needed_files}
    names = {os.path.basename(path) for path in scene.needed_files}
    for name, value in scene.variables.items():
        if name.upper() in _SEARCH_PATHS and not _is_kept(name, scene):
            for position, entry in enumerate(entries_of(name, value)):
                holds = {os.path.realpath(os.path.join(entry, each)) for each in names}
                exists = os.path.isdir(os.path.join(scene.folder or ".", entry))
                if exists and not holds & needed and not _SYSTEM_FOLDER.fullmatch(entry):
                    yield Setting("entry", name, entry, position=position)


def _places(scene: Scene) -> Iterator[Setting]:
    python = scene.facts.python
    if python and "PYTHONNOUSERSITE" not in scene.variables:
        home = r"\\AppData\\Roaming\\Python\\" if sys.platform == "win32" else r"/\.local/lib/python"
        base = scene.variables.get("PYTHONUSERBASE")
        own = [each for each in python.site_folders if re.search(re.escape(base) if base else home, each)]
        yield from (Setting("user-site", "PYTHONNOUSERSITE", each, "1") for each in own[:1])
    if folder := scene.folder or current_folder():
        yield Setting("folder", "working folder", folder)


def _caches(scene: Scene) -> Iterator[Setting]:
    for name, usual in CACHES.items() if scene.command else ():  # our own tests use none
        if name not in scene.variables and not _is_kept(name, scene):
            yield Setting("cache", name, usual and os.path.normpath(os.path.expanduser(usual)))


def _shadows(scene: Scene) -> Sequence[str]:
    return scene.facts.command.shadows if scene.command and scene.facts.command else ()
