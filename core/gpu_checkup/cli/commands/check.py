"""`gpu-checkup check`."""

import sys
from argparse import Namespace

from gpu_checkup.cli.consent import warn_before_running
from gpu_checkup.cli.output import load_view_meanwhile, status_line
from gpu_checkup.cli.sharing import check_bundle_destination, finish
from gpu_checkup.engine.check import Check
from gpu_checkup.engine.options import Options, parse_shape
from gpu_checkup.probes.environment import user_variables
from gpu_checkup.words import _


def options_from(arguments: Namespace) -> Options:
    """Warns if they would run code that another user controls."""
    options = Options(
        python=arguments.python,
        app=arguments.app,
        quick=arguments.quick,
        shapes=tuple(map(parse_shape, arguments.gemm)),
        timeout=arguments.timeout,
        experiment_seconds=getattr(arguments, "experiment_time", None),
        most_runs=getattr(arguments, "most_runs", None) or Options().most_runs,
        keep=tuple(getattr(arguments, "keep", ())),
        packs=tuple(getattr(arguments, "pack", ())),
        expect_gpus=getattr(arguments, "expect_gpus", None),
    )
    # `run` asks the Python that its command runs anyway, and `explain` alone asks none.
    if options.python or (arguments.command != "run" and getattr(arguments, "here", True)):
        if options.app is not None:  # once, since a name costs a search
            from gpu_checkup.engine.programs import aimed

            options = aimed(options, user_variables())
        warn_before_running(options)
    return options


def run(arguments: Namespace) -> int:
    options = options_from(arguments)
    check_bundle_destination(arguments)
    load_view_meanwhile(arguments)
    with status_line() as listener:
        report = Check(options, listener, launcher=arguments.launcher).run()
    status = finish(report, arguments)
    if report.verdict == "broken" and not (arguments.json or arguments.markdown):
        from gpu_checkup.repair.wishes import can_repair

        if can_repair(report):
            hint = _("`gpu-checkup fix`, with the same --python or --app, can repair this. It asks first.")
            print(hint, file=sys.stderr)
    return status
