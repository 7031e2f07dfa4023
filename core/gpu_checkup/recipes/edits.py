"""Edits that bring a file to a solved stack, in the syntax of each kind of file."""

import re
from collections.abc import Iterator, Sequence
from copy import copy

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpu_checkup.advice.offers import Offer
from gpu_checkup.advice.resolver import ANY_VERSION
from gpu_checkup.advice.stack import Stack
from gpu_checkup.advice.stack_fix import further_requirements
from gpu_checkup.advice.torch_index import tag_of_index, torch_family
from gpu_checkup.compat.builds import index_url
from gpu_checkup.compat.requirements import normalised
from gpu_checkup.model.finding import Edit
from gpu_checkup.model.location import Location
from gpu_checkup.recipes.files.text import line_at, locate, text_of
from gpu_checkup.recipes.installing import Installation
from gpu_checkup.recipes.recipe import Step, Want

_INDEX_NAME = "pytorch-{tag}"
_RUN_PIP = "RUN pip install "


def edits_for(stack: Stack, done: Installation) -> tuple[list[Edit], list[Edit]]:
    """Those that must stay together, and those of which some may turn out to be needless."""
    torch = stack.offers.get("torch")
    index = torch.index if torch else None
    fixed: list[Edit] = []
    optional: list[Edit] = []
    named = {normalised(each.name): each for each in stack.requirements}
    from_index: list[str] = []
    for name, offer in sorted(stack.offers.items(), key=lambda item: item[0] != "torch"):
        if not (name in named or name in torch_family()) or not (anchor := _anchor(offer, done)):
            continue
        wanted, pick = _pinned(offer, named.get(name)), done.picks.get(name)
        lines = [want for want, _step in done.wants if _stands_for(want, offer, stack)]
        is_same = pick and pick.offer.version == offer.version and wanted.extras <= pick.extras
        if is_same and not (offer.index and done.notes.dead_ends):
            continue
        changes = [rewritten(each, wanted, offer.index) for each in lines if each.syntax != "image"]
        (fixed if offer.index else optional).extend(changes or [added(anchor[0], wanted, offer.index)])
        from_index += [name] * bool(offer.index)
    for text in further_requirements(stack):
        anchor = done.wants[-1] if "numpy" not in text else _anchor(stack.offers["torch"], done)
        numpys = [want for want, _step in done.wants if want.name == Requirement(text).name]
        optional += [rewritten(each, Requirement(text)) for each in numpys]
        fixed += [added(anchor[0], Requirement(text))] if anchor and not numpys else []
    if torch and (anchor := _anchor(torch, done)):
        fixed += _index_edits(index, from_index, *anchor, done)
    # An index's line goes above the packages that are added with it.
    fixed.sort(key=lambda each: not each.new.lstrip(" -").startswith("extra-index-url"))
    # Where either would do, a line that is there is changed, and none is added.
    optional.sort(key=lambda each: each.old is not None and not each.new.endswith(each.old))
    return list(dict.fromkeys(fixed)), list(dict.fromkeys(optional))


def left_out(want: Want) -> Edit:
    if want.syntax == "dockerfile":
        return Edit(want.location, _spelled_with_quotes(want), "")
    line = line_at(want.location).strip()
    if want.syntax == "pyproject":  # several may share a line
        quoted = _spelled_with_quotes(want)
        return Edit(want.location, f"{quoted}," if f"{quoted}," in line else quoted, "")
    return Edit(want.location, line, "")


def _spelled_with_quotes(want: Want) -> str:
    line = line_at(want.location)
    return next((each for q in "\"'" if (each := f"{q}{want.text}{q}") in line), want.text)


