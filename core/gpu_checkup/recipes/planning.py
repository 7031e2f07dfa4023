"""From a recipe to a plan: the Python that it gets, and each build with what is known of it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpu_checkup.advice.offers import Offer, generation_in, owner_of
from gpu_checkup.advice.resolver import ANY_VERSION
from gpu_checkup.advice.stack import LIKELY_PYTHONS, follows_torch, is_compiled_here
from gpu_checkup.compat.libraries import has_only_linux_wheels, is_nvidias
from gpu_checkup.compat.packages import matching_names, records
from gpu_checkup.compat.published import published_names
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import DeadEnd, Plan, PlannedBuild, PlannedPackage, Remark
from gpu_checkup.model.target import Overlap
from gpu_checkup.recipes.installing import Ask, Installation, Pick
from gpu_checkup.recipes.recipe import Recipe
from gpu_checkup.words import _

EVERY_PYTHON = (*LIKELY_PYTHONS, "3.15", "3.7", "3.6")
_LAST_RANK = 999
_FIRST_WITHOUT_SUFFIX = 13  # from this generation on, NVIDIA's wheels have no "-cu13" in their names


def work_out(
    recipe: Recipe, machine: Machine, local_python: str | None = None, ask: Ask | None = None
) -> tuple[Plan, Installation]:
    """`local_python` is this computer's, which serves where neither the user nor the file names one."""
    if recipe.image:
        machine = replace(machine, os="linux", glibc=recipe.image.glibc)
    python = _python_for(recipe, machine, local_python)
    free_threaded = machine.free_threaded and python == machine.python
    suitable = [each for each in EVERY_PYTHON if takes(recipe, each)] or EVERY_PYTHON[:1]
    tried = []
    for each in [python] if python else suitable:
        done = Installation(recipe, replace(machine, python=each, free_threaded=free_threaded))
        tried.append((_plan(recipe, done, is_assumed=not python), done))
        if not tried[-1][0].dead_ends:
            break
    plan, done = min(tried, key=lambda each: len(each[0].dead_ends))
    if ask:
        done = Installation(recipe, done.machine, ask)
        plan = _plan(recipe, done, is_assumed=not python)
    return plan, done


def _python_for(recipe: Recipe, machine: Machine, local: str | None) -> str | None:
    is_only_a_wish = recipe.python_location and recipe.python_location.path.endswith(".python-version")
    own = recipe.python if not (is_only_a_wish and machine.python) else None
    if own:
        return None if recipe.may_fetch_python and not takes(recipe, own) else own
    if machine.python or recipe.image:
        return machine.python
    # uv, Poetry and conda look for a Python that suits the project.
    chooses = any(each.installer != "pip" for each in recipe.steps)
    return None if chooses else local


def takes(recipe: Recipe, python: str) -> bool:
    try:
        allowed = SpecifierSet(recipe.requires_python or "")
    except InvalidSpecifier:
        return True
    patches = [python] if python.count(".") > 1 else (f"{python}.{patch}" for patch in range(30))
    return any(map(allowed.contains, patches))


