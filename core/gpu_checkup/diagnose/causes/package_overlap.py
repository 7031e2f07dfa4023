"""Two packages own the same files."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpu_checkup.compat.libraries import family_of
from gpu_checkup.compat.packages import frameworks, record_of, records
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes.library_mix import family_named
from gpu_checkup.diagnose.evidence import evidenced
from gpu_checkup.diagnose.kind import Cause, Kind, Suspicion, fix, reports
from gpu_checkup.diagnose.rebuilds import package_fixes
from gpu_checkup.model.actions import Action, Install
from gpu_checkup.model.finding import Finding, Severity
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.target import Overlap
from gpu_checkup.words import _, listed

OVERLAP = Kind(
    "package-overlap", "target", lambda case, seen: _from_text(case, seen), "software", replaces_build=True
)
_OTHER_EDITIONS = ("-cpu", "-intel", "-directml", "-openvino", "-rocm")


def _from_text(case: Case, seen: Suspicion) -> Finding:
    if seen.variant == "faiss":
        return _finding(
            case, ("faiss-cpu", next((name for name in case.packages if "faiss-gpu" in name), "faiss-gpu"))
        )
    if record := frameworks().get(seen.variant):
        named = [name for name in record.distributions if "*" not in name]
        return _finding(case, sorted(named) if named[1:] else record.aliases[-2:])
    wheel = "nvidia-nccl" if family_named(seen) == "nccl" else "nvidia-cudnn"
    return _finding(case, (f"{wheel}-cu12", f"{wheel}-cu13"))


def _one_to_keep(case: Case, names: Sequence[str]) -> str:
    """The GPU variant; among generations, the one that the frameworks use, or else that the driver runs."""
    of_libraries = all(name.startswith("nvidia-") for name in names)
    in_use = (each.cuda_major for each in case.facts.consumers if of_libraries or each.name == "torch")
    major = next(filter(None, in_use), (case.driver_cuda or (13,))[0])
    for_gpu = [name for name in names if not name.endswith(_OTHER_EDITIONS)] or names
    return max(
        for_gpu, key=lambda name: (f"cu{major}" in name or f"cuda{major}" in name, "-gpu" in name, name)
    )


def _finding(case: Case, names: Sequence[str]) -> Finding:
    keep = _one_to_keep(case, names)
    return OVERLAP.finding(
        "{names} overwrite each other",
        "They install files under the same names, so the one installed last replaces the other's. Removing "
        "just one would delete files that the other needs.",
        fix(
            "Remove them all, and install only {keep}"
            if names[2:]
            else "Remove both, and install only {keep}",
            *_with_its_libraries(case, keep, names)
            or [Install((case.as_installed(keep),), replaces=tuple(names))],
            keep=keep,
        ),
        about=names,
        names=listed(names),
    )


def _with_its_libraries(case: Case, keep: str, names: Sequence[str]) -> tuple[Action, ...]:
    """While the CPU variant's files stood in its place, nobody missed the GPU variant's CUDA libraries."""
    record = record_of(keep)
    has_cudnn = any(family_of(library.component) == "cudnn" for library in case.facts.libraries)
    if record is None or not record.preload or has_cudnn or case.is_text_only:
        return ()
    return next(
        (
            (replace(first, replaces=tuple(names)), *others)
            for first, *others in (each.actions for each in package_fixes(keep, case.facts) if each.actions)
            if isinstance(first, Install) and not first.new_environment
        ),
        (),
    )


def _affected(case: Case, overlap: Overlap) -> Consumer | None:
    names = {record.name if (record := record_of(name)) else name for name in overlap.packages}
    owners = [each for each in case.facts.consumers if each.kind == "package" and each.name in names]
    # The CPU variant may have overwritten every file that showed the other to be there.
    owners += [Consumer(name, version="") for name in names & records().keys() - frameworks().keys()]
    users = [each for each in case.frameworks if each.cuda_major and overlap.path.startswith("nvidia/")]
    return next(iter(owners + users), None)


@reports(OVERLAP)
def overlapping(case: Case) -> Iterator[Cause]:
    for overlap in case.facts.python.overlaps if case.facts.python else ():
        consumer, is_library = _affected(case, overlap), overlap.path.startswith("nvidia/")
        right_one_won = _one_to_keep(case, overlap.packages) in overlap.intact
        harmed = None if right_one_won else consumer
        failures = (
            [test for test in case.failures_for(harmed) if is_library or test.group == harmed.name]
            if harmed
            else []
        )
        severity: Severity = "warning" if right_one_won else "error"
        if consumer is None or case.outcome(consumer) == "passed" or (right_one_won and is_library):
            severity = "info"
        yield evidenced(
            _finding(case, overlap.packages),
            failures,
            _("Each of them lists {path}.", path=overlap.path),
            _state(case, overlap),
            consumer=harmed.name if harmed else None,
            confidence="proven",
            severity=severity,
        )


def _state(case: Case, overlap: Overlap) -> str:
    if case.is_text_only:
        return _("The text lists them all as installed.")
    if overlap.intact:
        return _("The files on disk are those of {name}.", name=overlap.intact[0])
    return _("Neither is whole any more.")