def in_order(edits: Sequence[Edit]) -> tuple[Edit, ...]:
    """By line. Lines that are added in one place become one edit, and several RUN lines one command."""
    merged: list[Edit] = []
    for edit in sorted(edits, key=lambda each: (each.location.path, each.location.line or 0, bool(each.old))):
        last = merged[-1] if merged else None
        if not (last and last.location == edit.location and last.old is None and edit.old is None):
            merged.append(edit)
        elif last.new.startswith(_RUN_PIP) and edit.new.startswith(_RUN_PIP):
            word = edit.new.removeprefix(_RUN_PIP).split()[0]
            head, flag, index = last.new.partition(" --")
            merged[-1] = Edit(edit.location, None, f"{head} {word}{flag}{index}")
        else:
            merged[-1] = Edit(edit.location, None, f"{last.new}\n{edit.new}")
    return tuple(merged)


def _anchor(offer: Offer, done: Installation) -> tuple[Want, Step] | None:
    """The line that brings that package now, or another variant of it."""
    picks = [each for each in done.picks.values() if each.offer.record and each.offer.record is offer.record]
    pick = done.picks.get(offer.name) or next(iter(picks), None)
    return (pick.want, pick.step) if pick else next(iter(done.wants[-1:]), None)


def _stands_for(want: Want, offer: Offer, stack: Stack) -> bool:
    """onnxruntime's line is where onnxruntime-gpu goes."""
    record = offer.record
    variants = record.variants if record and record.variants_overlap else ()
    is_variant = any(re.fullmatch(each.replace("*", ".*"), want.name) for each in variants)
    is_variant |= record is not None and want.name == record.install_name  # tensorrt, for tensorrt-cu12
    return want.name == offer.name or (is_variant and want.name not in stack.offers)


def _pinned(offer: Offer, named: Requirement | None) -> Requirement:
    if named and offer.version == ANY_VERSION:
        return named
    extras = ",".join(sorted(filter(offer.has_extra, named.extras))) if named else ""
    return Requirement(f"{offer.name}{f'[{extras}]' if extras else ''}=={offer.version}")


def rewritten(want: Want, wanted: Requirement, index: str | None = None) -> Edit:
    line = line_at(want.location)
    if want.syntax == "poetry":
        return Edit(want.location, line.strip(), _for_poetry(wanted, index))
    requirement = copy(wanted)
    own = want.requirement.extras if want.name == wanted.name else set()
    requirement.extras = wanted.extras | {each for each in own if not (wanted.extras and "cu" in each)}
    if want.ignored and want.syntax == "requirements":  # an option there only misleads
        return Edit(want.location, line.partition(" #")[0].strip(), str(requirement))
    # The marker stays as it is written.
    old = re.split(r"\s*;", want.text)[0] if not want.url else want.text
    is_bare_word = want.syntax == "dockerfile" and not re.search(rf"""["']{re.escape(old)}""", line)
    if want.syntax == "dockerfile" and old not in line:  # it is spelled with a variable
        spelled = re.search(rf"(?i)(?<![\w-]){re.escape(want.requirement.name)}[=<>~\[][^\s\"']*", line)
        old = spelled[0] if spelled else old
    return Edit(want.location, old, _as_word(requirement) if is_bare_word else str(requirement))


def added(beside: Want, wanted: Requirement, index: str | None = None) -> Edit:
    path, number, line = beside.location.path, beside.location.line or 1, line_at(beside.location)
    indent = re.split(r"[^\s-]", line)[0]
    match beside.syntax:
        case "image":
            source = f" --extra-index-url {index_url(index)}" if index else ""
            return Edit(Location(path, number + 1), None, f"{_RUN_PIP}{_as_word(wanted)}{source}")
        case "poetry":
            return Edit(beside.location, None, _for_poetry(wanted, index))
        case "dockerfile" | "pyproject":
            old = _spelled_with_quotes(beside)
            new = f"{_as_word(wanted)} {old}" if beside.syntax == "dockerfile" else f'"{wanted}", {old}'
            return Edit(beside.location, old, new)
    return Edit(beside.location, None, f"{indent}{wanted}")


