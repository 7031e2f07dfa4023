"""`gpu-checkup explain`."""

from argparse import Namespace

from gpu_checkup.cli.commands.check import options_from
from gpu_checkup.cli.output import status_line
from gpu_checkup.cli.sharing import check_bundle_destination, finish
from gpu_checkup.engine.check import Check
from gpu_checkup.engine.explain import explain_text
from gpu_checkup.engine.packs import Packs, with_packs
from gpu_checkup.errors import InputError
from gpu_checkup.explain.reading import read_text


def run(arguments: Namespace) -> int:
    options = options_from(arguments)
    if not arguments.here and (
        options.python or options.app or options.shapes or options.quick or options.timeout
    ):
        raise InputError("Options for checking this computer need --here.")
    check_bundle_destination(arguments)
    packs = Packs(options.packs)
    text = read_text(arguments.file, packs.feed)
    if not arguments.here:
        return finish(with_packs(explain_text(text), packs), arguments)
    with status_line() as listener:
        report = Check(options, listener).explain(text)
    return finish(with_packs(report, packs), arguments)
