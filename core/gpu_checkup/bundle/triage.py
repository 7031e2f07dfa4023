"""A folder of bundles and pasted tickets, counted by cause and grouped by cause, GPU and driver."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import Literal

from msgspec import Struct
from msgspec.structs import asdict

from gpu_checkup.bundle.manifest import FACTS
from gpu_checkup.bundle.overview import driver_of, frameworks_of, gpus_of, knows_os, one_line, system_of
from gpu_checkup.bundle.read import BadBundle, is_bundle, open_bundle
from gpu_checkup.diagnose.links import links_of, nccl_settings, shared_memory_of, slots_of
from gpu_checkup.engine.explain import explain_text
from gpu_checkup.errors import InputError
from gpu_checkup.explain.reading import read_text
from gpu_checkup.model.report import Report, Verdict
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _

_WORST_FIRST: tuple[Verdict, ...] = ("broken", "incomplete", "warnings", "ready")
_BUNDLE_ENDINGS = (".zip", ".json")
_TICKET_ENDINGS = (
    *("", ".txt", ".log", ".md", ".out", ".err", ".eml", ".docx", ".html", ".htm"),
    *(".png", ".jpg", ".jpeg", ".bmp", ".webp"),
)


class Row(Struct, frozen=True):
    file: str  # relative to the folder
    verdict: Verdict
    cause: str  # the id of the first error or warning; empty when there is none
    title: str  # of that finding, or else the report's summary
    gpu: str
    driver: str
    system: str
    frameworks: str
    fix: str
    other_causes: tuple[str, ...]
    collected_at: str
    source: Literal["bundle", "ticket"] = "bundle"
    confidence: str = ""  # a ticket's cause is never proven
    pcie: str = ""
    links: str = ""  # between its GPUs
    shared_memory: str = ""
    nccl: str = ""  # its NCCL_* variables


class Total(Struct, frozen=True):
    cause: str  # empty for those with none, which are counted by verdict
    verdict: Verdict  # the worst among them
    count: int
    title: str  # the commonest


class Group(Struct, frozen=True):
    verdict: Verdict
    cause: str
    gpu: str
    driver: str
    count: int
    files: tuple[str, ...]


class Wiring(Struct, frozen=True):
    """Computers with several GPUs, or with NCCL's variables, that are alike in how their GPUs communicate."""

    pcie: str
    links: str
    shared_memory: str
    nccl: str
    broken: int  # how many of them
    files: tuple[str, ...]


class BadFile(Struct, frozen=True):
    file: str
    reason: str


class Triage(Struct, frozen=True):
    folder: str
    rows: tuple[Row, ...]
    groups: tuple[Group, ...]  # worst verdict first, then the commonest cause
    bad: tuple[BadFile, ...]
    totals: tuple[Total, ...] = ()  # the commonest cause first
    ignored: tuple[str, ...] = ()  # files of other kinds
    wirings: tuple[Wiring, ...] = ()  # the commonest first


def triage(folder: str | os.PathLike[str], listener: Callable[[int, int], None] | None = None) -> Triage:
    """Reads all under the folder. `listener(done, total)` follows each file, and may raise to stop."""
    folder = os.fspath(folder)
    files, ignored, bad = _files_under(folder)
    rows = []
    for done, file in enumerate(files, 1):
        path = os.path.join(folder, file)
        try:
            rows.append(_row(file, *_diagnosed(path)))
        except BadBundle as error:
            bad.append(BadFile(file, error.reason))
        except InputError as error:
            bad.append(BadFile(file, str(error).replace(path, os.path.basename(path)).rstrip(".")))
        if listener:
            listener(done, len(files))
    return Triage(
        folder, tuple(rows), _groups(rows), tuple(bad), _totals(rows), tuple(ignored), _wirings(rows)
    )


def _diagnosed(path: str) -> tuple[Report, Literal["bundle", "ticket"]]:
    is_document = path.lower().endswith(".docx")  # a zip too
    if path.lower().endswith(".zip") or not os.path.isfile(path) or (is_bundle(path) and not is_document):
        return open_bundle(path), "bundle"
    return explain_text(read_text(path)), "ticket"


def to_csv(triage: Triage) -> str:
    """Save it as UTF-8 with its line ends as they are. Excel needs the byte order mark that starts it."""
    text = io.StringIO()
    writer = csv.DictWriter(text, Row.__struct_fields__)
    writer.writeheader()
    for row in triage.rows:
        values = asdict(row) | {"other_causes": " ".join(row.other_causes)}
        writer.writerow({name: _cell(value) for name, value in values.items()})
    for each in triage.bad:
        writer.writerow({"file": _cell(each.file), "verdict": "unreadable", "title": _cell(each.reason)})
    return "\ufeff" + text.getvalue()


