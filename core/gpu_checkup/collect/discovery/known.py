"""The places that programs' records name."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping

from gpu_checkup.collect.discovery.places import user_folders
from gpu_checkup.collect.files import matching, text_or_empty
from gpu_checkup.compat.applications import applications
from gpu_checkup.compat.packages import Layout, Manager, PackageRecord


def paths_under(folder: str, patterns: Iterable[str], variables: Mapping[str, str]) -> list[str]:
    """Those that exist. A pattern that starts with {home}, {config} or {local} is under that instead."""
    found = []
    for pattern in patterns:
        base, _, rest = pattern.partition("/")
        is_elsewhere = base.startswith("{")
        found += (
            matching(user_folders(variables)[base[1:-1]], rest) if is_elsewhere else matching(folder, pattern)
        )
    return found


def usual_folders(part: Layout | Manager, variables: Mapping[str, str]) -> list[str]:
    folders = paths_under("", part.places, variables)
    file, key = part.pointer or ("", "")
    for path in paths_under("", [file] if file else [], variables):
        try:
            named = json.loads(text_or_empty(path))[key]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if isinstance(named, str) and os.path.isabs(named) and os.path.isdir(named):
            folders.insert(0, os.path.normpath(named))
    return folders


def managers() -> Iterator[tuple[PackageRecord, Manager]]:
    return ((record, record.manager) for record in applications().values() if record.manager)


def managed_installs(variables: Mapping[str, str]) -> Iterator[str]:
    for _, manager in managers():
        for folder in usual_folders(manager, variables):
            yield from filter(os.path.isdir, matching(folder, manager.installs))


def known_folders(variables: Mapping[str, str]) -> list[str]:
    """Those of programs with a Python, wherever they or their managers were told to install."""
    layouts = (layout for record in applications().values() for layout in record.program.layouts)
    own = (folder for layout in layouts if not layout.binaries for folder in usual_folders(layout, variables))
    return [*own, *managed_installs(variables)]
