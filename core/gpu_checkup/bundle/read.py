"""Reading a bundle from a stranger: two known members, in memory, and nothing that they name."""

import os
from typing import TypeVar

import msgspec

from gpu_checkup.bundle.containers import ZIP_START, Refused, members_at, opened, starts_as_json
from gpu_checkup.bundle.manifest import BUNDLE_FORMAT, FACTS, MANIFEST, PRODUCT, Manifest
from gpu_checkup.bundle.senders_fixes import for_sender
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.errors import InputError
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.report import REPORT_FORMAT, Report
from gpu_checkup.words import _

T = TypeVar("T")

_MOST_ITEMS = 5000  # rules compare these with each other
_MOST_GPUS = 256
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


class BadBundle(InputError):
    def __init__(self, path: str | os.PathLike[str], reason: str) -> None:
        super().__init__(_("Cannot open {path}: {reason}.", path=os.fspath(path), reason=reason))
        self.reason = reason


class _Header(msgspec.Struct):
    """What the manifest of every format has, and what tells a report from its facts."""

    product: object = None
    format: object = None
    facts: msgspec.Raw = msgspec.Raw()
    system: object = None


def read_bundle(path: str | os.PathLike[str]) -> Facts:
    try:
        members = members_at(os.fspath(path))
        manifest = None if members.manifest is None else _manifest(members.manifest)
        return _facts(members.facts if manifest else _facts_alone(members.facts))
    except Refused as refusal:
        raise BadBundle(path, str(refusal)) from None


def open_bundle(path: str | os.PathLike[str]) -> Report:
    """Diagnoses the stored facts with today's rules. The stored report is never read."""
    facts = msgspec.structs.replace(read_bundle(path), from_bundle=True)
    try:
        return for_sender(diagnose(facts))
    except Exception as error:  # rules trust the collectors, and these facts may have had none
        reason = _("its facts hold values that no check records ({error})", error=type(error).__name__)
        raise BadBundle(path, reason) from error


def is_bundle(path: str | os.PathLike[str]) -> bool:
    """Whether it is meant as one, as opposed to text or a program. Opening it says what is wrong with it."""
    try:
        if not os.path.isdir(path):
            with opened(os.fspath(path)) as file:
                start = file.read(64)
            if not starts_as_json(start):
                return start.startswith(ZIP_START)
        members = members_at(os.fspath(path))
        return bool(_manifest(members.manifest) if members.manifest else _facts_alone(members.facts))
    except Refused:
        return False


def _facts_alone(content: bytes) -> bytes:
    """Out of facts.json, or out of what --json printed."""
    header = _decode(content, _Header, "JSON")
    if len(header.facts):
        _refuse_newer(header.format, REPORT_FORMAT)
        return bytes(header.facts)
    if not (isinstance(header.system, dict) and "os" in header.system):
        raise Refused(_("it is JSON, but holds no facts of a check; ask for {name}", name=FACTS))
    return content


def _refuse_newer(found: object, newest: int) -> None:
    if isinstance(found, int) and found > newest:
        raise Refused(
            _(
                "it has a newer format ({found}) than this program reads ({newest}); update GPU Checkup",
                found=found,
                newest=newest,
            )
        )


def _manifest(content: bytes) -> Manifest:
    header = _decode(content, _Header, MANIFEST)
    if header.product != PRODUCT:
        raise Refused(_("it is not a GPU Checkup bundle"))
    if type(header.format) is not int or header.format < 1:
        raise Refused(_("its {name} names no format", name=MANIFEST))
    _refuse_newer(header.format, BUNDLE_FORMAT)
    return _decode(content, Manifest, MANIFEST)


def _decode(content: bytes, kind: type[T], name: str) -> T:
    try:
        return msgspec.json.decode(content, type=kind)
    except RecursionError:
        raise Refused(_("its {name} is nested too deeply", name=name)) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = ascii(str(error)[:200])[1:-1]  # it may quote the stranger's text
        raise Refused(_("its {name} is not valid ({cause})", name=name, cause=cause)) from None


def _facts(content: bytes) -> Facts:
    facts = _decode(content, Facts, FACTS)
    lists = (facts.libraries, facts.consumers, facts.tests, facts.runs, facts.retests)
    if max(map(len, lists)) > _MOST_ITEMS or len(facts.gpus) > _MOST_GPUS:
        raise Refused(_("its facts list more than any check records"))
    # Looking for a long run of digits first spares nearly every bundle the walk.
    if b"0" * 19 in content.translate(_DIGITS_AS_ZERO) and _has_huge_number(msgspec.to_builtins(facts)):
        raise Refused(_("its facts hold a number larger than any check records"))
    return facts


def _has_huge_number(value: object) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_has_huge_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and abs(value) >= 2**64
