"""One pass of collecting and testing, under one set of environment variables."""

from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timezone
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec.structs import replace

from gpu_checkup.collect.files import absolute_path
from gpu_checkup.collect.libraries.inventory import Inventory
from gpu_checkup.collect.loading.consumers import predict, predict_target
from gpu_checkup.collect.loading.prediction import Prediction, host_loader
from gpu_checkup.collect.machine.adapters import read_adapters
from gpu_checkup.collect.machine.gpus import describe_driver, merge_gpus
from gpu_checkup.collect.machine.kernel import read_kernel
from gpu_checkup.collect.machine.system import read_system
from gpu_checkup.engine.back_ends import with_standbys
from gpu_checkup.engine.options import Options
from gpu_checkup.engine.plan import newest_usable_major, predicted_files
from gpu_checkup.engine.progress import Progress, Tracker
from gpu_checkup.engine.target import choose_interpreter, describe_python
from gpu_checkup.engine.testing import TestRunner
from gpu_checkup.engine.waiting import result_of
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.results import NATIVE_GROUPS
from gpu_checkup.model.unknown import known
from gpu_checkup.probes.child import Outcome
from gpu_checkup.probes.launcher import Launcher

if TYPE_CHECKING:
    from gpu_checkup.engine.command import Observation


def examine(
    options: Options,
    variables: Mapping[str, str],
    launcher: Launcher,
    listener: Callable[[Progress], None] | None = None,
    groups: Collection[str] | None = None,
    observation: "Observation | None" = None,
) -> Facts:
    """`groups` limits the tests that are run; the driver is always asked.

    With an observation, a full pass takes what the command loaded as it was seen. A limited pass is a
    retest, and predicts what it would load now.
    """
    interpreter = choose_interpreter(options, variables)
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    tracker = Tracker(
        Facts(
            read_system(variables),
            now,
            command=observation.command if observation and groups is None else None,
            expected_gpus=options.expect_gpus,
        ),
        listener,
    )
    runner = TestRunner(options, variables, launcher, tracker, groups)
    # The driver's children are the slowest part, so files are read while they work.
    with ThreadPoolExecutor(4) as pool:
        try:
            cuda, nvml = (pool.submit(runner.ask_driver, task) for task in ("cuda", "nvml"))
            runner.start_spare_workers()
            # Once a command has run, a Python that does not start is a finding, and no wrong usage.
            asked = replace(options, python=None) if observation else options
            python = (
                pool.submit(describe_python, interpreter, asked, variables, launcher) if interpreter else None
            )
            tracker.learn(
                adapters=read_adapters(tracker.facts.system), kernel=read_kernel(tracker.facts.system)
            )
            driver = pool.submit(_learn_of_driver, tracker, cuda, nvml)
            host_loader(variables, interpreter)  # reads the loader's cache and the C library meanwhile
            if python:
                tracker.learn(python=result_of(python))
                runner.start_frameworks()

            @cache
            def start_testing() -> Future[None]:
                return pool.submit(runner.run)

            def learn_of(predictions: Sequence[Prediction]) -> None:
                outlines = tuple(prediction.outline() for prediction in predictions)
                tracker.learn(consumers=outlines)
                result_of(driver)
                tracker.learn(consumers=with_standbys(outlines, tracker.facts))

            def start_on_frameworks_files(predictions: Sequence[Prediction]) -> None:
                learn_of(predictions)
                if predicted_files(tracker.facts.consumers, newest_usable_major(tracker.facts)):
                    start_testing()

            predictions = _predict(
                tracker, options, variables, observation, groups is not None, start_on_frameworks_files
            )
            learn_of(predictions)
            if observation and groups is None:
                runner.add_runs(observation.runs)
            testing = start_testing()
            inventory = _read_files(tracker, variables, predictions)
            runner.files_are_read.set()
            if not testing.done() and groups is None:
                _load_rules(tracker.facts)
            result_of(testing)
            _learn_of_libraries(tracker, predictions, inventory)
        except BaseException:
            launcher.close()  # or the pool would wait for hung children
            runner.files_are_read.set()
            raise
    return tracker.facts


def _predict(
    tracker: Tracker,
    options: Options,
    variables: Mapping[str, str],
    observation: "Observation | None",
    is_retest: bool,
    on_frameworks: Callable[[Sequence[Prediction]], None],
) -> list[Prediction]:
    if observation:
        from gpu_checkup.collect.loading.replay import replay

        # A build without CUDA loads none of it, so the trace alone would show no fault.
        python, imported = tracker.facts.python, observation.imported
        builds = predict(python, variables) if python and imported else []
        on_cpu = [
            each for each in builds if each.cpu_only and any(name.startswith(each.name) for name in imported)
        ]
        return [replay(process, variables, not is_retest) for process in observation.processes] + on_cpu
    app, predictions = predict_target(tracker.facts.python, options.app, variables, on_frameworks)
    tracker.learn(app=app)
    return predictions


def _learn_of_driver(tracker: Tracker, asking_cuda: Future[Outcome], asking_nvml: Future[Outcome]) -> None:
    cuda, nvml = asking_cuda.result(), asking_nvml.result()
    facts = tracker.facts
    versions = [
        facts.kernel.module_version,
        *(adapter.driver_version for adapter in known(facts.adapters) or ()),
    ]
    tracker.learn(driver=describe_driver(cuda, nvml, versions), gpus=merge_gpus(cuda.facts, nvml.facts))


def _read_files(
    tracker: Tracker, variables: Mapping[str, str], predictions: Sequence[Prediction]
) -> Inventory:
    """All that the tests need not wait for."""
    from gpu_checkup.collect.python.integrity import with_integrity

    if (python := tracker.facts.python) and not python.start_error:
        tracker.learn(python=with_integrity(python, variables, absolute_path(".")))
    inventory = Inventory()
    inventory.search(variables, tracker.facts.python, tracker.facts.app)
    consumers = [prediction.in_full(suspect=False) for prediction in predictions]
    inventory.add_in_use(consumers)
    tracker.learn(consumers=with_standbys(consumers, tracker.facts), libraries=inventory.libraries())
    return inventory


def _load_rules(facts: Facts) -> None:
    """While the tests run: a dry run loads the code and the tables that the conclusion needs."""
    from gpu_checkup.compat.applications import applications
    from gpu_checkup.diagnose.report import find_causes

    import_module("gpu_checkup.engine.programs")
    applications()
    find_causes(replace(facts, tests=()))


def _learn_of_libraries(tracker: Tracker, predictions: Sequence[Prediction], inventory: Inventory) -> None:
    command = tracker.facts.command
    failed = (test for test in tracker.facts.tests if test.went_wrong and test.group != "driver")
    if (command and command.exit_code) or any(
        test.gpu is None or test.group not in NATIVE_GROUPS or test.id.endswith(".load") for test in failed
    ):
        consumers = [prediction.in_full(suspect=True) for prediction in predictions]
        tracker.learn(consumers=with_standbys(consumers, tracker.facts))
    inventory.add_in_use((), (path for run in tracker.facts.runs for path in run.loaded))
    tracker.learn(libraries=inventory.libraries())
