"""`gpu-checkup speed`."""

from argparse import Namespace

from gpu_checkup.cli.commands.check import options_from
from gpu_checkup.cli.output import load_view_meanwhile, status_line
from gpu_checkup.cli.sharing import check_bundle_destination, finish
from gpu_checkup.engine.check import Check


def run(arguments: Namespace) -> int:
    options = options_from(arguments)
    check_bundle_destination(arguments)
    load_view_meanwhile(arguments)
    with status_line() as listener:
        report = Check(options, listener, launcher=arguments.launcher).speed()
    return finish(report, arguments)