def _cell(text: str) -> str:
    """An apostrophe keeps a formula as text; also after a semicolon, where Excel splits in many countries."""
    return re.sub(
        r"""(?:^|(?<=;))(?=[ "]{0,8}[=+@\uff1d\uff0b\uff0d\uff20-])""",
        "'",
        re.sub('"{2,}', '"', one_line(text)),
    )


def _files_under(folder: str) -> tuple[list[str], list[str], list[BadFile]]:
    """Those to read, with each unpacked bundle as its folder; those to ignore; and unreadable folders."""
    try:
        os.scandir(folder).close()
    except OSError as error:
        raise InputError(
            _("Cannot read the folder {folder}: {reason}.", folder=folder, reason=error.strerror)
        ) from None
    bad: list[BadFile] = []

    def relative(path: str) -> str:  # os.path.relpath needs a current folder, which may have been deleted
        return os.fspath(PurePath(path).relative_to(folder))

    def unreadable(error: OSError) -> None:
        bad.append(BadFile(relative(error.filename), error.strerror or _("it cannot be read")))

    files: list[str] = []
    ignored: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=unreadable):
        if FACTS in names:
            files.append(relative(parent))
            names = [name for name in names if name.lower().endswith(".zip")]
        # macOS leaves ._NAME beside files, and __MACOSX in zips.
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        for name in names:
            if not name.startswith("."):
                is_read = os.path.splitext(name)[1].lower() in (*_BUNDLE_ENDINGS, *_TICKET_ENDINGS)
                (files if is_read else ignored).append(relative(os.path.join(parent, name)))
    return sorted(files), sorted(ignored), bad


def _row(file: str, report: Report, source: Literal["bundle", "ticket"]) -> Row:
    facts = report.facts
    problems = [finding for finding in report.findings if finding.severity != "info"]
    first = problems[0] if problems else None
    return Row(
        file=file,
        verdict=report.verdict,
        cause=first.id if first else "",
        title=first.title if first else report.summary,
        gpu=gpus_of(facts),
        driver=driver_of(facts),
        system=system_of(facts) if knows_os(facts) else "",
        frameworks=", ".join(f"{title} {build}" for title, build in frameworks_of(facts).items()),
        fix=first.fixes[0].summary if first and first.fixes else "",
        other_causes=tuple(dict.fromkeys(finding.id for finding in problems[1:])),
        collected_at=known(facts.collected_at) or "",
        source=source,
        confidence=first.confidence if first else "",
        pcie=slots_of(facts),
        links=links_of(facts),
        shared_memory=shared_memory_of(facts),
        nccl=" ".join(f"{name}={value}" for name, value in sorted(nccl_settings(facts).items())),
    )


def _totals(rows: Sequence[Row]) -> tuple[Total, ...]:
    by_cause: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: _WORST_FIRST.index(row.verdict)):
        by_cause.setdefault(row.cause or row.verdict, []).append(row)
    totals = (
        Total(
            each[0].cause, each[0].verdict, len(each), Counter(row.title for row in each).most_common(1)[0][0]
        )
        for each in by_cause.values()
    )
    return tuple(sorted(totals, key=lambda total: (not total.cause, -total.count)))


def _wirings(rows: Sequence[Row]) -> tuple[Wiring, ...]:
    alike: dict[tuple[str, str, str, str], list[Row]] = {}
    for row in rows:
        if row.links or row.nccl:
            alike.setdefault((row.pcie, row.links, row.shared_memory, row.nccl), []).append(row)
    wirings = (
        Wiring(*key, sum(row.verdict == "broken" for row in each), tuple(row.file for row in each))
        for key, each in alike.items()
    )
    return tuple(sorted(wirings, key=lambda wiring: -len(wiring.files)))


def _groups(rows: Sequence[Row]) -> tuple[Group, ...]:
    files: dict[tuple[Verdict, str, str, str], list[str]] = {}
    totals = Counter(row.cause for row in rows)
    for row in rows:
        files.setdefault((row.verdict, row.cause, row.gpu, row.driver), []).append(row.file)

    groups = [Group(*key, len(each), tuple(each)) for key, each in files.items()]
    groups.sort(
        key=lambda each: (_WORST_FIRST.index(each.verdict), -totals[each.cause], each.cause, -each.count)
    )
    return tuple(groups)