def _plan(recipe: Recipe, done: Installation, is_assumed: bool) -> Plan:
    machine, picks = done.machine, done.picks
    torch = picks["torch"].offer.build() if "torch" in picks else None
    own = [
        pick
        for name, pick in picks.items()
        if not is_nvidias(name)
        and (pick.offer.version != ANY_VERSION or name not in published_names())
        and (
            name in published_names()
            or (pick.want.release and not pick.is_dependency)
            or _is_cpu_variant(pick.offer)
        )
    ]
    own.sort(key=lambda each: each.offer.record.rank if each.offer.record else _LAST_RANK)
    packages = tuple(_package(each, done, torch.cuda if torch else ()) for each in own)
    stopped = {each.name for each in done.notes.dead_ends}
    dead_ends = [
        *done.notes.dead_ends,
        *(each for each in _without_wheels(own, machine) if each.name not in stopped),
        *_only_for_linux(done),
    ]
    if machine.python and not takes(recipe, machine.python):
        reason = _(
            "The project needs Python {wanted}, not {python}.",
            wanted=recipe.requires_python,
            python=machine.python,
        )
        dead_ends.insert(0, DeadEnd("python", recipe.python_location or Location(recipe.path), (reason,)))
    is_unknown = "cuda-toolkit" in done.provided or (
        "torch" in done.provided | set(picks) and not _knows(done)
    )
    return Plan(
        path=recipe.path,
        os=machine.os,
        python=machine.python,
        python_is_assumed=is_assumed,
        image=recipe.image,
        packages=packages,
        overlaps=tuple(_overlaps(picks)),
        cublas=None if is_unknown else _cublas(picks),
        cudnn=None if is_unknown else _cudnn(picks),
        cudnn_12=str(picks["nvidia-cudnn-cu12"].offer.version) if "nvidia-cudnn-cu12" in picks else None,
        dead_ends=tuple(dict.fromkeys(dead_ends)),
        unjudged=tuple(dict.fromkeys((*done.notes.unjudged, *_unread_builds(packages, done)))),
        not_looked_up=tuple(done.not_looked_up),
        not_read=tuple(name for name in done.unread if name not in published_names()),
    )


def _knows(done: Installation) -> bool:
    return "torch" in done.picks and done.picks["torch"].offer.version != ANY_VERSION


def _package(pick: Pick, done: Installation, beside: tuple[int, ...]) -> PlannedPackage:
    offer, step, record = pick.offer, pick.step, pick.offer.record
    by_extra = next(filter(None, (generation_in(f"-{each}") for each in pick.extras)), None)
    if len(offer.code) > 1 and not follows_torch(offer.name):  # it takes either generation
        beside = (by_extra, 99) if by_extra else beside or min(map(numbers, offer.code))
    build, source_build = offer.build(beside), None
    cpu_only = offer.cpu_only or _is_cpu_variant(offer)
    if record and offer.has_source and is_compiled_here(offer, done.machine):
        source_build = PlannedBuild(
            step.image, step.isolated_builds, pick.after_torch, "cuda-toolkit" in done.provided
        )
        if record.source_build and record.source_build.config_settings:
            cpu_only = not re.search(r"(CUDA|CUBLAS)(:BOOL)?=(on|1|true)", step.build_settings, re.IGNORECASE)
    return PlannedPackage(
        name=offer.name,
        version="" if offer.version == ANY_VERSION else str(offer.version),
        location=pick.want.location,
        asked_as=re.sub(r"(?<=://)[^/@\s]*@", "", pick.want.text),
        is_dependency=pick.is_dependency,
        is_pinned=pick.is_pinned or not (done.not_looked_up or step.installer == "conda"),
        index=offer.index,
        requires=offer.requires,
        cuda=dotted(build.cuda) if build else None,
        architectures=build.architectures if build else (),
        oldest_gpu=offer.oldest_gpu or pair((record.stacking.oldest_gpu if record else None) or ""),
        ptx_isa=offer.ptx_isa,
        cudnn=offer.cudnn,
        cpu_only=cpu_only,
        basis="stated" if cpu_only and offer.basis == "unknown" else offer.basis,
        other_cudas=tuple(offer.code) if len(offer.code) > 1 else (),
        source_build=source_build,
        passed_over=pick.passed_over,
        held_by=Remark(pick.held_by.location, pick.held_by.text) if pick.held_by else None,
    )


def _is_cpu_variant(offer: Offer) -> bool:
    """onnxruntime, faiss-cpu, tensorflow-cpu."""
    record = offer.record
    return bool(
        record
        and record.variants_overlap
        and offer.name in record.variants
        and offer.name != "cupy"  # which is compiled with CUDA
        and not matching_names(record.gpu_distributions, [offer.name])
    )


