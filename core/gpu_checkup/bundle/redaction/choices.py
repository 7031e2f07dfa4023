"""What the user asks to have hidden, beyond what always is."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.results import TestResult
from gpu_checkup.model.strings import rewrite
from gpu_checkup.model.system import Kernel

if TYPE_CHECKING:
    from gpu_checkup.bundle.redaction.identity import Identity

_LOG_FIELDS = ("log", "output", "unrecognised")  # and any whose name ends so


class Privacy(NamedTuple):
    words: tuple[str, ...] = ()
    logs: bool = True


USUAL = Privacy()


def redacted(facts: Facts, privacy: Privacy, identity: "Identity | None" = None) -> Facts:
    from gpu_checkup.bundle.redact import redact  # its patterns are slow to compile
    from gpu_checkup.bundle.redaction.identity import local_identity

    identity = identity or local_identity()
    words = (*identity.words, *filter(None, map(str.strip, privacy.words)))
    return redact(facts if privacy.logs else _without_logs(facts), replace(identity, words=words))


def _without_logs(facts: Facts) -> Facts:
    """Known error messages stay, or the bundle would no longer show the fault."""

    def change(field: str, node: Any) -> Any:
        if isinstance(node, Kernel):  # its log is only the driver's own reports, which the rules read
            return facts.kernel
        if isinstance(node, TestResult) and node.group == "command":
            return msgspec.structs.replace(node, detail=_known_messages(node.detail))
        if not field.endswith(_LOG_FIELDS):
            return node
        if isinstance(node, str):
            return _known_messages(node)
        return tuple(filter(None, node)) if type(node) is tuple else node

    return rewrite(facts, change)


def _known_messages(log: str) -> str:
    from gpu_checkup.explain.symptoms import symptoms_in

    return "\n".join(dict.fromkeys(each.line for each in symptoms_in(log).values())) if log else ""
