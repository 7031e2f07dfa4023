"""A report as Markdown, to paste into an issue."""

from collections import Counter
from collections.abc import Iterator

from gpu_checkup import __version__
from gpu_checkup.bundle.markdown import fenced, fix_blocks, joined, text
from gpu_checkup.bundle.overview import VERDICTS, one_line, overview
from gpu_checkup.bundle.redaction.choices import USUAL, Privacy, redacted
from gpu_checkup.bundle.senders_fixes import for_sender
from gpu_checkup.diagnose.report import diagnose
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.report import Report
from gpu_checkup.words import _

_SHOWN_FINDINGS = 5
_SHOWN_EVIDENCE = 5
_LONGEST_LINE = 400


def markdown_summary(report: Report, privacy: Privacy = USUAL) -> str:
    return summary_of_redacted(for_sender(diagnose(redacted(report.facts, privacy))), privacy.logs)


def summary_of_redacted(report: Report, has_logs: bool = True) -> str:
    blocks = _overview(report)
    for finding in report.findings[:_SHOWN_FINDINGS]:
        blocks += _finding(finding)
    if more := report.findings[_SHOWN_FINDINGS:]:
        blocks.append(_("Also found: {ids}.", ids=", ".join(finding.id for finding in more)))
    return joined([*blocks, f"GPU Checkup {__version__}. {what_stays(report.facts, has_logs)}"])


def what_stays(facts: Facts, has_logs: bool = True) -> str:
    said = _(
        "User names, hosts, addresses and secrets that were recognised are replaced with aliases. The names "
        "of folders, packages and programs stay."
    )
    if not has_logs:
        return f"{said} {_('Of the logs, only known error messages are kept.')}"
    if facts.command:
        rest = _("So do the command and the rest of what it printed, which may name people: read it first.")
    elif facts.pasted:
        rest = _(
            "So do the lines that are quoted from the pasted text, which may name people: read them first."
        )
    else:
        return said
    return f"{said} {rest}"


def _overview(report: Report) -> list[str]:
    machine = [f"- **{name}:** {text(value[:_LONGEST_LINE])}" for name, value in overview(report.facts)]
    if report.tests:
        counts = Counter(test.status for test in report.tests)
        tests = ", ".join(f"{count} {_(status)}" for status, count in counts.items())
        machine.append(f"- **{_('Tests')}:** {tests}")
    return [f"### GPU Checkup: {_(VERDICTS[report.verdict])}", text(report.summary), "\n".join(machine)]


def _finding(finding: Finding) -> Iterator[str]:
    yield f"**{text(finding.title)}** (`{finding.id}`, {finding.severity}, {finding.confidence})"
    if finding.evidence:
        yield fenced([one_line(line)[:_LONGEST_LINE] for line in finding.evidence[:_SHOWN_EVIDENCE]])
    for fix in finding.first_fixes:
        yield from fix_blocks(_("Fix (tested)") if fix.verified else _("Fix"), fix)
