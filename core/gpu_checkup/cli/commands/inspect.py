"""`gpu-checkup inspect`."""

import os
from argparse import Namespace

from gpu_checkup.cli.output import print_result
from gpu_checkup.collect.programs.inspection import Inspection, inspect_file
from gpu_checkup.words import _


def run(arguments: Namespace) -> int:
    inspection = inspect_file(os.path.expanduser(arguments.file))
    print_result(inspection, arguments, _print)
    return 0


def _print(found: Inspection) -> None:
    from gpu_checkup.cli.terminal import Terminal

    def with_counts(architectures: tuple[str, ...]) -> list[str]:
        return [
            _(
                "{name} in {some} of {all} containers",
                name=name,
                some=found.containers_with[name],
                all=found.containers,
            )
            for name in architectures
        ]

    library = found.library
    release = [str(library.version)] if library and isinstance(library.version, str) else []
    fields = {
        _("Name"): [found.name] if found.name else [],
        _("Release"): [
            _("{version}, by {source}", version=each, source=_(library.version_source or ""))
            for each in release
            if library
        ],
        _("Installed by"): [_(library.owner.name)] if library and library.owner else [],
        _("Product"): [found.product] if found.product else [],
        _("Build id"): [found.build_id] if found.build_id else [],
        _("Needs"): found.needs,
        _("Needs later"): found.delay_needs,
        _("Opens by name"): found.loads_by_name,
        "RPATH": found.rpath,
        "RUNPATH": found.runpath,
        _("Symbol versions"): [
            f"{file}: {', '.join(versions)}" for file, versions in found.symbol_versions.items()
        ],
        _("GPU code"): with_counts(found.cubin) or [_("none")],
        "PTX": with_counts(found.ptx),
    }
    terminal = Terminal()
    system = "Linux" if found.kind == "elf" else "Windows"
    what = (
        _("a {system} program for {machine}") if found.is_program else _("a {system} library for {machine}")
    )
    terminal.line(f"{found.path}: {what.format(system=system, machine=found.machine)}", style="bold")
    terminal.table(
        [
            (label if index == 0 else "", value)
            for label, values in fields.items()
            for index, value in enumerate(values)
        ]
    )
