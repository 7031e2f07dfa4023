"""Finds the symbols that loaded files need and do not get. Whatever is in doubt is not reported."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from gpu_checkup.binaries.loader import Module, lineage
from gpu_checkup.binaries.read import read_symbols, try_read
from gpu_checkup.model.binary import MissingSymbols, Symbols

_PYTHON_API = re.compile(r"_?Py[A-Z_]")


def find_missing_symbols(
    modules: Sequence[Module], wanted: Callable[[str], bool], program_is_known: bool
) -> tuple[MissingSymbols, ...]:
    check = _Check(modules, program_is_known)
    return tuple(
        missing
        for module in modules
        if wanted(module.binary.path)
        for missing in check.missing_from(module)
        if missing.symbols
    )


class _Check:
    def __init__(self, modules: Sequence[Module], program_is_known: bool) -> None:
        self._modules = modules
        self._program_is_known = program_is_known
        self._symbols = functools.cache(lambda path: try_read(read_symbols, path))

    def missing_from(self, module: Module) -> Iterator[MissingSymbols]:
        path = module.binary.path
        symbols = self._symbols(path)
        if symbols is None:
            return
        for library in dict.fromkeys([*symbols.needed_versions, *symbols.imports]):
            provider = module.providers.get(library)
            if provider is None or (supplied := self._symbols(provider.binary.path)) is None:
                continue
            missing = [name for name in symbols.imports.get(library, ()) if name not in supplied.exports]
            if module.binary.kind == "elf":
                versions = _missing_versions(symbols.needed_versions.get(library, ()), supplied)
                missing = versions or self._supplied_by_none(missing, _closure([provider]))
            yield MissingSymbols(path, provider.binary.path, tuple(missing))
        # A plug-in may take these from its program, or from anything else that was loaded with it.
        if self._program_is_known:
            scope = _closure([self._modules[0], *lineage(module)])
            yield MissingSymbols(path, None, tuple(self._supplied_by_none(symbols.unbound_imports, scope)))

    def _supplied_by_none(self, names: Iterable[str], scope: list[Module]) -> list[str]:
        """ELF binds a symbol to any file that has it, not only to the one that its version names."""
        if any(None in module.providers.values() for module in scope):
            return []
        missing = {name for name in names if not _PYTHON_API.match(name)}
        for module in (*scope, *self._modules):
            if not missing:
                break
            supplied = self._symbols(module.binary.path)
            if supplied is None:
                return []
            missing = {name for name in missing if name not in supplied.exports}
        return sorted(missing)


def _missing_versions(needed: Iterable[str], supplied: Symbols) -> list[str]:
    # ld.so only warns about a provider that has no versions at all.
    defined = supplied.defined_versions
    return [version for version in needed if version not in defined] if defined else []


def _closure(roots: Iterable[Module]) -> list[Module]:
    modules = list(dict.fromkeys(roots))
    for module in modules:
        modules.extend(each for each in module.providers.values() if each and each not in modules)
    return modules