def _without_wheels(picks: list[Pick], machine: Machine) -> Iterator[DeadEnd]:
    """Those that come as wheels, but not for this machine. Compiling them seldom ends well."""
    for offer, want, *_rest in picks:
        record = offer.record
        elsewhere = record.elsewhere.get(machine.os) if record and not record.cpu_only_since else None
        if elsewhere and want.name == offer.name and not want.url:
            reason = _("{name} has no GPU build for this operating system.", name=offer.name)
            yield DeadEnd(offer.name, want.location, (reason, _(elsewhere)))
        elif offer.has_source and is_compiled_here(offer, machine) and not (record and record.source_build):
            reason = _(
                "{package} has no wheel for this platform and Python {python}, so it would be compiled.",
                package=offer,
                python=machine.python,
            )
            yield DeadEnd(offer.name, want.location, (reason,), is_certain=False)


def _only_for_linux(done: Installation) -> Iterator[DeadEnd]:
    """`pip freeze` on Linux writes these down without a marker."""
    machine = done.machine
    for want, _step in done.wants if machine.os == "windows" else ():
        if has_only_linux_wheels(want.name) and want.requirement.specifier:
            platform = f"Windows ({machine.architecture})"
            reason = _("{package} has no wheel for {platform}.", package=want.name, platform=platform)
            yield DeadEnd(want.name, want.location, (reason,))


def _unread_builds(packages: tuple[PlannedPackage, ...], done: Installation) -> Iterator[Remark]:
    remarked = {each.location for each in done.notes.unjudged} | {
        each.location for each in done.notes.dead_ends
    }
    for package in (each for each in packages if not each.cpu_only and each.location not in remarked):
        offer, name = done.picks[package.name].offer, f"{package.name} {package.version}"
        record = offer.record
        if record is None or record.kind == "companion" or record.pinned_by_torch:
            continue
        if package.source_build:
            text = _(
                "{package} is compiled as it is installed, so its GPU code is not known yet.", package=name
            )
        elif not offer.is_listed and package.name in published_names():
            text = _("The wheels of {package} are not in the tables.", package=name)
        elif offer.basis == "unknown" and offer.has_code_of_its_own:
            text = _("The GPU code of {package} has not been read for this platform.", package=name)
        else:
            continue
        yield Remark(package.location, text)


def _overlaps(picks: dict[str, Pick]) -> Iterator[Overlap]:
    groups = [(each.variants, each.shared_folder) for each in records().values() if each.variants_overlap]
    for patterns, folder in (*groups, (("nvidia-cudnn-cu*",), "nvidia/cudnn")):
        names = [name for name in picks if matching_names(patterns, [name])]
        # From 2.1 on, tensorflow-gpu is tensorflow under another name.
        if names[1:] and folder and set(names) != {"tensorflow", "tensorflow-gpu"}:
            is_later = picks[names[-1]].step is not picks[names[-2]].step
            yield Overlap(tuple(sorted(names)), folder, (names[-1],) if is_later else ())


def _cublas(picks: dict[str, Pick]) -> tuple[int, ...]:
    """cuDNN's wheel depends on cuBLAS's, and torch brings both."""
    found = set()
    for name, pick in picks.items():
        build = pick.offer.build()
        if name.startswith(("nvidia-cublas", "nvidia-cudnn")):
            found.add(generation_in(name) or _FIRST_WITHOUT_SUFFIX)
        elif name == "cuda-toolkit" and pick.extras & {"cublas", "all"}:
            found.add(numbers(str(pick.offer.version))[0] or _FIRST_WITHOUT_SUFFIX)
        elif build and (name == "torch" or "ctk" in pick.extras):
            found.add(build.cuda[0])
    return tuple(sorted(found))


def _cudnn(picks: dict[str, Pick]) -> tuple[int, ...]:
    found = set()
    for name, pick in picks.items():
        if name == "torch" and pick.offer.code:
            found.add(pick.offer.cudnn or (9 if numbers(pick.offer.version.public) >= (2, 4) else 8))
        elif name.startswith("nvidia-cudnn"):
            owner = owner_of(pick.want.name)
            users = (each.offer.cudnn for each in picks.values() if owner and each.offer.record is owner)
            found.add(numbers(str(pick.offer.version))[0] or next(filter(None, users), 9))
    return tuple(sorted(found))
