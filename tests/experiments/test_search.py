"""The search alone, on made-up programs."""

import itertools
import random
import string

import pytest

from gpu_checkup.engine.experiments.arrangement import changed_variables
from gpu_checkup.engine.experiments.search import PASSED, Outcome, Search, Stop
from gpu_checkup.engine.experiments.settings import Scene, is_named, parts_of, stages_of
from gpu_checkup.engine.experiments.trials import gist
from tests.support.machines import healthy, not_starting

FAILED = Outcome("1 it broke", "it broke")


def random_variables(chance, count):
    def word(letters):
        return "".join(chance.choices(letters, k=chance.randint(6, 14)))

    # Some look like a GPU library's, and so are suspected first.
    prefixes = ["", "", "", "", "", "", "CUDA_", "NCCL_"]
    return {
        chance.choice(prefixes) + word(string.ascii_uppercase): word(string.ascii_lowercase)
        for _ in range(count)
    }


def search(variables, program, **scene):
    """`program` is given its variables, and says how it ends. Returns the result and the number of runs."""
    runs = [()]  # the first, which failed

    def trial(settings):
        runs.append(settings)
        return program(changed_variables(variables, settings))

    failure = program(variables)
    stages = stages_of(Scene(healthy(), variables, **{"command": ["program"], **scene}), failure.text)
    return Search(failure, trial, is_named, parts_of).run(stages), len(runs)


def names(result):
    return {each.name for each in result.culprits}


@pytest.mark.parametrize(("count", "most_runs"), [(1, 12), (2, 25)])
@pytest.mark.parametrize("errors", ["alike", "each its own", "naming a harmless one", "naming the culprit"])
def test_culprits_are_found_exactly(count, most_runs, errors):
    for seed in range(25):
        chance = random.Random(seed)
        variables = random_variables(chance, 100 + count)
        harmless, *culprits = chance.sample(list(variables), count + 1)

        def program(given, harmless=harmless, culprits=culprits):
            for number, name in enumerate(culprits):
                if name in given:
                    said = {
                        "each its own": number,
                        "naming a harmless one": harmless,
                        "naming the culprit": name,
                    }
                    return Outcome(*[f"Error {said.get(errors)}"] * 2)
            return PASSED

        result, runs = search(variables, program)
        assert (result.ending, names(result)) == ("found", set(culprits)), seed
        assert runs <= most_runs, seed
        assert result.passes >= 1 and result.failures >= 2


def test_nothing_is_blamed_when_it_always_fails():
    for seed in range(25):
        variables = random_variables(random.Random(seed), 100)
        result, runs = search(variables, lambda given: FAILED)
        assert (result.ending, result.culprits) == ("nothing", [])
        assert {each.name for each in result.ruled_out} >= set(variables)
        assert runs <= 5


@pytest.mark.parametrize("rhythm", ["FP", "FFP", "FPP", "FFPP", "F" + "P" * 99, "FF" + "P" * 99])
def test_failure_that_comes_and_goes_blames_nothing(rhythm):
    for seed in range(20):
        outcomes = (FAILED if beat == "F" else PASSED for beat in itertools.cycle(rhythm))
        variables = random_variables(random.Random(seed), 100)
        result, _ = search(variables, lambda given, outcomes=outcomes: next(outcomes))
        assert (result.ending, result.culprits) == ("flaky", [])


def test_pure_chance_seldom_passes_for_a_cause():
    """Twelve coin tosses spell one of 100 names once in 40 times, so no search that short does better."""
    blamed = 0
    for seed in range(120):
        chance = random.Random(seed)
        tosses = itertools.chain([FAILED], iter(lambda chance=chance: chance.choice([FAILED, PASSED]), None))
        result, _ = search(random_variables(chance, 100), lambda given, tosses=tosses: next(tosses))
        blamed += bool(result.culprits)
    assert blamed <= 8


@pytest.mark.parametrize("is_named_in_error", [True, False])
def test_variable_that_it_needs_is_not_taken_for_the_cause(is_named_in_error):
    for seed in range(20):
        chance = random.Random(seed)
        variables = random_variables(chance, 100)
        needed, culprit = chance.sample(list(variables), 2)

        def program(given, needed=needed, culprit=culprit):
            if needed not in given:
                return Outcome("KeyError", f"KeyError: {needed * is_named_in_error}")
            return FAILED if culprit in given else PASSED

        assert names(search(variables, program)[0]) == {culprit}


