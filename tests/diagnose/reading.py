"""Reading a diagnosis as its user would. A subject is either facts or a pasted text."""

from gpu_checkup import explain_text
from gpu_checkup.diagnose.report import diagnose


def findings(subject):
    return (explain_text(subject) if isinstance(subject, str) else diagnose(subject)).findings


def named(subject):
    """Each finding as "id, severity", the likeliest first."""
    return [f"{each.id}, {each.severity}" for each in findings(subject)]


def only(subject, finding_id, severity="error"):
    found = findings(subject)
    assert [(each.id, each.severity) for each in found] == [(finding_id, severity)]
    return found[0]


def first(subject, finding_id):
    finding = findings(subject)[0]
    assert finding.id == finding_id
    return finding


def wording(fix):
    return "\n".join([fix.summary, *fix.commands, fix.note or ""])


def advice(finding):
    return "\n".join(map(wording, finding.fixes))


def evidence(finding):
    return "\n".join(finding.evidence)
