"""The one place where private text leaves the facts. All else in a bundle is derived from the result."""

import re

from msgspec.structs import replace

from gpu_checkup.bundle.aliases import Aliases
from gpu_checkup.bundle.redaction.addresses import Addresses
from gpu_checkup.bundle.redaction.credentials import Credentials, LabelledByStructure
from gpu_checkup.bundle.redaction.escapes import without_colour
from gpu_checkup.bundle.redaction.identity import Identity, local_identity
from gpu_checkup.bundle.redaction.names import Names, hide_words
from gpu_checkup.bundle.redaction.processes import hide_process
from gpu_checkup.bundle.redaction.vocabulary import OUR_IDS, Vocabulary
from gpu_checkup.compat.variables import is_allowed_variable
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.strings import map_strings, rewrite, strings_in

_FOUR_PART_VERSION = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}(?![\d\s]|\.\d)")


def redact(facts: Facts, identity: Identity | None = None) -> Facts:
    """The facts with aliases for names, addresses and secrets. The identity defaults to this computer's."""
    identity = identity or local_identity()
    variables = {name: value for name, value in facts.system.variables.items() if is_allowed_variable(name)}
    facts = replace(facts, system=replace(facts.system, variables=variables))
    facts = map_strings(facts, lambda _, text: without_colour(text))
    aliases = Aliases(text for _, text in strings_in(facts))
    labelled = LabelledByStructure(aliases)
    facts = rewrite(facts, lambda _, node: hide_process(labelled.hide(node), aliases))

    strings = list(strings_in(facts))
    texts = list(dict.fromkeys(text for field, text in strings if not _is_build_id(field, text)))
    versions = {
        match[0]
        for field, text in strings
        if field.endswith("version") and (match := _FOUR_PART_VERSION.match(text))
    }
    vocabulary = Vocabulary(facts)
    credentials = Credentials(texts, (*identity.secrets, *labelled.found), aliases, vocabulary)
    addresses = Addresses(texts, versions, aliases)
    # Names come last, so that password@host is not taken for a user.
    partly = {text: addresses.hide(credentials.hide(text)) for text in texts}
    names = Names(partly.values(), identity, aliases, vocabulary, facts.system.os == "windows")
    hidden = {text: _encodable(names.hide(partly[text])) for text in texts}

    def public(field: str, text: str) -> str:
        if _is_build_id(field, text):
            return text
        return hidden[text] if field in OUR_IDS else hide_words(hidden[text], identity.words, aliases)

    return map_strings(facts, public)


def _is_build_id(field: str, text: str) -> bool:
    """It looks like a key, but is the same in every copy of a file."""
    return field == "build_id" and re.fullmatch(r"[0-9a-f]+", text) is not None


def _encodable(text: str) -> str:
    """A file name that is not UTF-8 reaches us with lone surrogates, which JSON cannot hold."""
    return text.encode(errors="backslashreplace").decode()