def test_one_failure_in_two_wrappings_is_one():
    bare = "FileNotFoundError: [Errno 2] No such file or directory: '/proc/nope'"
    assert gist(f"torch._inductor.exc.InductorError: {bare}") == gist(bare)
    assert gist(bare.replace("FileNotFound", "Other")) != gist(bare)


def test_new_error_is_no_cure():
    variables = {"FIRST_FAULT": "x", "OTHER": "y"}
    result, _ = search(variables, lambda given: FAILED if "FIRST_FAULT" in given else Outcome("later"))
    assert (result.ending, result.culprits) == ("nothing", [])
    assert [each.name for each in result.needed] == ["FIRST_FAULT"]
    assert "FIRST_FAULT" not in {each.name for each in result.ruled_out}


@pytest.mark.parametrize(
    ("value", "bad", "rest"),
    [
        ("--one=1 --bad flag --two", "--bad flag", "--one=1 --two"),
        ("a:1,roundup:[256:1,512:2],bad=5", "bad=5", "a:1,roundup:[256:1,512:2]"),
        ("/one:/bad:/two", "/bad", "/one:/two"),
    ],
)
@pytest.mark.parametrize("rest_is_needed", [False, True])
def test_one_entry_of_a_list(value, bad, rest, rest_is_needed):
    def program(given):
        if rest_is_needed and rest[:3] not in given.get("LIST", ""):
            return Outcome("lacks its first entry")
        return FAILED if bad in given.get("LIST", "") else PASSED

    variables = {**random_variables(random.Random(0), 20), "LIST": value}
    result, _ = search(variables, program)
    assert [each.value for each in result.culprits] == [bad]
    assert changed_variables(variables, result.culprits)["LIST"] == rest


def test_list_that_breaks_it_whatever_it_holds():
    result, _ = search({"LIST": "a,b,c,d,e"}, lambda given: FAILED if "LIST" in given else PASSED)
    assert [(each.kind, each.name) for each in result.culprits] == [("variable", "LIST")]


def test_what_guards_the_user_is_never_varied():
    guards = {
        "DRY_RUN": "1",
        "HF_HUB_OFFLINE": "1",
        "https_proxy": "proxy",
        "HOME": "/home/u",
        "MINE": "1",
        "HF_HOME": "/models",
        "CUDA_VISIBLE_DEVICES": "3",
        "OUT": "/results",
    }

    def program(given):
        assert guards.items() <= given.items()
        return FAILED

    result, _ = search(
        {**guards, "OTHER": "1"}, program, keep=["MI*"], command=["sh", "-c", 'rm -r "$OUT"/*']
    )
    assert [each.name for each in result.ruled_out if each.kind == "variable"] == ["OTHER"]


def test_our_own_tests_stay_on_the_gpu_that_the_user_chose():
    """Passing on another would not make the variable wrong, and that GPU may be someone else's."""
    for facts, is_varied in ((healthy(), False), (not_starting(100), True)):
        stages = stages_of(Scene(facts, {"CUDA_VISIBLE_DEVICES": "1"}), "Error")
        assert any(each.kind == "variable" for stage in stages for each in stage) == is_varied


def test_search_that_is_cut_short_confirms_nothing():
    def trial(changes):
        if (runs := next(count)) > 2:
            raise Stop
        return PASSED if "a" in changes and runs else FAILED

    count = itertools.count()
    result = Search(FAILED, trial).run([list("abcdefgh")])
    assert (result.ending, result.culprits) == ("stopped", [])


@pytest.mark.parametrize("mishap", [FAILED, Outcome("cannot start", "Resource temporarily unavailable")])
@pytest.mark.parametrize("count", [1, 2])
def test_one_run_that_fails_by_accident_blames_no_bystander(mishap, count):
    for seed, unlucky in itertools.product(range(6), range(1, 26)):
        chance, runs = random.Random(seed), itertools.count()
        variables = {**random_variables(chance, 30), "LIST": "one,two,three"}
        culprits = set(chance.sample(sorted(variables), count))

        def program(given, runs=runs, unlucky=unlucky, culprits=culprits):
            if next(runs) == unlucky:
                return mishap
            return FAILED if culprits & given.keys() else PASSED

        assert names(search(variables, program)[0]) in (culprits, set()), (seed, unlucky)
