"""From a GPU's name or PCI id to its compute capability."""

import re
from collections.abc import Iterator
from functools import cache

from gpu_checkup.compat.architectures import capability_of_architecture
from gpu_checkup.compat.tables import load_table
from gpu_checkup.compat.versions import pair
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.gpu import Capability
from gpu_checkup.model.unknown import known

_LONGEST_NAME = 120
_CAPABILITY = r"(?:cc|compute capability|sm_?)? ?([1-9]\d?)\.(\d)"
_ARCHITECTURE = r"(?:sm|compute)[ _]?(\d{2,3}[af]?)"
_CLOUD_MACHINE = r"(ml\.)?[a-z]\d[a-z]*(-b\d+)?\.\d*(x?large|metal)|[a-z]\d-[a-z]+-\w+|[pg]\d(de?|dn|en?)"
_OTHER_VENDORS = frozenset(("amd", "apple", "arc", "ati", "intel", "radeon", "rx", "ryzen"))

# In prose a number alone means nothing: a name needs its brand, or a model code that nothing else has.
# Every repetition is bounded, so the search takes linear time.
_NAME_IN_PROSE = r"""(?x) (?<![A-Za-z0-9]) (?:
    (?i: (?:geforce|quadro|tesla|nvidia|rtx|gtx)
         (?:[ _-]?(?:geforce|quadro|tesla|rtx|gtx|gt|pro)){0,3}
         (?: [ _-]?(?:[a-z]{1,2}\d{1,4}|(?<=[xte])\d{3,4}|(?<=[xt][ _-])\d{3,4}|(?<=pro[ _-])\d{3,4}
                     |(?<=force[ _-])\d{3,4})(?:ti|mx|[mgsdc])? (?!\.\d)
           | [ ]titan(?:[ ](?:xp|x[ ]\(pascal\)|x|v|rtx|black|z))? )
         (?:[ ](?:ti|super|sff|ada|blackwell)){0,3} )
    | [AHV]100 | [AH]800 | G?[BH]200 | G?B300 | L40S | A10G | DGX[ ]Spark
    | Jetson[ ](?:AGX[ ])?(?:Orin|Xavier|Thor|Nano|TX[12])
) (?![A-Za-z0-9])"""


def capability_of(text: str) -> Capability | None:
    """Takes a name as people type it ("1080ti", "Tesla T4"), or a capability ("8.6", "sm_120")."""
    text = text.strip().lower()
    if len(text) > _LONGEST_NAME:
        return None
    if match := re.fullmatch(_CAPABILITY, text):
        return int(match[1]), int(match[2])
    if match := re.fullmatch(_ARCHITECTURE, text):
        return capability_of_architecture(f"sm_{match[1]}")
    if re.fullmatch(_CLOUD_MACHINE, text):
        instances = load_table("gpus")["instances"]
        gpu = next(
            (gpu for pattern, gpu in instances if re.fullmatch(pattern, text.removeprefix("ml."))), None
        )
        if gpu or "." in text:
            return capability_of(gpu) if gpu else None
    return next(_capabilities_named(text), None)


def split_gpu_names(text: str) -> list[str]:
    """The GPUs of a list such as "V100, H100" or "2x 3090 + 4090". "8,6" is one capability."""
    if re.fullmatch(r"\d\d?,\d", text.strip()):
        return [text.strip().replace(",", ".")]
    parts = [each.strip() for each in re.split(r"[,;+&/|]|\s(?:and|or)\s", text)]
    # "A100-SXM4-80GB, 81920 MiB" and "RTX 4090 / 24 GB" are one GPU each.
    names = [
        each
        for each in parts
        if (each and not re.fullmatch(r"(?i)\d+ ?[gm]i?b?", each)) or capability_of(each)
    ]
    return names or [text]


def names_several(text: str) -> bool:
    """Whether GPUs of different generations stand side by side in it, as in "V100 H100"."""
    return not re.fullmatch(_CLOUD_MACHINE, text.lower()) and len(set(_capabilities_named(text.lower()))) > 1


def _capabilities_named(text: str) -> Iterator[Capability]:
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(geforce|quadro|rtx|gtx|tesla|titan)", r" \1 ", text))
    name = "" if _OTHER_VENDORS.intersection(words) else " ".join(words)
    for pattern, capability in _name_patterns():
        name, count = pattern.subn("-", name)
        if count:
            yield capability


def find_gpu_names(text: str) -> list[tuple[str, Capability]]:
    """The GPUs that a text names beyond doubt, each once, in order."""
    names = dict.fromkeys(match[0] for match in re.finditer(_NAME_IN_PROSE, text))
    return [(name, capability) for name in names if (capability := capability_of(name))]


def capability_of_pci_id(device_id: int) -> Capability | None:
    """A capability of the generation of an NVIDIA device: enough to choose a driver."""
    ranges = load_table("gpus")["pci_ids"]
    return next((pair(capability) for first, last, capability in ranges if first <= device_id <= last), None)


def capabilities_in(facts: Facts) -> list[Capability]:
    """Of the GPUs that CUDA sees; failing that, of those that the driver or the PCI bus shows."""
    reported = (known(gpu.capability) for gpu in facts.visible_gpus or facts.gpus)
    guessed = (capability_of_pci_id(adapter.device_id) for adapter in facts.nvidia_adapters)
    return list(filter(None, reported)) or list(filter(None, guessed))


@cache
def _name_patterns() -> list[tuple[re.Pattern[str], Capability]]:
    rows = load_table("gpus")["names"]
    return [(re.compile(rf"\b(?:{pattern})\b"), pair(capability)) for pattern, capability in rows]
