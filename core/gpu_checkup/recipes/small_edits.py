"""Edits that are worth a try before any build is changed."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.requirements import Requirement

from gpu_checkup.advice.offers import pypi_offers
from gpu_checkup.advice.stack import triton_for_windows
from gpu_checkup.compat.libraries import has_only_linux_wheels
from gpu_checkup.compat.tables import load_table
from gpu_checkup.model.finding import Edit
from gpu_checkup.model.plan import Plan
from gpu_checkup.recipes.edits import added, left_out, rewritten
from gpu_checkup.recipes.files.text import line_at
from gpu_checkup.recipes.indexes import only_pytorchs
from gpu_checkup.recipes.installing import Installation
from gpu_checkup.recipes.recipe import Want
from gpu_checkup.words import _, listed


class Proposal(NamedTuple):
    summary: str
    edits: Sequence[Edit]
    optional: Sequence[Edit] = ()
    note: str | None = None


def small_edits(plan: Plan, done: Installation) -> Iterator[Proposal]:
    for source in dict.fromkeys(only_pytorchs(step) for _want, step in done.wants):
        if source and (flag := re.search(r"(?<!\S)(-i|--index-url)(?=[ =])", line_at(source.location))):
            yield Proposal(_("Keep PyPI as well"), [Edit(source.location, flag[0], "--extra-index-url")])
    stopped = {each.name for each in plan.dead_ends}
    for_linux = [
        each for each, _step in done.wants if each.name in stopped and has_only_linux_wheels(each.name)
    ]
    if for_linux and all(each.syntax == "requirements" and each.is_editable for each in for_linux):
        yield _on_linux_only(for_linux)
    for name, pick in done.picks.items():
        want, package, record = pick.want, plan.package(name), pick.offer.record
        if not package or not want.is_editable:
            continue
        if package.cudnn == 9 and plan.cudnn_12:
            limit = Requirement(load_table("libraries")["cudnn"]["old_gpus"]["requirement"])
            yield Proposal(_("Keep to the last cuDNN for this GPU"), [added(want, limit)])
        if name == "numpy":
            limit = Requirement("numpy<2")
            edit = added(want, limit) if pick.is_dependency else rewritten(want, limit)
            yield Proposal(_("Go back to an earlier NumPy"), [edit])
        if (
            package.cpu_only
            and not pick.is_dependency
            and any(name in each.packages for each in plan.overlaps)
        ):
            yield Proposal(_("Leave out {name}", name=name), [left_out(want)])
        if name == "triton" and plan.os == "windows":
            torch = plan.package("torch")
            other = triton_for_windows(torch.version.partition("+")[0] if torch else "") or "triton-windows"
            fork = Requirement(other)
            if any(each.version in fork.specifier for each in pypi_offers(fork.name, "windows", "x86_64")):
                yield Proposal(_("Use {name} on Windows", name=other), [rewritten(want, fork)])
            elif want.syntax == "requirements":
                note = _("triton-windows has no release for this PyTorch. To use Triton, change PyTorch.")
                yield _on_linux_only([want])._replace(note=note)
        if not (package.source_build and record and record.source_build):
            continue
        flags = [f"-C {key}={value}" for key, value in record.source_build.config_settings.items()]
        flags += ["--no-build-isolation"] * (not record.source_build.isolated and want.syntax == "dockerfile")
        changes = [Edit(want.location, want.text, " ".join([want.text, *flags]))] if flags else []
        image = package.source_build.image
        if image and not image.has_compiler and (flavour := re.search(r"-(runtime|base)\b", image.name)):
            changes.append(Edit(image.location, flavour[0], "-devel"))
        if want.syntax in ("requirements", "dockerfile"):
            yield Proposal(_("Let {name} be built with CUDA", name=name), (), changes)
    if plan.image and plan.image.name.count("nvidia/cuda") and not plan.image.cudnn:
        flavour = re.search(r"-(base|runtime|devel)\b", plan.image.name)
        cudnn = "cudnn8" if tuple(map(int, (plan.image.cuda or "0").split("."))) < (12, 4) else "cudnn"
        new = f"-{cudnn}{flavour[0].replace('base', 'runtime')}" if flavour else ""
        edits = [Edit(plan.image.location, flavour[0], new)] if flavour else []
        yield Proposal(_("Start from the image that has cuDNN"), edits)


def _on_linux_only(wants: Sequence[Want]) -> Proposal:
    marked = [Edit(each.location, each.text, f'{each.text}; sys_platform == "linux"') for each in wants]
    return Proposal(_("Ask for {names} on Linux only", names=listed([each.name for each in wants])), marked)
