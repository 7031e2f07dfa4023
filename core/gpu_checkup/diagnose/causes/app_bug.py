"""The fault is in the program. No rule can prove that: only its messages suggest it."""

from typing import NamedTuple

from msgspec.structs import replace

from gpu_checkup.compat.versions import dotted
from gpu_checkup.diagnose.case import Case
from gpu_checkup.diagnose.evidence import gpu_label
from gpu_checkup.diagnose.kind import Kind, fix
from gpu_checkup.model.actions import SetVariable, Snippet
from gpu_checkup.model.finding import Finding, Fix
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later, listed

APP_BUG = Kind(
    "app-bug",
    "target",
    lambda case, seen: app_bug_finding(case, seen.variant),
    lies_in="use",
    to_confirm=later(
        "`gpu-checkup explain --here` with this text tests the set-up and the text's matrix sizes."
    ),
    summary=later("This computer's set-up passes every test. The fault is probably in the program."),
)

_TITLE = later("The fault is probably in the program, not in the set-up")


class _Mistake(NamedTuple):
    title: str
    explanation: str
    remedy: str
    note: str = ""
    code: str = ""


_MISTAKES = {
    "assertion": _Mistake(
        later("An index in the program is out of range"),
        later(
            "A check inside the program's GPU code failed. Nearly always it is a label, a token id, or an "
            "input longer than the model allows."
        ),
        later("Keep labels below the number of classes, and token ids and lengths within the model's"),
        later("Run the same input on the CPU, where the error names the index."),
    ),
    "fork": _Mistake(
        later("The program forks after CUDA has started"),
        later("A forked process inherits CUDA in a state that it cannot use."),
        later("Start the processes with “spawn”"),
        later(
            'For a DataLoader, pass multiprocessing_context="spawn" or num_workers=0, or move the data to '
            "the GPU only in the main process."
        ),
        'import multiprocessing\n\nif __name__ == "__main__":\n    multiprocessing.set_start_method("spawn")',
    ),
    "devices": _Mistake(
        later("The program mixes data on two devices"),
        later("One operation was given something on the GPU and something on the CPU or on another GPU."),
        later("Move the model and every input to the same device, with .to(device)"),
        later(
            "A tensor's .to() returns a new tensor, so keep its result. Make new tensors and generators with "
            "device=device, and call .cpu() before .numpy()."
        ),
    ),
    "ordinal": _Mistake(
        later("The program asks for a GPU number that does not exist"),
        later("CUDA numbers the GPUs that a process sees from 0, whatever CUDA_VISIBLE_DEVICES calls them."),
        later("Ask for cuda:0, and start no more processes than there are GPUs"),
        later('A checkpoint that was saved on another GPU loads with map_location="cuda:0".'),
    ),
    "plug-in": _Mistake(
        later("The model needs a TensorRT plug-in that the program has not registered"),
        later("TensorRT knows a plug-in, even one of its own, only once the program has registered it."),
        later("Register the plug-ins before the model is loaded"),
        later("For a plug-in that is not TensorRT's own, load its library first."),
        'import tensorrt\n\ntensorrt.init_libnvinfer_plugins(tensorrt.Logger(), "")',
    ),
    "shapes": _Mistake(
        later("The sizes in one of the program's matrix products do not agree"),
        later("cuBLAS refuses a layer whose input has another width than its weights."),
        later("Run the same input on the CPU, where the error names the shapes"),
    ),
}


def _gpu_numbers(case: Case) -> tuple[Fix, ...]:
    """Where the variable hides a GPU, the program may be right."""
    if "SLURM_JOB_ID" in case.system.variables:  # removing the variable would take other people's GPUs
        return ()
    gpus, seen = case.facts.gpus, case.facts.visible_gpus
    if "CUDA_VISIBLE_DEVICES" not in case.system.variables or (seen and len(seen) == len(gpus)):
        return ()
    return (fix("If it should use more GPUs, let it see them", SetVariable("CUDA_VISIBLE_DEVICES", None)),)


def _for_author_and_user(case: Case, remedy: Fix) -> tuple[Fix, Fix]:
    """Most people who meet a mistake in code did not write it, and cannot mend it."""
    update = fix("If the code is not yours, update or reinstall the program or add-on that raises the error")
    first, second = (update, remedy) if case.facts.program and case.facts.program.name else (remedy, update)
    return first, replace(second, other_form=True)


def app_bug_finding(case: Case, variant: str) -> Finding:
    locate = fix(
        "Make the error appear at the line that causes it",
        SetVariable("CUDA_LAUNCH_BLOCKING", "1", temporary=True),
        note="This slows programs down, so use it only to find the fault.",
    )
    draft = Snippet(_draft_report(case))
    report = fix(
        "Update the program. If it still fails, send its makers this report", draft, place="bug-report"
    )
    if mistake := _MISTAKES.get(variant):
        remedies = _gpu_numbers(case) if variant == "ordinal" else ()
        code = (Snippet(mistake.code),) if mistake.code else ()
        remedy = fix(mistake.remedy, *code, note=mistake.note, place="script")
        first = _for_author_and_user(case, remedy) if variant == "devices" else (remedy,)
        finding = APP_BUG.finding(mistake.title, mistake.explanation, *first, *remedies, about=[variant])
        return replace(
            finding, fixes=(*finding.fixes, *((locate,) if variant == "assertion" else ()), report)
        )
    return APP_BUG.finding(
        _TITLE,
        "Errors of this kind come from the GPU code that the program runs, often an earlier call than the "
        "one named. Reinstalling drivers or CUDA rarely helps.",
        *(report, locate),
    )


def _draft_report(case: Case) -> str:
    """For the program's makers, so in English."""
    facts = case.facts
    pasted = facts.pasted
    lines = [f"Error: {symptom.line}" for symptom in pasted.symptoms[:2]] if pasted else []
    for gpu in case.gpus:
        capability = known(gpu.capability)
        lines.append(
            f"GPU: {gpu_label(gpu)}" + (f" (compute capability {dotted(capability)})" if capability else "")
        )
    details = {"Driver": known(facts.driver.version), "OS": known(facts.system.description)}
    lines += [f"{name}: {value}" for name, value in details.items() if value]
    lines += [f"{case.title_of(each)}: {each.version}" for each in facts.consumers if each.version]
    if passed := what_passed(case):
        lines.append(f"GPU Checkup found no fault in the set-up. {passed}")
    elif pasted and pasted.shapes:
        lines.append(
            "Matrix products involved (m x n x k): "
            f"{', '.join('x'.join(map(str, each)) for each in pasted.shapes)}"
        )
    return "\n".join(lines)


def what_passed(case: Case) -> str | None:
    passed = [test for test in case.facts.tests if test.passed_on_gpu]
    if not passed:
        return None
    groups = listed(list(dict.fromkeys(test.group for test in passed)))
    said = _("{count} tests of {groups} passed on the GPU.", count=len(passed), groups=groups)
    wanted = ["x".join(map(str, shape)) for shape in case.facts.pasted.shapes] if case.facts.pasted else []
    if ran := [shape for shape in wanted if any(f".{shape}." in test.id for test in passed)]:
        more = later(
            "They include the log's matrix products, {shapes}, with exact results and no write outside a "
            "buffer."
        )
        return f"{said} {_(more, shapes=listed(ran))}"
    return said
