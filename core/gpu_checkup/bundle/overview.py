"""A machine in a few lines, for the summary, the page and the comparison."""

import re

from gpu_checkup.compat.packages import (
    frameworks,
)
from gpu_checkup.compat.versions import dotted
from gpu_checkup.diagnose.chain import gpu_names
from gpu_checkup.diagnose.speed import rate_line, readings
from gpu_checkup.diagnose.use import state_of_use, use_figures, use_headline
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.unknown import known
from gpu_checkup.words import _, later

VERDICTS = {
    "ready": later("Ready"),
    "warnings": later("Warnings"),
    "broken": later("Broken"),
    "incomplete": later("Incomplete"),
}

_COLOUR = re.compile(r"\x1b\[[\d;]{0,40}m")
# Control characters, and those that reorder or hide the text around them.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    return _INVISIBLE.sub("?", _COLOUR.sub("", text).replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return visible(" ".join(text.split()))


def gpus_of(facts: Facts) -> str:
    adapters = [known(each.name) or "NVIDIA GPU" for each in facts.nvidia_adapters]
    return gpu_names(facts) or ", ".join(dict.fromkeys(adapters))


def driver_of(facts: Facts) -> str:
    """Its version, from the kernel or Windows when the driver itself does not answer."""
    adapters = (known(each.driver_version) for each in facts.nvidia_adapters)
    versions = (known(facts.driver.version), known(facts.kernel.module_version), *adapters)
    return next(filter(None, versions), "")


def system_of(facts: Facts) -> str:
    system = facts.system
    parts = (
        known(system.description) or system.os.capitalize(),
        system.architecture,
        system.wsl and f"WSL {system.wsl}",
        system.container and _("in a {kind} container", kind=system.container),
    )
    return ", ".join(part for part in parts if part)


def knows_os(facts: Facts) -> bool:
    """A pasted text may not say, and then the facts hold a guess."""
    return not facts.pasted or facts.pasted.states_os or bool(facts.runs)


def frameworks_of(facts: Facts) -> dict[str, str]:
    """Builds, by title."""
    return {
        frameworks()[each.name].title: (each.version or _("installed"))
        + (f" ({_('CPU only')})" if each.cpu_only else "")
        for each in facts.consumers
        if each.name in frameworks()
    }


def overview(facts: Facts, with_performance: bool = True) -> list[tuple[str, str]]:
    cuda, python = known(facts.driver.cuda_version), facts.python
    rows = {
        _("System"): system_of(facts) if knows_os(facts) else "",
        "GPU": gpus_of(facts),
        _("Driver"): ", ".join(
            filter(None, (driver_of(facts), cuda and _("up to CUDA {version}", version=dotted(cuda))))
        ),
        "Python": f"{known(python.version) or _('unknown version')} ({python.kind})" if python else "",
        **frameworks_of(facts),
        _("Program"): facts.app.path if facts.app else "",
        _("Command"): " ".join(facts.command.words) if facts.command else "",
        **(_performance(facts) if with_performance else {}),
    }
    return [(name, value) for name, value in rows.items() if value]


def _performance(facts: Facts) -> dict[str, str]:
    rows = {}
    if (state := state_of_use(facts)) and facts.command and (use := facts.command.gpu_use):
        rows[_("Use of the GPU")] = " ".join([use_headline(use, state), *use_figures(use)])
    for speed in facts.speeds:
        rows[_("Speed of GPU {index}", index=speed.gpu)] = " ".join(map(rate_line, speed.rates))
        read = (f"{title}: {value}." for title, value in readings(speed).values())
        rows[_("GPU {index} under load", index=speed.gpu)] = " ".join(read)
    return rows
