"""Which of a program's GPU back ends it would use."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpu_checkup.compat.architectures import runs_on
from gpu_checkup.compat.gpu_code import containers_by_architecture
from gpu_checkup.compat.libraries import file_name
from gpu_checkup.model.facts import Facts
from gpu_checkup.model.library import Consumer
from gpu_checkup.model.unknown import known


def with_standbys(consumers: Sequence[Consumer], facts: Facts) -> tuple[Consumer, ...]:
    """A program that ships one back end for each CUDA generation needs only one of them to fit."""
    driver = known(facts.driver.cuda_version)
    capabilities = list(filter(None, (known(gpu.capability) for gpu in facts.visible_gpus or facts.gpus)))

    def fitness(consumer: Consumer) -> tuple[bool, bool, bool, int]:
        major = consumer.cuda_major or 0
        held = list(containers_by_architecture(consumer.gpu_code)) if consumer.gpu_code else []
        has_code = not held or all(any(runs_on(name, each) for name in held) for each in capabilities)
        complete = all(
            each.path or each.optional for each in consumer.resolutions if "cuda." not in each.name
        )
        return has_code, driver is None or major <= driver[0], complete, major

    def is_passed_over(consumer: Consumer) -> bool:
        rivals = [each for each in consumers if file_name(each.file or "") == file_name(consumer.file or "")]
        if consumer.kind != "app":
            return False
        best = max(
            (each for each in consumers if each.kind == "app" and each.cuda_major),
            key=fitness,
            default=consumer,
        )
        return consumer is not max(rivals, key=fitness) or consumer.cuda_major not in (None, best.cuda_major)

    chosen = [replace(consumer, standby=is_passed_over(consumer)) for consumer in consumers]
    return tuple(sorted(chosen, key=lambda consumer: consumer.standby))
