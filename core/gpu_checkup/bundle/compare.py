"""What differs between two machines, likely causes first."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gpu_checkup.bundle.overview import driver_of, frameworks_of, gpus_of, system_of
from gpu_checkup.compat.libraries import component_of, file_name, is_cxx_runtime
from gpu_checkup.compat.packages import is_gpu_related
from gpu_checkup.compat.versions import dotted
from gpu_checkup.diagnose.links import links_of, shared_memory_of, slots_of
from gpu_checkup.diagnose.queries import Queries
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.report import Report, Verdict
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, counted, later

Area = Literal[
    "findings", "tests", "libraries", "driver", "frameworks", "variables", "gpu", "system", "packages"
]

AREA_TITLES: dict[Area, str] = {
    "findings": later("Findings"),
    "tests": later("Tests"),
    "libraries": later("Files that loaded"),
    "driver": later("Driver"),
    "frameworks": later("Framework builds"),
    "variables": later("Variables"),
    "gpu": later("GPU"),
    "system": later("System"),
    "packages": later("Other packages"),
}
_VARIABLES = {
    "LD_PRELOAD": later("These files are loaded ahead of all others."),
    "LD_LIBRARY_PATH": later("Its folders can supply libraries in place of a program's own."),
    "CUDA_VISIBLE_DEVICES": later("It decides which GPUs programs see."),
    "NVIDIA_VISIBLE_DEVICES": later("It decides which GPUs a container is given."),
    "PATH": later("It decides which tools are found, and on Windows which DLLs."),
    "PYTHONPATH": later("It can put other packages ahead of the environment's."),
}
_WHY = {
    "Version": later("The driver limits which CUDA releases can run."),
    "Newest CUDA": later("Software built for a newer CUDA generation will not start."),
    "Kernel module": later("It must be the same release as the driver's libraries."),
    "Module flavour": later("The newest GPUs need the open module, and the oldest the proprietary one."),
    "Secure Boot": later("It blocks a kernel module that is not signed."),
    "Compute capability": later("A build holds code for some capabilities only."),
    "Memory": later("A workload may fit on one and not on the other."),
    "PCIe link": later("It limits copies to and from the GPU."),
    "Links between GPUs": later("They decide how, and how fast, NCCL moves data."),
    "/dev/shm": later("NCCL and data loaders fail when it runs out."),
    "glibc": later("Wheels and programs need a minimum release."),
    "Python": later("It decides which wheels can be installed."),
}


class Difference(Struct, frozen=True):
    area: Area
    what: str
    first: str | None  # None where that machine does not have it
    second: str | None
    why: str = ""  # why it may matter


class Comparison(Struct, frozen=True):
    summary: str
    first_verdict: Verdict
    second_verdict: Verdict
    rows: tuple[Difference, ...]


def compare(first: Report, second: Report) -> Comparison:
    def differing(area: Area, read: Callable[[Facts], dict[str, str]], why: str = "") -> list[Difference]:
        return _differing(area, read(first.facts), read(second.facts), why)

    def labelled(area: Area, read: Callable[[Facts], dict[str, str]]) -> list[Difference]:
        rows = differing(area, read)
        return [replace(row, what=_(row.what), why=_(_WHY.get(row.what, ""))) for row in rows]

    variables = differing("variables", lambda facts: facts.system.variables)
    variables.sort(key=lambda row: [*_VARIABLES, row.what].index(row.what))
    packages = differing("packages", _packages)
    rows = (
        *_differing("findings", _findings(first), _findings(second), _("A rule found it on one side.")),
        *_tests(first, second),
        *_libraries(first.facts, second.facts),
        *labelled("driver", _driver),
        *differing("frameworks", frameworks_of, _("Builds differ in the GPUs and drivers they suit.")),
        *(
            replace(row, area="frameworks", why=_("It holds or calls GPU code."))
            for row in packages
            if is_gpu_related(row.what)
        ),
        *(replace(row, why=_why_variable(row.what)) for row in variables),
        *labelled("gpu", _gpu),
        *labelled("system", _system),
        *(row for row in packages if not is_gpu_related(row.what)),
    )
    summary = (
        counted(
            "{count} difference, likely causes first.", "{count} differences, likely causes first.", len(rows)
        )
        if rows
        else _("No difference was found.")
    )
    return Comparison(summary, first.verdict, second.verdict, rows)


def _why_variable(name: str) -> str:
    return (
        _("It changes how NCCL moves data between GPUs.") if "NCCL_" in name else _(_VARIABLES.get(name, ""))
    )


def _differing(area: Area, first: dict[str, str], second: dict[str, str], why: str) -> list[Difference]:
    rows = (Difference(area, what, first.get(what), second.get(what), why) for what in first | second)
    return [row for row in rows if row.first != row.second]


def _findings(report: Report) -> dict[str, str]:
    titles: dict[str, list[str]] = {}
    for finding in report.findings:
        titles.setdefault(finding.id, []).append(finding.title)
    return {finding_id: "; ".join(each) for finding_id, each in titles.items()}


def _tests(first: Report, second: Report) -> Iterator[Difference]:
    """Tests of one group that differ in the same way share a row."""
    one, other = _outcomes(first), _outcomes(second)
    alike: dict[tuple[str, str, str], list[str]] = {}
    for test in one | other:
        outcomes = (one.get(test, later("not run")), other.get(test, "not run"))
        if outcomes[0] != outcomes[1] and not {*outcomes} <= {"passed", "skipped", "not run"}:
            alike.setdefault((test.partition(".")[0], *outcomes), []).append(test)
    for (_group, here, there), tests in alike.items():
        what = _("{files} and {count} more", files=tests[0], count=len(tests) - 1) if tests[1:] else tests[0]
        yield Difference("tests", what, _(here), _(there), _("It shows where the fault appears."))


def _outcomes(report: Report) -> dict[str, str]:
    """By test; the worst over all GPUs, since the machines need not have as many."""
    worst_last = sorted(report.tests, key=lambda test: (test.went_wrong, test.status == "passed"))
    return {
        test.id: f"{test.status}: {test.error}" if test.went_wrong and test.error else test.status
        for test in worst_last
    }


def _libraries(first: Facts, second: Facts) -> Iterator[Difference]:
    """Compared by content: the same file in another folder is no difference."""
    one, other = _loaded(first), _loaded(second)
    for component in one:
        if component in other and one[component].keys() != other[component].keys():
            here, there = ("; ".join(side[component].values()) for side in (one, other))
            yield Difference(
                "libraries", component, here, there, _("A different file of this library loaded.")
            )


def _loaded(facts: Facts) -> dict[str, dict[str, str]]:
    """Labels by component and content. Where nothing ran, the loader's prediction stands in."""
    paths = [path for run in facts.runs for path in run.loaded] or [
        each.path for consumer in facts.consumers for each in consumer.resolutions if each.path
    ]
    case = Queries(facts)
    found: dict[str, dict[str, str]] = {}
    for path in dict.fromkeys(paths):
        if library := case.library(path):
            version = known(library.version)
            label = f"{library.path} ({version or _('release unknown')})"
            found.setdefault(library.component, {})[library.build_id or version or path] = label
        elif component := component_of(path) or (is_cxx_runtime(path) and _stem(path)):
            found.setdefault(component, {})[file_name(path).lower()] = path
    return found