def _as_word(requirement: Requirement) -> str:
    return f'"{requirement}"' if re.search(r"[<>*\[]", str(requirement)) else str(requirement)


def _for_poetry(wanted: Requirement, index: str | None) -> str:
    version = str(wanted.specifier or SpecifierSet()).removeprefix("==") or "*"
    parts = [f'version = "{version}"']
    parts += [f"extras = {sorted(wanted.extras)}".replace("'", '"')] if wanted.extras else []
    parts += [f'source = "{_INDEX_NAME.format(tag=index)}"'] if index else []
    return f"{wanted.name} = {{ {', '.join(parts)} }}" if parts[1:] else f'{wanted.name} = "{version}"'


def _index_edits(
    index: str | None, names: Sequence[str], want: Want, step: Step, done: Installation
) -> Iterator[Edit]:
    """An index that the file names is changed. Otherwise one is added, beside PyPI."""
    sources = (
        [*step.sources, *filter(None, [want.bound_to])] if want.syntax not in ("image", "poetry") else []
    )
    named = [each for each in dict.fromkeys(sources) if tag_of_index(each.url) and each.kind != "links"]
    for source in named:
        if source.url not in line_at(source.location) and source.url in text_of(source.location.path):
            path = source.location.path  # a variable holds it
            source = source._replace(location=locate(path, text_of(path), re.escape(source.url)))
        tag, line = tag_of_index(source.url) or "", line_at(source.location)
        spelled = re.search(r"\S*/whl/[^\s\"']*", line)
        old = source.url if source.url in line or not spelled else spelled[0].rpartition("=")[2].lstrip("\"'")
        new = (index or tag).join(source.url.rsplit(tag, 1))
        is_alone = source.kind == "default" and (not index or _needs_pypi(step, done))
        if is_alone and (flag := re.search(rf"(?<!\S)(-i|--index-url)([ =]+){re.escape(old)}", line)):
            yield Edit(source.location, flag[0], f"--extra-index-url{flag[2]}{new}")
        elif new != source.url:
            yield Edit(source.location, old, new)
    if named or not index or want.syntax == "image":
        return
    url, line = index_url(index), line_at(want.location)
    if want.syntax in ("pyproject", "poetry"):
        yield from _declared_index(want, step, index, names)
    elif want.syntax == "dockerfile":
        verb = re.search(r"\b(install|add)\b", line_at(step.location))
        flags = f"--extra-index-url {url}" + " --index-strategy unsafe-best-match" * (step.installer == "uv")
        yield Edit(step.location, verb[0], f"{verb[0]} {flags}") if verb else Edit(want.location, None, flags)
    else:
        yield Edit(want.location, None, f"{re.split(r'[^ -]', line)[0]}--extra-index-url {url}")


def _needs_pypi(step: Step, done: Installation) -> bool:
    return any(own is step and want.name not in torch_family() for want, own in done.wants)


def _declared_index(want: Want, step: Step, index: str, names: Sequence[str]) -> Iterator[Edit]:
    path, name = want.location.path, _INDEX_NAME.format(tag=index)
    text = text_of(path)
    end, row = (
        Location(path, text.rstrip("\n").count("\n") + 2),
        f'name = "{name}"\nurl = "{index_url(index)}"',
    )
    if want.syntax == "poetry":
        if f'"{name}"' not in text:
            yield Edit(end, None, f'[[tool.poetry.source]]\n{row}\npriority = "explicit"')
        return
    bound = "\n".join(f'{each} = {{ index = "{name}" }}' for each in names)
    if "[tool.uv.sources]" in text:
        header = locate(path, text, r"^\[tool\.uv\.sources\]")
        yield Edit(Location(path, (header.line or 0) + 1), None, bound)
    else:
        yield Edit(end, None, f"[tool.uv.sources]\n{bound}")
    yield Edit(end, None, f"[[tool.uv.index]]\n{row}\nexplicit = true")
