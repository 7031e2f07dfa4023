"""What the loader would fail to give a framework or program, and why."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.libraries import DRIVER_COMPONENTS, component_of, family_of, file_name, is_cxx_runtime
from gpu_checkup.compat.requests import requests_by_component
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes import library_absent
from gpu_checkup.diagnose.causes.application import WRONG_NAME
from gpu_checkup.diagnose.causes.cxx_runtime import CXX_RUNTIME, runtime_finding
from gpu_checkup.diagnose.evidence import evidenced, library_label
from gpu_checkup.diagnose.kind import Cause, reports
from gpu_checkup.model.binary import Resolution
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.library import Consumer
from gpu_checkup.words import _, listed

# What a program cannot compute without, if it names it at all.
_ESSENTIAL = ("cudart", "cublas", "nvrtc")


@reports(library_absent.MISSING, library_absent.OFF_PATH, library_absent.WRONG_PLATFORM, CXX_RUNTIME)
def not_loadable(case: Case) -> Iterator[Cause]:
    replacing = [kind for kind in case.kinds.values() if kind.replaces_build]
    for consumer in case.facts.consumers:
        unresolved = _unresolved(case, consumer)
        if not unresolved or case.found(*replacing, consumer=consumer.name):
            continue
        failures = case.load_failures(consumer)
        may_do_without = consumer.kind == "app" and not failures and all(each.optional for each in unresolved)
        for finding, lines in _findings(case, consumer, unresolved):
            if may_do_without:
                finding = replace(finding, severity="warning")
            if case.is_bystander(consumer.name):
                explanation = f"{finding.explanation} {_('Until then it uses the CPU.')}"
                finding = replace(finding, severity="info", explanation=explanation)
            yield evidenced(
                finding,
                failures,
                *lines,
                consumer=consumer.name,
                confidence="possible" if may_do_without else None,
                files=finding.files,
            )


def _findings(
    case: Case, consumer: Consumer, unresolved: Sequence[Resolution]
) -> Iterator[tuple[Finding, list[str]]]:
    def chains(resolutions: Sequence[Resolution]) -> list[str]:
        return [_chain_line(consumer, each) for each in resolutions]

    unfound = [each for each in unresolved if not each.rejected]
    if runtimes := [each for each in unfound if is_cxx_runtime(each.name)]:
        yield runtime_finding(case, runtimes[0].name), chains(runtimes)
    for each in (each for each in unresolved if each.rejected and not each.damaged):
        finding = library_absent.wrong_platform_finding(case, file_name(each.name), each.rejected)
        yield replace(finding, files=each.rejected), [_what_it_is(case, path) for path in each.rejected]
    rest = [each for each in unfound if each not in runtimes]
    copies = {
        each: copy
        for each in rest
        if not case.is_for_other_os and (copy := library_absent.usable_copy(case, each.name))
    }
    if absent := [each for each in rest if each not in copies]:
        finding = library_absent.missing_finding(case, [file_name(each.name) for each in absent], consumer)
        if case.is_for_other_os:  # the computer that it is meant for may well have them
            title = _("It needs {names}, not shipped with it", names=listed([each.name for each in absent]))
            finding = replace(finding, severity="info", title=title)
        yield finding, [*chains(absent), *_other_versions(case, absent)]
    if copies:
        finding = library_absent.off_path_finding(
            case, [each.name for each in copies], [*copies.values()], consumer
        )
        on_disk = [_("On disk: {file}", file=library_label(each)) for each in copies.values()]
        yield (
            replace(finding, files=tuple(each.path for each in copies.values())),
            [*chains([*copies]), *on_disk],
        )


def _unresolved(case: Case, consumer: Consumer) -> list[Resolution]:
    """What it needs and would not get, less whatever its own run shows to be no problem."""
    if consumer.standby or consumer.kind in ("system", "python"):
        return []
    runs = [run for run in case.facts.runs if run.group == consumer.name]
    got = {library.name.lower() for run in runs for library in case.libraries(run.loaded)}
    got |= {each.name.lower() for each in consumer.resolutions if each.path}
    return [
        each
        for each in consumer.resolutions
        if each.name.lower() not in got
        and not _is_vouched_for(case, consumer, each)
        and _matters(case, consumer, each)
    ]


def _is_vouched_for(case: Case, consumer: Consumer, unfound: Resolution) -> bool:
    """cuDNN is opened at the first convolution, so other tests pass without it."""
    is_cudnn = family_of(component_of(unfound.name) or "") == "cudnn" and consumer in case.frameworks
    return case.outcome(consumer) == "passed" and (not is_cudnn or case.has_passed(consumer, "convolution"))


def _matters(case: Case, consumer: Consumer, unfound: Resolution) -> bool:
    component = component_of(unfound.name)
    if component in DRIVER_COMPONENTS or (component is None and case.is_add_on(consumer)):
        return False  # an add-on's own code may load its other needs first
    if consumer.kind == "command":  # programs try many names; only a complaint makes one matter
        return any(file_name(unfound.name) in test.detail for test in case.failures_in("command"))
    if unfound.optional:
        return consumer.kind == "app" and _is_only_route(case, consumer, component)
    return component is not None or (case.outcome(consumer) != "imported" and not case.is_for_other_os)


def _is_only_route(case: Case, consumer: Consumer, component: str | None) -> bool:
    """A name in a string may be a spare. It is not when the program has nothing else to compute with."""
    app = case.facts.app
    if app is None or component not in _ESSENTIAL or case.found(WRONG_NAME):
        return False
    others = [each for each in case.facts.consumers if each is not consumer and each.cuda_files]
    supplied = {component_of(each.name) for other in (consumer, *others) for each in other.cuda_files}
    asked = requests_by_component(app.loads_by_name.get(consumer.file or "", ()))
    return (
        component not in supplied
        and (component in asked or not asked)
        and not others
        and not consumer.gpu_code
    )


def _chain_line(consumer: Consumer, resolution: Resolution) -> str:
    """Error 126 names the first file; the one that is missing is at the end."""
    by_path = {each.path: each for each in consumer.resolutions if each.path}
    chain, asker = [file_name(resolution.name)], resolution.needed_by
    while asker and len(chain) < 8:
        chain.insert(0, file_name(asker))
        asker = by_path[asker].needed_by if asker in by_path else None
    if chain[1:]:
        return _("{chain}, which is not found.", chain=_(" needs ").join(chain))
    return _("{name} is opened by name, and not found.", name=chain[0])


def _what_it_is(case: Case, path: str) -> str:
    library = case.library(path)
    if library is None:
        return _("{path} is not a library for this system and processor.", path=path)
    os = "Windows" if library.kind == "pe" else "Linux"
    return _("{path} is a {os} library for {machine}.", path=path, os=os, machine=library.machine)


def _other_versions(case: Case, absent: Sequence[Resolution]) -> list[str]:
    components = {component_of(each.name) for each in absent}
    names = dict.fromkeys(library.name for library in case.facts.libraries if library.component in components)
    return [_("What is installed instead: {names}.", names=", ".join(names))] if names else []
