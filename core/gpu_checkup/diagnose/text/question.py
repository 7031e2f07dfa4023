"""The one question that decides, where a text is too thin."""

from collections.abc import Sequence

from gpu_checkup.diagnose.causes import KINDS
from gpu_checkup.diagnose.causes.architecture import GPU_TOO_NEW, GPU_TOO_OLD
from gpu_checkup.diagnose.causes.builds import CPU_ONLY
from gpu_checkup.diagnose.causes.package_missing import NO_BUILD
from gpu_checkup.diagnose.causes.toolkit import TOOLKIT
from gpu_checkup.diagnose.queries import Queries
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.finding import Finding
from gpu_checkup.words import _

_TORCH_VERSION = 'python -c "import torch; print(torch.__version__)"'


def question_for(facts: Facts, findings: Sequence[Finding]) -> str | None:
    """None where the text decides, or is not all that is known."""
    case = Queries(facts)
    if not case.is_text_only:
        return None
    causes = [finding for finding in findings if finding.severity != "info"]
    kinds = [KINDS[finding.id] for finding in causes]
    if facts.pasted and facts.pasted.unrecognised and (not causes or causes[0].confidence != "likely"):
        return _("Does it also fail on the CPU? If so, the fault is in the program or its input.")
    if not causes:
        return _("What does the program print when it fails? Paste all of it, with the output of nvidia-smi.")
    if kinds[0] in (GPU_TOO_NEW, GPU_TOO_OLD) and not case.capabilities and not causes[0].subjects:
        return _("Which GPU is it? Paste the output of nvidia-smi.")
    if causes[0].confidence == "likely":
        return None
    if kinds[0] in (TOOLKIT, NO_BUILD):
        return _(
            "What is the first line of the build's output with “error” in it, and what does nvcc -V print?"
        )
    if CPU_ONLY in kinds[:3] and "torch" in case.packages and not case.torch:
        return _("What does {command} print, in the program's own Python?", command=_TORCH_VERSION)
    if (
        any(kind.link in ("gpu", "driver") and kind.lies_in != "use" for kind in kinds[:3])
        and not case.driver_version
    ):
        return _("What does nvidia-smi print, where the program runs?")
    if kinds[0].link == "libraries" or (kinds[0].lies_in == "software" and facts.python):
        return _("What does `gpu-checkup run -- YOUR COMMAND` say on that computer?")
    return _("Does it work after the first fix? If not, what does `gpu-checkup check` say on that computer?")
