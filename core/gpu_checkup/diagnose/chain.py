"""The chain from the GPU to the framework or program, and which link is broken."""

from collections.abc import Collection, Sequence

from gpu_checkup.compat.libraries import file_name, title_of
from gpu_checkup.compat.packages import frameworks
from gpu_checkup.compat.versions import dotted, numbers
from gpu_checkup.diagnose.queries import Queries
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.report import Link, LinkId, LinkState
from gpu_checkup.model.results import LIBRARY_GROUPS, TestResult
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _


def _link_of_group(group: str) -> LinkId:
    if group == "driver":
        return "driver"
    if group in ("peer", "speed"):
        return "gpu"
    return "libraries" if group in (*LIBRARY_GROUPS, "nccl") else "target"


def _link_of_finding(finding: Finding, facts: Facts) -> LinkId:
    from gpu_checkup.diagnose.causes import KINDS  # a check in progress shows its chain before the rules load

    failed = (_link_of_group(test.group) for test in facts.tests if test.went_wrong)
    return KINDS[finding.id].link or next(failed, "target")


def build_chain(
    facts: Facts, findings: Sequence[Finding] = (), pending: Collection[str] | None = None
) -> tuple[Link, ...]:
    """While a check runs, `pending` names the test groups to come. It is empty before they are known."""
    captions: dict[LinkId, tuple[str, str]] = {
        "gpu": (_("GPU"), _gpu_caption(facts)),
        "driver": (_("Driver"), known(facts.driver.version) or ""),
        "libraries": (_("CUDA libraries"), _libraries_caption(facts)),
        "target": _add_on_at_fault(facts, findings) or target_caption(facts),
    }
    links = []
    for link, (title, caption) in captions.items():
        own = [finding for finding in findings if _link_of_finding(finding, facts) == link]
        tests = [test for test in facts.tests if _link_of_group(test.group) == link]
        state = _state(link, facts, own, tests)
        if pending is not None and not (link == "gpu" and facts.gpus):
            waiting = any(_link_of_group(group) == link for group in pending) or not (
                pending or facts.libraries
            )
            # Blame waits for the rules, and a tick for the files that were tested to be known.
            is_open = state == "broken" or (link == "libraries" and not facts.libraries)
            state = "pending" if waiting or is_open else state
        if link == "libraries" and state in ("pending", "broken") and not _loaded_libraries(facts):
            caption = ""  # they may yet be used, or be the very ones that are missing
        links.append(Link(link, title, state, caption, tuple(finding.id for finding in own)))
    return tuple(links)


def _add_on_at_fault(facts: Facts, findings: Sequence[Finding]) -> tuple[str, str] | None:
    """Or the link would blame the framework beside it."""
    faults = (each for each in findings if each.severity != "info")
    worst = next((each for each in faults if _link_of_finding(each, facts) == "target"), None)
    if worst is None or facts.app or facts.command or failing_frameworks(facts):
        return None
    queries = Queries(facts)
    blamed = worst.subjects or [test.group for test in facts.tests if test.went_wrong]
    add_on = next(filter(queries.is_add_on, map(queries.consumer, blamed)), None)
    return (queries.title_of(add_on), add_on.version or "") if add_on else None


def _state(link: LinkId, facts: Facts, findings: Sequence[Finding], tests: Sequence[TestResult]) -> LinkState:
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return "broken"
    if "warning" in severities:
        return "warning"
    if link == "gpu":
        return "ok" if facts.gpus or facts.nvidia_adapters else "untested"
    has_passed = any(test.passed_on_gpu for test in tests)
    if severities == {"info"} and has_passed:
        return "ok"  # what failed, if anything, does not matter here
    if any(test.went_wrong for test in tests):
        return "untested" if link == "driver" else "broken"  # the driver's cause is on another link
    return "ok" if has_passed else "untested"


def gpu_names(facts: Facts) -> str:
    names = [known(gpu.name) or _("NVIDIA GPU") for gpu in facts.visible_gpus or facts.gpus]
    names = [name.removeprefix("NVIDIA ").removeprefix("GeForce ") for name in names]
    return ", ".join(
        f"{names.count(name)} × {name}" if names.count(name) > 1 else name for name in dict.fromkeys(names)
    )


def _gpu_caption(facts: Facts) -> str:
    adapters = [known(each.name) or _("NVIDIA GPU") for each in facts.nvidia_adapters]
    return gpu_names(facts) or ", ".join(adapters) or (_("None found") if facts.runs else "")


def _libraries_caption(facts: Facts) -> str:
    return _loaded_libraries(facts) or (_("None in use") if facts.libraries or facts.runs else "")


def _loaded_libraries(facts: Facts) -> str:
    loaded = {path for run in facts.runs for path in run.loaded}
    for components in (("cublas", "cublasLt"), ("nvrtc",), ("cudnn",)):
        used = [each for each in facts.libraries if each.component in components and each.path in loaded]
        if used:
            versions = dict.fromkeys(dotted(numbers(known(each.version) or "")[:2]) for each in used)
            shown = " + ".join(
                each or _("another") for each in sorted(versions, key=lambda each: (not each, each))
            )
            return title_of(components[0]) + (f" {shown}" if any(versions) else "")
    return ""


def failing_frameworks(facts: Facts) -> list[str]:
    failed = dict.fromkeys(
        test.group for test in facts.tests if test.went_wrong and test.group in frameworks()
    )
    return [name for name in failed if not Queries(facts).is_bystander(name)]


def target_caption(facts: Facts) -> tuple[str, str]:
    """The last link's title and caption."""
    if facts.command and facts.program and facts.program.launcher in facts.command.words:
        return _("Program"), facts.program.title
    if facts.command:
        return _("Your command"), file_name(facts.command.words[0])
    if facts.app:
        return _("Program"), facts.program.title if facts.program else file_name(facts.app.path)
    if facts.python and facts.python.start_error:
        return _("Framework"), _("Python did not start")
    if facts.python and (installed := Queries(facts).frameworks):
        failed = failing_frameworks(facts)
        first = min(installed, key=lambda each: (each.name not in failed, each.cpu_only))
        version = first.version or ""
        more = _("{version} and {count} more", version=version, count=len(installed) - 1)
        return frameworks()[first.name].title, more if installed[1:] else version
    return _("Framework"), _("None installed") if facts.python else _("No Python chosen")
