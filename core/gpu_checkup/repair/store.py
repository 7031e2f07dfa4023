"""The folder, inside what is repaired, that holds trials and kept copies. One program at a time has it."""

import contextlib
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from gpu_checkup.collect.files import names_in
from gpu_checkup.repair import trees
from gpu_checkup.repair.journal import Entry
from gpu_checkup.repair.register import register
from gpu_checkup.repair.results import Refusal
from gpu_checkup.words import _

STORE_NAME = ".gpu-checkup"


class Busy(Refusal):
    pass


class Store:
    def __init__(self, root: str) -> None:
        self.root = root
        self.folder = os.path.join(root, STORE_NAME)
        self.work = os.path.join(self.folder, "work")

    def entries(self) -> list[Entry]:
        """Oldest first."""
        numbers = sorted(int(name) for name in names_in(self.folder) if name.isascii() and name.isdigit())
        folders = (os.path.join(self.folder, str(number)) for number in numbers)
        return [Entry(self.root, folder) for folder in folders if trees.is_folder(folder)]

    def applied(self) -> list[Entry]:
        return [entry for entry in self.entries() if entry.state == "applied"]

    def new_entry(self) -> Entry:
        last = max((int(os.path.basename(entry.folder)) for entry in self.entries()), default=0)
        return Entry(self.root, os.path.join(self.folder, str(last + 1)))

    @contextlib.contextmanager
    def held(self) -> Iterator[list[str]]:
        """First puts right whatever was cut short, and gives the sentences that say so."""
        if trees.is_link(self.folder):
            raise Refusal(_("{path} is a link, and was left alone.", path=self.folder))
        with self._locked():
            messages = self._recover()
            try:
                yield messages
            finally:
                self._tidy()

    def _recover(self) -> list[str]:
        messages = []
        for entry in reversed(self.entries()):
            state = entry.state
            # It has passed its trial, and may have been in use for weeks since.
            if state == "applying" and entry.is_swapped_in(entry.read()):
                entry.enter(state := "applied")
                messages.append(
                    _(
                        "A repair of {path} was cut short before its last check. It is in place, and "
                        "`gpu-checkup undo` takes it back.",
                        path=self.root,
                    )
                )
            if state in ("applying", "undoing"):
                entry.swap_back(entry.read())
                messages.append(
                    _(
                        "A repair of {path} was cut short. Everything is back as it was before.",
                        path=self.root,
                    )
                    if state == "applying"
                    else _("An undo in {path} was cut short. It is now finished.", path=self.root)
                )
            if state != "applied":
                entry.forget()
        if not messages and (os.path.lexists(self.work)):
            messages.append(
                _("A repair of {path} was cut short. Its working files were removed.", path=self.root)
            )
        trees.remove(self.work)
        return messages

    def _tidy(self) -> None:
        """What cannot go now is left for the next start."""
        with contextlib.suppress(OSError):
            trees.remove(self.work)
            for entry in self.entries():
                if entry.state is None:
                    entry.forget()
            register(self.root, "kept", bool(self.applied()))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """The system lets go if we die. An empty store is removed, lock and all."""
        path = os.path.join(self.folder, "lock")
        with contextlib.suppress(FileExistsError):
            if not os.access(self.root, os.W_OK):
                raise Refusal(_("You may not change {path}.", path=self.root))
            register(self.root, "busy", True)
            os.mkdir(self.folder)
        with open(path, "ab") as lock:
            if not _take(lock.fileno(), path):
                raise Busy(_("Another GPU Checkup is changing {path}. Wait for it.", path=self.root))
            register(self.root, "busy", True)  # the last holder may have just taken that out
            try:
                yield
            finally:
                is_settled = len(names_in(self.folder)) == len(self.applied()) + 1
                if sys.platform == "win32":  # where an open file cannot be removed, by us or by another
                    lock.close()
                with contextlib.suppress(OSError):
                    os.remove(path)
                    os.rmdir(self.folder)
                if is_settled:
                    register(self.root, "busy", False)


def kept_bytes(entries: Iterable[Entry]) -> int:
    """What freeing them would give back: the files that have no other name elsewhere."""
    files = (file for entry in entries for file in trees.files_under(entry.folder))
    found = [os.lstat(trees.unlimited(file)) for file in files]
    names = Counter(each.st_ino for each in found)
    return sum(each.st_size // max(each.st_nlink, 1) for each in found if names[each.st_ino] >= each.st_nlink)


def _take(descriptor: int, path: str) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            return True
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), os.stat(path))  # its last holder may have removed it
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False


def recover(root: str) -> list[str]:
    if not os.path.isdir(Store(root).folder):
        if os.path.isdir(os.path.dirname(root)):  # otherwise its drive may only be unplugged
            register(root, "busy", False)
        return []
    try:
        with Store(root).held() as messages:
            return messages
    except Busy:
        return []
    except (Refusal, OSError) as error:
        return [
            _("A repair of {path} was cut short, and could not be put right: {why}", path=root, why=error)
        ]
