"""Faults that only a file can have. The other rules judge the builds that it would install."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from gpu_checkup.advice.driver import driver_fixes
from gpu_checkup.compat.architectures import is_integrated
from gpu_checkup.compat.drivers import (
    driver_branch,
    driver_for_toolkit,
    first_driver_branch,
    last_driver_branch,
)
from gpu_checkup.compat.packages import frameworks, record_of, records
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import dotted, numbers, pair
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.architecture import GPU_TOO_NEW, GPU_TOO_OLD, misfit_finding
from gpu_checkup.diagnose.causes.build_tools import NO_BUILD_TOOLS
from gpu_checkup.diagnose.causes.builds import CPU_ONLY
from gpu_checkup.diagnose.causes.driver_age import DRIVER_TOO_OLD
from gpu_checkup.diagnose.causes.driver_blocked import BLOCKED
from gpu_checkup.diagnose.causes.library_absent import MISSING, OFF_PATH
from gpu_checkup.diagnose.causes.package_mismatch import MISMATCH
from gpu_checkup.diagnose.causes.package_missing import NO_BUILD
from gpu_checkup.diagnose.causes.toolkit import TOOLKIT
from gpu_checkup.diagnose.causes.unexplained import NOT_TESTED
from gpu_checkup.diagnose.evidence import capability_line, evidenced, gpu_label
from gpu_checkup.diagnose.kind import Cause, fix, reports
from gpu_checkup.model.finding import Finding, Severity
from gpu_checkup.model.location import Location
from gpu_checkup.model.plan import Plan, PlannedPackage
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later, listed

_SHOWN_REMARKS = 20


def _packages(case: Case) -> Iterator[tuple[Plan, PlannedPackage]]:
    return ((plan, each) for plan in case.facts.plans if not plan.is_installed for each in plan.packages)


def _at(finding: Finding, location: Location, subject: str) -> Finding:
    return replace(finding, location=location, subjects=(subject,))


@reports(NO_BUILD)
def dead_ends(case: Case) -> Iterator[Cause]:
    for end in (each for plan in case.facts.plans for each in plan.dead_ends):
        if end.is_conflict:
            finding = NO_BUILD.finding(
                "{name} does not go with the other packages",
                "No release meets all that is asked of it, so the install stops.",
                name=end.name,
            )
        elif end.is_certain:
            finding = NO_BUILD.finding(
                "The installer will find no build of {name}"
                if end.name != "python"
                else "This project does not take this Python",
                "The install stops there, and installs nothing.",
                name=end.name,
            )
        else:
            finding = NO_BUILD.finding(
                "{name} would be compiled from its source",
                "That needs a compiler, takes long, and often fails for an old release on a new Python.",
                name=end.name,
            )
        severity: Severity | None = None if end.is_certain else "warning"
        yield evidenced(_at(finding, end.location, end.name), (), *end.reasons, severity=severity)


@reports(GPU_TOO_OLD, GPU_TOO_NEW)
def beyond_its_range(case: Case) -> Iterator[Cause]:
    """A build that compiles its code as it runs, or whose CUDA libraries are older than the GPU."""
    for plan, package in _packages(case):
        from gpu_checkup.diagnose.plans.builds import consumer_name, obstacles_on

        consumer = case.consumer(consumer_name(package))
        if not consumer or package.cpu_only or case.found(GPU_TOO_OLD, GPU_TOO_NEW, consumer=consumer.name):
            continue
        for gpu, obstacle, too_old in obstacles_on(package, case.gpus, plan):
            finding, is_sure = misfit_finding(case, consumer, gpu, too_old), obstacle.kind == "gpu"
            explanation = _(
                "{package} {text}.", package=f"{package.name} {package.version}", text=obstacle.text
            )
            yield evidenced(
                replace(finding, explanation=explanation),
                (),
                capability_line(gpu),
                consumer=consumer.name,
                confidence="likely" if is_sure else "possible",
                severity="error" if is_sure else "warning",
            )
            break


@reports(GPU_TOO_OLD)
def cudnn_for_old_gpus(case: Case) -> Iterator[Cause]:
    """torch pins a cuDNN that suits its build. The others take the latest."""
    for plan, package in _packages(case):
        old, record = load_table("libraries")["cudnn"]["old_gpus"], record_of(package.name)
        gpus = [gpu for gpu in case.gpus if (known(gpu.capability) or (99, 0)) < pair(old["below"])]
        if not (gpus and record and package.cudnn == 9 and plan.cudnn_12) or plan.package("torch"):
            continue
        if pair(plan.cudnn_12) >= pair(old["requirement"].rpartition("<")[2]):
            finding = GPU_TOO_OLD.finding(
                "The cuDNN that comes with {title} has dropped {gpu}",
                "Whatever uses cuDNN, such as a convolution, then fails. The card is not at fault.",
                fix("Also ask for {requirement}", requirement=old["requirement"]),
                title=record.title,
                gpu=gpu_label(gpus[0]),
            )
            yield evidenced(_at(finding, package.location, "cudnn"), (), capability_line(gpus[0]))


@reports(DRIVER_TOO_OLD, BLOCKED)
def driver_for_the_gpu(case: Case) -> Iterator[Cause]:
    """A driver and a GPU that are only named need not go together."""
    version = known(case.facts.driver.version)
    if not (case.facts.plans and version):
        return
    for gpu, capability in zip(case.gpus, case.capabilities, strict=True):
        first, last, number = (
            first_driver_branch(capability),
            last_driver_branch(capability),
            pair(version)[0],
        )
        values = {"driver": version, "gpu": gpu_label(gpu), "first": first, "last": last}
        fixes = driver_fixes(case.system, [capability], None if last else str(first))
        if first and number < first and not is_integrated(capability):
            title, why = (
                later("Driver {driver} is older than {gpu}"),
                later("That GPU needs driver {first} or later."),
            )
            finding = DRIVER_TOO_OLD.finding(title, why, *fixes, about=["driver"], **values)
        elif last and (driver_branch(version) or number) > last:
            title, why = (
                later("Driver {driver} no longer supports {gpu}"),
                later("The last series that does is {last}."),
            )
            finding = BLOCKED.finding(title, why, *fixes, about=["driver"], **values)
        else:
            continue
        yield evidenced(finding, (), capability_line(gpu))


@reports(DRIVER_TOO_OLD)
def image_needs_driver(case: Case) -> Iterator[Cause]:
    supported, version = known(case.facts.driver.cuda_version), known(case.facts.driver.version) or ""
    for image in (plan.image for plan in case.facts.plans):
        if not (image and image.cuda and image.demands_driver and supported) or supported >= pair(image.cuda):
            continue
        # NVIDIA's images also admit the long-lived driver series of their own generation.
        is_admitted = supported[0] == pair(image.cuda)[0] and (
            driver_branch(version) in load_table("images")["long_lived_drivers"]
        )
        minimum = driver_for_toolkit(pair(image.cuda), case.system.os)
        finding = DRIVER_TOO_OLD.finding(
            "The image asks for a newer driver",
            "It declares that it needs CUDA {cuda}. NVIDIA's container runtime makes an exception for this "
            "driver series on most GPUs, and refuses to start it on the others."
            if is_admitted
            else "It declares that it needs CUDA {cuda}, so NVIDIA's container runtime refuses to start it.",
            fix("Start from an image for CUDA {supported} or older", supported=dotted(supported)),
            *(replace(each, place="host") for each in driver_fixes(case.system, case.capabilities, minimum)),
            cuda=image.cuda,
        )
        seen = _("Driver {version} supports CUDA up to {cuda}.", version=version, cuda=dotted(supported))
        severity: Severity | None = "info" if is_admitted else None
        yield evidenced(_at(finding, image.location, image.name), (), seen, severity=severity)


@reports(MISMATCH)
def built_for_another_torch(case: Case) -> Iterator[Cause]:
    for plan, package in _packages(case):
        torch, record = plan.package("torch"), record_of(package.name)
        if not (torch and torch.cuda and record and record.kind == "extension"):
            continue
        named, major = re.search(r"torch(\d\.\d+)", package.version), numbers(package.cuda or "")[:1]
        if named and pair(named[1]) != pair(torch.version):
            own = f"torch {named[1]}"
        elif major and major != numbers(torch.cuda)[:1] and major[0] not in (plan.cublas or ()):
            own = f"CUDA {major[0]}"
        else:
            continue
        if not case.found(MISMATCH, consumer=record.name):
            finding = MISMATCH.finding(
                "{package} does not match this PyTorch",
                "Its compiled code was made for {own}, and does not load beside another.",
                about=[package.name],
                package=package.name,
                own=own,
            )
            seen = _("torch {version} is built with CUDA {cuda}.", version=torch.version, cuda=torch.cuda)
            yield evidenced(finding, (), seen, consumer=record.name)


@reports(NO_BUILD_TOOLS, TOOLKIT)
def source_builds(case: Case) -> Iterator[Cause]:
    for plan, package in _packages(case):
        build, record, torch = package.source_build, record_of(package.name), plan.package("torch")
        if not (build and record and record.source_build) or package.cpu_only:
            continue
        image, name = build.image, package.name
        if not record.source_build.isolated and (build.is_isolated or not build.after_torch):
            finding = NO_BUILD_TOOLS.finding(
                "{name} cannot see PyTorch while it is built",
                "Its build imports torch. So an earlier command must install torch, and the installer "
                "must not isolate the build, as uv does, and pip from 25.3 on.",
                fix("Install it last, with `pip install --no-build-isolation {name}`", name=name),
                name=name,
            )
            seen = _("PyPI has only the source of {name}.", name=name)
            is_sure = not build.after_torch
            yield evidenced(
                _at(finding, package.location, name), (), seen, severity=None if is_sure else "warning"
            )
        if not image or not image.is_known or build.has_toolkit:
            continue
        wanted = torch.cuda if torch and record.built_for == "torch" else None
        if not image.has_compiler or (wanted and pair(wanted)[0] != pair(image.cuda or "")[0]):
            finding = TOOLKIT.finding(
                "The image's CUDA compiler does not fit PyTorch"
                if image.has_compiler
                else "The image has no CUDA compiler for {name}",
                "{name} is compiled as it is installed, which needs the nvcc of {cuda}.",
                fix("Install it in a devel image of {cuda}", cuda=f"CUDA {wanted or ''}".strip()),
                name=name,
                cuda=f"CUDA {wanted or ''}".strip(),
            )
            seen = _("{location} starts from {image}.", location=image.location, image=image.name)
            yield evidenced(_at(finding, package.location, "nvcc"), (), seen)


@reports(MISSING, OFF_PATH)
def libraries_not_brought(case: Case) -> Iterator[Cause]:
    """Unlike torch, most frameworks leave it to the user to install cuBLAS and cuDNN."""
    for plan, package in _packages(case):
        record, image, major = record_of(package.name), plan.image, pair(package.cuda or "")[0]
        if not (record and major) or record.name == "torch":
            continue
        if record.name not in frameworks() and not (record.kind == "library" and package.cudnn):
            continue
        if plan.cublas is None or plan.cudnn is None or (image and not image.is_known):
            continue
        is_replaced = case.found(CPU_ONLY, GPU_TOO_OLD, GPU_TOO_NEW, DRIVER_TOO_OLD, consumer=record.name)
        if record.pinned_by_torch or package.source_build or is_replaced or not case.consumer(record.name):
            continue
        in_image = image is not None and pair(image.cuda or "")[0] == major
        lacking = [] if major in plan.cublas or (image and in_image and image.has_libraries) else ["cuBLAS"]
        has_cudnn = package.cudnn in plan.cudnn and major in plan.cublas
        if package.cudnn and not has_cudnn and not (image and in_image and image.cudnn == package.cudnn):
            lacking.append(f"cuDNN {package.cudnn}")
        if lacking:
            yield _lacking(case, plan, package, record.name, lacking)
        elif not (record.finds_wheels or _is_loaded_for_it(plan, major)):
            yield _off_path(case, plan, package, record.name)


def _is_loaded_for_it(plan: Plan, major: int) -> bool:
    """By the image, or by a torch of that generation."""
    image, torch = plan.image, plan.package("torch")
    if image and (image.has_wheels_on_path or (image.has_libraries and pair(image.cuda or "")[0] == major)):
        return True
    return torch is not None and pair(torch.cuda or "")[0] == major


def _off_path(case: Case, plan: Plan, package: PlannedPackage, name: str) -> Cause:
    """No file shows what a user's shell sets, and an image's entry point may set it too."""
    from gpu_checkup.advice.switch import loader_path_fix  # most checks never load the adviser

    title = records()[name].title
    way = fix("Put NVIDIA's wheels on the loader's path")
    finding = OFF_PATH.finding(
        "{title} does not look where NVIDIA's wheels put their libraries",
        "It finds them only on the loader's path, and nothing here puts them there.",
        loader_path_fix(way, ["cublas", *["cudnn"] * bool(package.cudnn)], case.system, None),
        about=[package.name],
        title=title,
    )
    is_likely = plan.image and not case.is_bystander(name)
    return evidenced(finding, (), consumer=name, severity="warning" if is_likely else "info")


def _lacking(case: Case, plan: Plan, package: PlannedPackage, name: str, lacking: list[str]) -> Cause:
    finding = MISSING.finding(
        "Nothing here installs {names} for {title}",
        "This build needs them for CUDA {major}, and the image does not hold them."
        if plan.image
        else "This build needs them for CUDA {major}. It works only on a computer that has them already.",
        fix("Install {names} for CUDA {major}", names=listed(lacking), major=pair(package.cuda or "")[0]),
        about=[package.name],
        names=listed(lacking),
        title=records()[name].title,
        major=pair(package.cuda or "")[0],
    )
    is_unused = case.is_bystander(name)
    severity: Severity | None = "info" if is_unused else None if plan.image else "warning"
    return evidenced(finding, (), consumer=name, severity=severity)


@reports(NOT_TESTED)
def not_judged(case: Case) -> Iterator[Cause]:
    for plan in case.facts.plans:
        remarks = [f"{each.location}: {each.text}" for each in plan.unjudged]
        has_gpu_code = any(each.cuda_major or each.cpu_only for each in case.facts.consumers)
        if remarks:
            finding = NOT_TESTED.finding(
                "Some of {path} could not be judged",
                "What these lines install is not known from the files and the tables.",
                fix(
                    "After installing, run `gpu-checkup preflight` on the environment, or `gpu-checkup check`"
                ),
                path=plan.path,
            )
            finding = _at(finding, plan.unjudged[0].location, plan.path)
            yield evidenced(finding, (), *remarks[:_SHOWN_REMARKS], severity="info")
        elif plan.is_installed and not has_gpu_code:
            finding = NOT_TESTED.finding(
                "{path} holds no GPU package",
                "So there is nothing in it to judge.",
                fix("Name the environment that the program runs in"),
                path=plan.path,
            )
            yield evidenced(finding, (), _("Read: {files}", files=plan.path), severity="info")
        elif (
            not has_gpu_code
            and not plan.dead_ends
            and not (plan.image and plan.image.cuda and not plan.not_looked_up)
        ):
            finding = NOT_TESTED.finding(
                "{path} has no GPU package that the tables know",
                "One of its packages may bring one along, or an extra may.",
                fix("Add --online to follow every package, or --extra to choose an extra"),
                path=plan.path,
            )
            others = _("Not looked up: {names}", names=", ".join(plan.not_looked_up[:_SHOWN_REMARKS]) or "-")
            yield evidenced(_at(finding, Location(plan.path), plan.path), (), others, severity="info")
        if not case.capabilities:
            finding = NOT_TESTED.finding(
                "There is no GPU to judge it for",
                "So only what is wrong on every GPU could be found.",
                fix("Name the GPUs that it must run on with --gpu, and their driver with --driver"),
                about=["gpu"],
            )
            is_here = known(case.facts.collected_at)
            seen = _("This computer shows no NVIDIA GPU.") if is_here else _("No GPU was named.")
            yield evidenced(finding, (), seen, severity="info")


RULES = (
    dead_ends,
    beyond_its_range,
    cudnn_for_old_gpus,
    driver_for_the_gpu,
    image_needs_driver,
    built_for_another_torch,
    source_builds,
    libraries_not_brought,
    not_judged,
)
