"""What a check that was just made adds to a text that may be about the same computer."""

from msgspec.structs import replace

from gpu_checkup.model.facts import Facts
from gpu_checkup.model.gpu import Capability
from gpu_checkup.model.unknown import known


def may_be_about(text: Facts, checked: Facts) -> bool:
    """False where the text shows another system, GPU or driver."""
    pasted, stated, own = text.pasted, _capabilities(text), _capabilities(checked)
    if pasted is None or checked.is_text_only:
        return False
    drivers = known(text.driver.version), known(checked.driver.version)
    return not (
        (pasted.states_os and text.system.os != checked.system.os)
        or (stated and not stated & own)
        or (checked.gpus and other_vendor(text))
        or (drivers[0] and drivers[1] and not drivers[1].startswith(drivers[0]))
    )


def other_vendor(facts: Facts) -> str | None:
    """The clue "amd", "intel", "apple" or "no-gpu", where a text shows that and no sign of an NVIDIA GPU."""
    pasted = facts.pasted
    driver = known(facts.driver.version)
    if not pasted or pasted.checked_here or facts.gpus or driver or "nvidia" in pasted.clues:
        return None
    if facts.system.os == "other":
        return "apple"
    return next((clue for clue in ("apple", "amd", "no-gpu", "intel") if clue in pasted.clues), None)


def _capabilities(facts: Facts) -> set[Capability]:
    return set(filter(None, (known(gpu.capability) for gpu in facts.gpus)))


def same_software(text: Facts, checked: Facts) -> bool | None:
    """Whether the text's paths name the Python or the program that was checked; None if they name neither."""
    if text.python and text.python.prefix:
        return checked.python is not None and _folder(text.python.prefix) == _folder(checked.python.prefix)
    if text.program and text.program.name:
        return checked.program is not None and checked.program.name == text.program.name
    return None


def _folder(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").lower()


def on_that_computer(text: Facts, checked: Facts) -> Facts:
    """The text's software, on the computer that was checked."""
    assert text.pasted
    system = replace(
        checked.system,
        variables=text.system.variables,
        container=text.system.container or checked.system.container,
    )
    return replace(
        text,
        system=system,
        adapters=checked.adapters,
        driver=checked.driver,
        gpus=checked.gpus,
        from_bundle=checked.from_bundle,
        pasted=replace(text.pasted, states_os=True, borrows_machine=True),
    )
