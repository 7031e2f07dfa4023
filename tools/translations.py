"""Keeps the catalogues in step with the source.

python tools/translations.py missing [CODE]   lists the phrases that a language lacks
python tools/translations.py update           adds them to its .po file, empty, and drops unused ones
"""

import argparse
import ast
import string
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

from gpu_checkup.backports import parse_toml
from gpu_checkup.languages import ENGLISH, LANGUAGES

CHECKOUT = Path(__file__).resolve().parents[1]
RESOURCES = CHECKOUT / "resources/gpu_checkup_resources"
CODES = [code for code in LANGUAGES if code != ENGLISH]

Phrase = str | tuple[str, str]  # with its plural, if it is counted

# The calls that translate, each with the arguments that it translates.
_MARKERS: dict[str, tuple[int | str, ...]] = {
    **dict.fromkeys(("_", "later", "tr"), (0,)),
    # Facts are stored in English, and translated where they are shown.
    **dict.fromkeys(("Unknown", "damaged"), (0,)),
    "finding": (0, 1),
    "fix": (0, "note"),
    # The command line's help is translated as it is printed.
    "add_argument": ("help",),
    "_add_list": (3,),
    "add_argument_group": (0, 1),
    "_Parser": ("description", "epilog"),
    "command": (1,),
}
# The keys of the tables and records whose values are shown to users.
_PROSE_KEYS = {"note", "elsewhere", "summary"}
_HEADER = "# GPU Checkup's wording, translated by a language model. Corrections are welcome."


def phrases() -> dict[Phrase, str]:
    """Each with the first file that has it."""
    found: dict[Phrase, str] = {}
    for path in sorted([*CHECKOUT.glob("core/**/*.py"), *CHECKOUT.glob("gui/**/*.py")]):
        for phrase in _in_source(path.read_text(encoding="utf-8")):
            found.setdefault(phrase, path.relative_to(CHECKOUT).as_posix())
    for path in sorted(RESOURCES.rglob("*.toml")):
        for phrase in _in_table(parse_toml(path.read_text(encoding="utf-8"))):
            found.setdefault(phrase, path.relative_to(CHECKOUT).as_posix())
    singulars = {phrase[0] for phrase in found if isinstance(phrase, tuple)}
    return {phrase: file for phrase, file in found.items() if phrase and phrase not in singulars}


def _in_source(source: str) -> Iterator[Phrase]:
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
        arguments: dict[Any, ast.expr] = dict(enumerate(call.args))
        arguments.update((each.arg, each.value) for each in call.keywords)
        if name == "counted":
            yield from zip(_literals(arguments.get(0)), _literals(arguments.get(1)), strict=False)
        for position in _MARKERS.get(name, ()):
            yield from _literals(arguments.get(position))


def _literals(node: ast.expr | None) -> list[str]:
    match node:
        case ast.Constant(str() as text):
            return [text]
        case ast.IfExp(body=first, orelse=second):
            return _literals(first) + _literals(second)
        case ast.BoolOp(values=values):
            return [text for value in values for text in _literals(value)]
    return []


def _in_table(value: object, is_prose: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _in_table(item, is_prose or key in _PROSE_KEYS)
    elif isinstance(value, list):
        for item in value:
            yield from _in_table(item, is_prose)
    elif is_prose and isinstance(value, str):
        yield value


def placeholders(text: str) -> list[str]:
    """As `format` would fill them. Unnamed ones are numbered, so a translation may reorder them."""
    try:
        fields = [(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name is not None]
    except ValueError:  # a lone brace, in a phrase that is never filled
        return [brace for brace in text if brace in "{}"]
    return sorted({f"{name or position}:{spec}" for position, (name, spec) in enumerate(fields)})


def stored(code: str) -> Catalog:
    path = RESOURCES / "languages" / f"{code}.po"
    if not path.exists():
        return Catalog(code)
    with path.open("rb") as file:
        return read_po(file, code)


def updated(code: str) -> Catalog:
    old = stored(code)
    new = Catalog(code, project="GPU Checkup", header_comment=_HEADER, fuzzy=False, last_translator="")
    if code == "es":  # CLDR's third form is for round millions, which nothing here counts
        new.mime_headers = [("Plural-Forms", "nplurals=2; plural=(n != 1);")]
    new.creation_date = new.revision_date = old.creation_date
    new.version = new.msgid_bugs_address = new.language_team = new.last_translator = "-"
    for phrase, file in phrases().items():
        earlier = old.get(phrase)
        is_usable = earlier and not earlier.fuzzy and earlier.pluralizable == isinstance(phrase, tuple)
        message = new.add(phrase, earlier.string if is_usable else None, locations=[(file, None)])
        message.flags.clear()
    return new


def save(catalogue: Catalog) -> None:
    with (RESOURCES / "languages" / f"{catalogue.locale_identifier}.po").open("wb") as file:
        write_po(file, catalogue, width=0, no_location=True)


def missing(catalogue: Catalog) -> list[Any]:
    return [each for each in catalogue if each.id and not (each.string and all(each.string))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("missing", "update"))
    parser.add_argument("code", nargs="?", choices=CODES)
    arguments = parser.parse_args()
    for code in [arguments.code] if arguments.code else CODES:
        catalogue = updated(code)
        if arguments.action == "update":
            save(catalogue)
        else:
            for each in missing(catalogue):
                print(f"{code} {each.locations[0][0]}: {each.id!r}")
        print(f"{code}: {len(missing(catalogue))} of {len(catalogue)} phrases are missing.")


if __name__ == "__main__":
    main()