def _stem(path: str) -> str:
    return file_name(path).partition(".")[0].lower()


def _present(values: dict[str, object]) -> dict[str, str]:
    return {what: str(value) for what, value in values.items() if known(value) not in (None, "")}


def _driver(facts: Facts) -> dict[str, str]:
    cuda, secure_boot = known(facts.driver.cuda_version), known(facts.kernel.secure_boot)
    return _present(
        {
            later("Version"): driver_of(facts),
            later("Newest CUDA"): cuda and dotted(cuda),
            later("Kernel module"): facts.kernel.module_version,
            later("Module flavour"): facts.kernel.module_flavour,
            later("Secure Boot"): None if secure_boot is None else "on" if secure_boot else "off",
        }
    )


def _gpu(facts: Facts) -> dict[str, str]:
    capabilities = sorted(set(filter(None, (known(gpu.capability) for gpu in facts.gpus))))
    memory = sorted(set(filter(None, (known(gpu.memory_total) for gpu in facts.gpus))))
    return _present(
        {
            later("Model"): gpus_of(facts),
            later("Compute capability"): ", ".join(map(dotted, capabilities)),
            later("Memory"): ", ".join(f"{(size + 2**29) // 2**30} GiB" for size in memory),
            later("Compute mode"): ", ".join(
                sorted({known(gpu.compute_mode) or "" for gpu in facts.gpus} - {""})
            ),
            later("MIG"): "on" if any(gpu.mig_enabled is True for gpu in facts.gpus) else None,
            later("PCIe link"): slots_of(facts),
            later("Links between GPUs"): links_of(facts),
        }
    )


def _system(facts: Facts) -> dict[str, str]:
    python = facts.python
    return _present(
        {
            later("Operating system"): system_of(facts),
            later("Kernel"): facts.system.kernel,
            "glibc": facts.system.glibc,
            "/dev/shm": shared_memory_of(facts),
            later("Python"): python.version if python else None,
            later("Environment"): python.kind if python else None,
            **{_("Tool {name}", name=name): path for name, path in facts.system.tools.items()},
        }
    )


def _packages(facts: Facts) -> dict[str, str]:
    return (
        {name: each.version for name, each in sorted(facts.python.packages.items())} if facts.python else {}
    )
