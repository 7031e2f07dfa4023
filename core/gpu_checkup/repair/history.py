"""Making a tried repair real, and taking it back."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone

from msgspec import Struct

from gpu_checkup.collect.files import names_in
from gpu_checkup.repair import trees
from gpu_checkup.repair.journal import Entry, Journal, Part
from gpu_checkup.repair.results import Plan, Refusal, Step
from gpu_checkup.repair.store import Store, kept_bytes
from gpu_checkup.repair.users import refuse_if_in_use
from gpu_checkup.words import _

_MOST_NAMED = 6


class KeptRepair(Struct, frozen=True):
    made_at: str
    mends: tuple[str, ...]
    steps: tuple[Step, ...]


class Kept(Struct, frozen=True):
    """What can be undone in one folder."""

    path: str
    kept_bytes: int
    repairs: tuple[KeptRepair, ...]  # the latest first
    unreadable: tuple[str, ...] = ()  # a sentence for each journal that is damaged, or of a later format


@contextmanager
def applying(store: Store, parts: dict[str, str], plan: Plan) -> Iterator[None]:
    """Swaps the parts in. They stay only if the block ends without an exception."""
    parts = {live: new for live, new in parts.items() if os.path.lexists(live) or os.path.lexists(new)}
    journal = Journal(
        made_at=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        mends=plan.mends,
        steps=plan.steps,
        parts=tuple(
            Part(os.path.relpath(live, store.root).replace(os.sep, "/"), os.path.lexists(live))
            for live in parts
        ),
        old_fingerprint=trees.fingerprint(parts),
        new_fingerprint=trees.fingerprint(parts.values()),
        packages=_packages_in(parts.values()),
        conda_fingerprint=_conda_fingerprint(store.root),
    )
    entry = store.new_entry()
    entry.begin(journal, {number: new for number, new in enumerate(parts.values()) if os.path.lexists(new)})
    try:
        entry.swap_in(journal)
        yield
        entry.enter("applied")
    except BaseException:
        entry.take_back(journal)
        raise


def kept_in(root: str) -> Kept:
    journals, unreadable = _read_all(Store(root))
    repairs = tuple(KeptRepair(each.made_at, each.mends, each.steps) for each in journals.values())
    return Kept(root, kept_bytes(journals), repairs, tuple(unreadable))


def changes_since(root: str) -> list[str]:
    """Sentences on what an undo would lose, or could not give back."""
    entry = _latest(Store(root))
    journal = entry.read()
    live = [entry.live(part) for part in journal.parts]
    warnings = []
    if trees.fingerprint(live) != journal.new_fingerprint:
        warnings.append(_("Files have changed since the repair. Undoing it takes those changes back too."))
        if later := [name.rpartition(".")[0] for name in _packages_in(live) if name not in journal.packages]:
            warnings.append(_("Installed since: {packages}.", packages=", ".join(later)))
        # Project files first. New packages' own files would say nothing more.
        own = sorted((each for each in live if not (later and _packages_in([each]))), key=os.path.isdir)
        if names := [os.path.relpath(file, root) for file in _written_after(entry.written_ns, own)]:
            shown = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
            warnings.append(_("Copy these first if you need them: {files}.", files=shown))
    if (
        trees.fingerprint(entry.spare("old", number) for number in range(len(live)))
        != journal.old_fingerprint
    ):
        warnings.append(_("Files that were edited in place since the repair stay as they are now."))
    return warnings


def undo(root: str) -> None:
    """Takes back the latest repair. Raises Refusal."""
    store = Store(root)
    with refusing_on_os_errors(), store.held():
        entry = _latest(store)
        journal = entry.read()
        if _conda_fingerprint(root) != journal.conda_fingerprint:
            raise Refusal(
                _("conda has changed {path} since the repair, and an undo would break it.", path=root)
            )
        if any(
            part.existed and not os.path.lexists(entry.spare("old", n))
            for n, part in enumerate(journal.parts)
        ):
            raise Refusal(_("The kept copy in {path} is no longer whole.", path=entry.folder))
        is_environment = any(part.path.endswith("site-packages") for part in journal.parts)
        files = (file for part in journal.parts for file in trees.files_under(entry.live(part)))
        own = (os.path.realpath(file) for file in files if not trees.is_link(file))
        refuse_if_in_use(root, None if is_environment else frozenset(own))
        entry.enter("undoing")
        entry.take_back(journal)


def free(root: str) -> None:
    """The repairs stay, and can no longer be undone. What has no readable journal is left alone."""
    store = Store(root)
    with refusing_on_os_errors(), store.held():
        for entry in reversed(_read_all(store)[0]):
            entry.forget()


@contextmanager
def refusing_on_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(
            f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        ) from error


def _read_all(store: Store) -> tuple[dict[Entry, Journal], list[str]]:
    """The latest first; and why the others cannot be read."""
    journals, unreadable = {}, []
    for entry in reversed(store.applied()):
        try:
            journals[entry] = entry.read()
        except Refusal as reason:
            unreadable.append(str(reason))
    return journals, unreadable


def _latest(store: Store) -> Entry:
    if not (entries := store.applied()):
        raise Refusal(_("There is no repair to undo in {path}.", path=store.root))
    return entries[-1]


def _written_after(moment_ns: int, paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        for file in trees.files_under(path):
            if "__pycache__" not in file and os.lstat(trees.unlimited(file)).st_mtime_ns > moment_ns:
                yield file


def _packages_in(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for folder in folders for name in names_in(folder) if name.endswith(".dist-info"))


def _conda_fingerprint(root: str) -> str:
    names = [name for name in names_in(os.path.join(root, "conda-meta")) if name.endswith(".json")]
    return hashlib.sha256(" ".join(sorted(names)).encode(errors="replace")).hexdigest() if names else ""
