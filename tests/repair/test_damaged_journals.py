"""A journal that cannot be read costs only its own undo, and is never deleted."""

import pytest

from tests.repair.test_harm import swap
from tests.support.index import snapshot

pytestmark = pytest.mark.slow


def repaired(world, name, count, damaged=None):
    world.environment(at=name)
    for number in range(1, count + 1):
        swap(world.venv, f"file{number}")
    if damaged:
        (world.venv / f".gpu-checkup/{damaged}/applied.json").write_text('{"format": 1, "made')
    return world.venv


def undo(world, *words):
    return world.command("undo", "--json", "--yes", "--python", world.venv, *words).json


def test_the_list_shows_the_others_and_names_the_damaged(world):
    for name, count, damaged in (("a", 1, 1), ("b", 2, 1), ("c", 1, None)):
        repaired(world, name, count, damaged)
    found = world.command("undo", "--json", "--list").json["targets"]
    assert [(len(each["repairs"]), len(each["unreadable"])) for each in found] == [(0, 1), (1, 1), (1, 0)]
    assert world.command("undo", "--list").stdout.count("damaged,") == 2


@pytest.mark.parametrize(("words", "outcome"), [((), "undone"), (("--free",), "freed")])
def test_a_later_repair_is_undone_or_freed(world, words, outcome):
    kept = repaired(world, "a", 2, damaged=1) / ".gpu-checkup/1"
    before = snapshot(kept)
    assert undo(world, *words)["outcome"] == outcome
    assert (world.venv / "file2").exists() == (outcome == "freed")
    again = undo(world, *words)
    assert again["outcome"] == "not-undone" and "damaged" in again["message"]
    assert snapshot(kept) == before


def test_an_earlier_repair_is_not_undone_out_of_turn(world):
    before = snapshot(repaired(world, "a", 2, damaged=2))
    assert undo(world)["outcome"] == "not-undone"
    assert snapshot(world.venv) == before
