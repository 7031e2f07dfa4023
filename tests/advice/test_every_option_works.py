"""Every option, on random machines, against the rules stated afresh: no table, and nothing of the solver."""

import random
import re

import pytest

from gpu_checkup.advice.wheels import advise
from gpu_checkup.compat.packages import advisable
from gpu_checkup.model.advice import Machine
from gpu_checkup.model.system import System

# The oldest and the newest driver for each GPU.
GPUS = {35: (384, 479), 37: (384, 479), 50: (384, 589), 52: (384, 589), 60: (384, 589), 61: (384, 589)}
GPUS |= {70: (384, 589), 75: (410, 999), 80: (450, 999), 86: (455, 999), 89: (520, 999), 90: (520, 999)}
GPUS |= {100: (570, 999), 103: (575, 999), 120: (570, 999), 121: (575, 999)}
DRIVERS = ["440.33", "452.39", "470.82", "520.61", "526.98", "535.54", "550.54", "572.61", "580.65", "595.45"]
FLOORS = {"linux": {11: 450.8, 12: 525.6, 13: 580}, "windows": {11: 452.39, 12: 527.41, 13: 580}}


def machines(count):
    chance = random.Random(0)
    for _ in range(count):
        os = chance.choice(["linux", "windows"])
        yield Machine(
            tuple(divmod(gpu, 10) for gpu in chance.sample(sorted(GPUS), chance.choice([1, 1, 2]))),
            chance.choice(DRIVERS + DRIVERS[5:]),
            os,
            "aarch64" if os == "linux" and chance.random() < 0.2 else "x86_64",
            chance.choice(["2.17", "2.27", "2.28", "2.39", "2.39"]) if os == "linux" else None,
            f"3.{chance.randint(8, 15)}",
        )


def version_of(text):
    return tuple(map(int, text.split(".")))


def cuda_of(option):
    return version_of(re.search(r"for CUDA ([\d.]*\d)", option.summary + " for CUDA 12")[1])


def torch_cubins(minor, cuda, machine):
    if machine.architecture == "aarch64":
        return [80, 90] if cuda < (12, 8) else [80, 90, 100, 120]
    if cuda == (12, 8) and minor == 7:
        oldest = 50 if machine.os == "windows" else 75
    elif cuda == (12, 8):
        oldest = 70 if minor <= 10 else 75
    else:
        oldest = {11: 37, 12: 50, 13: 75}[cuda[0]]
    newest = 120 if cuda >= (12, 8) else 86 if cuda == (11, 7) else 90
    return [each for each in (37, 50, 60, 70, 75, 80, 86, 90, 100, 120) if oldest <= each <= newest]


def check_torch(option, machine):
    minor, cuda = version_of(option.version)[1], cuda_of(option)
    for major, gpu_minor in machine.capabilities:
        assert any(
            each // 10 == major and each % 10 <= gpu_minor for each in torch_cubins(minor, cuda, machine)
        )

    released = {(11, 7): (0, 0), (11, 8): (0, 7), (12, 1): (1, 5), (12, 4): (4, 6), (12, 6): (6, 14)}
    released |= {(12, 8): (7, 11), (13, 0): (9, 14), (13, 2): (12, 16)}
    assert released[cuda][0] <= minor <= released[cuda][1]
    pythons = [(15, 11, 15), (9, 10, 14), (6, 9, 13), (5, 9, 12), (2, 8, 12), (0, 8, 11)]
    oldest, newest = next(span for since, *span in pythons if minor >= since)
    assert oldest <= version_of(machine.python)[1] <= newest
    if machine.glibc and minor >= 7:
        assert version_of(machine.glibc) >= (2, 28)

    (command,) = option.commands
    tag = f"cu{cuda[0]}{cuda[1]}"
    assert f"torchvision==0.{min(minor + 15, 29)}." in command
    if option.index:
        assert option.index == tag
        assert command.count(f"+{tag} ") == 2
        assert command.endswith(f"/{tag}")
    else:
        on_pypi = [
            (15, "cu132"),
            (11, "cu130"),
            (8, "cu128"),
            (7, "cu126"),
            (5, "cu124"),
            (1, "cu121"),
            (0, "cu117"),
        ]
        assert machine.os == "linux"
        assert tag == next(index for since, index in on_pypi if minor >= since)


@pytest.mark.parametrize("package", advisable())
def test_every_option_satisfies_every_constraint(package):
    advised = 0
    for machine in machines(400):
        advice = advise(package, machine, System(machine.os))
        assert bool(advice.options) != bool(advice.blockers), machine
        gpus = [major * 10 + minor for major, minor in machine.capabilities]
        for option in advice.options:
            advised += 1
            generation = cuda_of(option)[0]
            assert float(machine.driver) >= FLOORS[machine.os][generation]
            assert all(GPUS[gpu][0] <= float(machine.driver) <= GPUS[gpu][1] for gpu in gpus)
            assert min(gpus) >= {11: 35, 12: 50, 13: 75}[generation]
            assert max(gpus) < 100 or generation >= 12
            assert machine.os == "linux" or package not in ("jax", "tensorflow", "triton")
            if package == "torch":
                check_torch(option, machine)
            elif package in ("jax", "tensorflow", "onnxruntime-gpu"):
                assert ("cudnn-cu12<9.11" in option.commands[0]) == (min(gpus) < 75)
    assert advised >= 10
