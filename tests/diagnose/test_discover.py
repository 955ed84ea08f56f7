import gymnasium
import pytest

from benchmarks.checks.tasks import Scrambled, Wind, elements
from symtorch import discover, known_symmetry, load_symmetry, verify
from tests.diagnose.toys import Corridor, Drift


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1"])
def test_every_true_map_is_found_through_a_disguise(env_id, exact):
    env = Scrambled(gymnasium.make(env_id), seed=2)
    found = discover(env, steps=10_000, exact=exact)
    assert elements(found) == elements(env.true_symmetry())
    assert found.steps <= 10_000


def test_a_shuffled_grid_has_its_eight_maps():
    env = Scrambled(gymnasium.make("symtorch/GridGoal-v0", size=4), seed=0)
    assert elements(discover(env, steps=16_000)) == elements(env.true_symmetry())


def test_an_image_is_declared_by_flips_and_turns():
    env = gymnasium.make("symtorch/GridGoal-v0", size=4)
    found = discover(env, steps=10_000)
    assert elements(found) == elements(known_symmetry(env))
    assert [set(each["obs"]) for each in found.declaration["generators"]] == [{"flip"}, {"rot90"}]


def test_the_file_of_a_dict_task_loads_as_the_same_group(tmp_path):
    env = Corridor()
    (tmp_path / "found.yaml").write_text(discover(env, steps=20_000).to_yaml())
    loaded = load_symmetry(tmp_path / "found.yaml", env)
    assert elements(loaded) == elements(load_symmetry(env.mirror, env))


@pytest.mark.parametrize(("goal", "order"), [(0.0, None), (0.5, 2)])
def test_the_reward_narrows_the_group_of_a_noisy_task(goal, order):
    assert discover(Drift(goal=goal), steps=20_000).order == order


def test_entries_are_reflected_about_the_middle_of_their_bounds():
    env = gymnasium.wrappers.RescaleObservation(gymnasium.make("Pendulum-v1"), 0.0, 1.0)
    (generator,) = discover(env, steps=5000).declaration["generators"]
    assert generator == {"obs": {"reflect": [1, 2]}, "action": {"negate": [0]}}


@pytest.mark.parametrize("exact", [True, False])
def test_tasks_without_a_symmetry_have_order_one(exact):
    for env in (gymnasium.make("MountainCar-v0"), Wind(gymnasium.make("CartPole-v1"), 0.1)):
        assert discover(env, steps=10_000, exact=exact).order == 1


def test_a_nearly_exact_map_carries_its_tolerance():
    found = discover(gymnasium.make("InvertedPendulum-v5"), steps=10_000)
    assert found.order == 2
    assert found.reports[0].violation < found.tolerance < 0.02


def test_cards_that_are_worth_almost_the_same_are_not_exchanged():
    env = gymnasium.make("Blackjack-v1")
    two_for_three = {"generators": [{"obs": [{}, {"swap": [[2, 3]]}, {}], "action": {}}]}
    assert verify(env, load_symmetry(two_for_three, env), steps=8000).verdict == "inconclusive"
    found = discover(env, steps=4000)
    assert found.order == 1
    assert "neither confirmed nor refuted" in " ".join(found.caveats)
