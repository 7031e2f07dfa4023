"""Running the rules, and giving the verdict."""

from collections.abc import Sequence

from gpu_checkup.advice.render import render
from gpu_checkup.compat.tables import tables_date
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.causes import KINDS, RULES
from gpu_checkup.diagnose.causes.unexplained import rule_failed
from gpu_checkup.diagnose.chain import build_chain
from gpu_checkup.diagnose.experiments import has_explained_command, with_what_was_ruled_out
from gpu_checkup.diagnose.kind import Cause, Rule
from gpu_checkup.diagnose.proof import with_proof
from gpu_checkup.diagnose.severity import in_proportion
from gpu_checkup.diagnose.software import judge_software
from gpu_checkup.diagnose.summary import summarise
from gpu_checkup.diagnose.validation import validated, with_sound_names
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.model.report import Report, Verdict

_SEVERITIES = ("error", "warning", "info")


def find_causes(facts: Facts) -> list[Cause]:
    """Most likely first, with their fixes rendered."""
    if facts.plans:
        from gpu_checkup.diagnose.plans.causes import causes_of_plans

        return causes_of_plans(facts, RULES, _apply)
    return _apply(facts, RULES)


def _apply(facts: Facts, rules: Sequence[Rule]) -> list[Cause]:
    case, broken = Case(facts, KINDS), []
    for rule in rules:
        try:
            for cause in rule.find(case):
                case.accept(in_proportion(case, cause))
        except Exception as error:  # odd facts must not cost the user every other finding
            broken.append(rule_failed(rule.find, error))
    causes = sorted(case.causes, key=lambda cause: _SEVERITIES.index(cause.finding.severity))
    if facts.pasted and not has_explained_command(facts):
        from gpu_checkup.diagnose.text.conclusion import conclude

        try:
            causes = conclude(case, causes, facts.pasted)
        except Exception as error:
            broken.append(rule_failed(conclude, error))
    if facts.program or facts.packs:
        try:
            causes = _with_own_knowledge(case, causes)
        except Exception as error:
            broken.append(rule_failed(_with_own_knowledge, error))
    causes = with_what_was_ruled_out(causes, facts)
    return [_finished(each, facts) for each in (*causes, *broken)]


def _with_own_knowledge(case: Case, causes: Sequence[Cause]) -> list[Cause]:
    """What the program's log, its record and its packs add."""
    from gpu_checkup.diagnose.own_ways import with_own_ways
    from gpu_checkup.diagnose.program_messages import with_messages

    return [with_own_ways(each, case.facts) for each in with_messages(case, causes)]


def _finished(cause: Cause, facts: Facts) -> Cause:
    """Every fix passes through here, whichever rule gave it."""
    fixes = (render(validated(fix, facts), facts.system, facts.python) for fix in cause.finding.fixes)
    return cause.amended(fixes=tuple(fixes))


def diagnose(facts: Facts) -> Report:
    facts = with_sound_names(facts)
    causes = find_causes(facts)
    findings = tuple(with_proof(cause, facts) for cause in causes)
    if facts.plans:
        return _of_plans(facts, findings)
    question, assumed = None, tuple[str, ...]()
    if facts.is_text_only:
        findings, question, assumed = _left_open(facts, findings)
    software = judge_software(facts, causes)
    verdict = _verdict(facts, findings)
    return Report(
        verdict=verdict,
        summary=summarise(facts, verdict, findings, software),
        chain=() if facts.is_text_only else build_chain(facts, findings),
        findings=findings,
        tests=facts.tests,
        tables_date=tables_date(),
        facts=facts,
        software=software,
        question=question,
        assumed=assumed,
    )


def _left_open(
    facts: Facts, findings: tuple[Finding, ...]
) -> tuple[tuple[Finding, ...], str | None, tuple[str, ...]]:
    """The findings with their fixes in each form, the question that decides, and what is assumed."""
    from gpu_checkup.diagnose.text import fixes, forms, question

    if findings and forms.leaves_os_open(facts):
        windows = {cause.finding.id: cause.finding for cause in find_causes(forms.on_windows(facts))}
        findings = tuple(
            each if KINDS[each.id].linux_only else fixes.for_both_systems(each, windows.get(each.id))
            for each in findings
        )
    return findings, question.question_for(facts, findings), tuple(forms.assumptions(facts, findings))


def _of_plans(facts: Facts, findings: tuple[Finding, ...]) -> Report:
    from gpu_checkup.diagnose.plans.wording import summary_of_plans

    verdict = _verdict(facts, findings)
    summary = summary_of_plans(facts, verdict, findings)
    return Report(
        verdict=verdict, summary=summary, findings=findings, tests=(), tables_date=tables_date(), facts=facts
    )


def _verdict(facts: Facts, findings: Sequence[Finding]) -> Verdict:
    severities = {finding.severity for finding in findings}
    if "error" in severities:
        return "broken"
    computed = any(test.id == "driver.kernel" and test.status == "passed" for test in facts.tests)
    # Only our own kernel needs the driver's compiler.
    computed |= any(test.id == "cublas.gemm.fp32" and test.status == "passed" for test in facts.tests)
    if (
        not (computed or facts.plans)
        or (facts.app and facts.app.for_other_os)
        or (facts.command and facts.command.interrupted)
        or any(KINDS[finding.id].leaves_incomplete for finding in findings)
    ):
        return "incomplete"
    return "warnings" if "warning" in severities else "ready"
