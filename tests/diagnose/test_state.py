"""Setting a simulator's state: through its hook, its attributes or its physics; and its masks."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from benchmarks.checks.hard_tasks import Crawler, Cruise, Dock, Keys, Noughts, Task, joint
from symtorch import discover, load_symmetry, verify
from symtorch.diagnose import EnvironmentCrash, Monitor
from tests.diagnose.toys import record


def group(env, *generators):
    return load_symmetry({"generators": generators or env.unwrapped.GROUP}, env)


@pytest.mark.parametrize(("task", "command"), [(Cruise, 3), (Crawler, 26)])
def test_a_map_that_moves_only_a_command_is_tested(task, command):
    env = task()
    true = verify(env, group(env), steps=2000)
    assert (true.verdict, true.method) == ("holds", "setting the simulator's state")
    wrong = verify(env, group(env, joint({"negate": [command]}, {})), steps=2000)
    assert (wrong.dynamics.verdict, wrong.reward.verdict) == ("holds", "fails")


def test_random_steps_are_compared_in_distribution():
    true = verify(Dock(), group(Dock()), steps=20_000)
    assert (true.verdict, true.method) == ("holds", "sampling from set states")
    assert verify(Dock(wind=0.01), group(Dock()), steps=6000).component == "obs[2]"


def test_a_hook_is_reached_through_wrappers_which_are_left_as_they_were():
    inner = Keys()
    env = wrappers.FlattenObservation(inner)
    swaps = [[0, 8], [1, 7], [2, 6], [3, 5], [9, 11]]
    report = verify(env, group(env, joint({"swap": swaps}, {"swap": [[0, 1]]})), steps=8000)
    assert (report.verdict, report.method) == ("holds", "sampling from set states")
    assert env.env is inner


def test_a_hook_that_does_nothing_is_not_trusted():
    env = Keys()
    env.set_observation = lambda obs: env.info()
    report = verify(env, group(env), steps=4000)
    assert report.method == "matching identical states"
    assert report.verdict != "fails"


def test_a_constant_that_an_attribute_shares_is_not_overwritten():
    class Shared(Cruise):
        commands = np.random.default_rng(0).normal(size=(8, 2))

        def start(self, rng):
            super().start(rng)
            self.command = self.commands[rng.integers(8)]

    before = Shared.commands.copy()
    assert verify(Shared(), group(Shared()), steps=2000).confidence == 1
    np.testing.assert_array_equal(Shared.commands, before)


def test_an_entry_that_never_varies_is_not_blamed_on_the_symmetry():
    class Fixed(Cruise):
        def start(self, rng):
            super().start(rng)
            self.command = np.array([0.3, 0.1])

    assert verify(Fixed(), group(Fixed()), steps=2000).verdict == "inconclusive"


# These tasks raise on an illegal action, so any verdict shows that none was sent.
@pytest.mark.parametrize("exact", [True, False])
def test_actions_that_turn_the_wrong_way_fail_and_are_never_illegal(exact):
    backwards = joint({"rot90": [0, 1]}, {"cycle": [[0, 2, 8, 6], [1, 5, 7, 3]]})
    assert (
        verify(Noughts(), group(Noughts(), backwards), steps=3000, exact=exact).verdict == "fails"
    )


@pytest.mark.parametrize("exact", [True, False])
def test_a_lopsided_mask_fails(exact):
    report = verify(Keys(jammed=1), group(Keys()), steps=8000, exact=exact)
    assert report.dynamics.verdict == "fails"
    assert report.dynamics.component.endswith("action_mask[3]")


def test_training_compares_masks():
    played, monitor = record(Noughts(), 4000), Monitor(group(Noughts()))
    assert monitor.check(played).verdict != "fails"
    played["next_action_mask"][:, 0] = False
    assert monitor.check(played).component.startswith("next_action_mask")


class Dials(Task):
    """Each of two dials may be set to any value but the one that it shows."""

    observation_space, action_space = Box(0, 2, (2,), int), MultiDiscrete([3, 3])

    def reset(self, **keywords):
        self.shown = np.zeros(2, int)
        return self.shown, self.masks()

    def masks(self):
        return {"action_mask": tuple(np.int8(np.arange(3) != each) for each in self.shown)}

    def step(self, action):
        assert (action != self.shown).all()
        self.shown = action
        return action, float(action.sum()), False, False, self.masks()


def test_each_component_of_an_action_obeys_its_mask():
    swap = joint({"swap": [[0, 1]]}, {"swap": [[0, 1]]})
    assert verify(Dials(), group(Dials(), swap), steps=2000).verdict == "holds"


class Scatter(gymnasium.Env):
    """A row of cells that fills at random, so that only its first few states recur."""

    observation_space, action_space = Box(0, 9, (8,), int), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.history = [np.eye(8, dtype=int)[self.np_random.integers(8)]]
        return self.history[0], {}

    def step(self, action):
        cells = np.roll(self.history[-1], 2 * action - 1)
        cells[self.np_random.integers(8)] = self.np_random.integers(10) * (len(self.history) > 1)
        self.history.append(cells)
        return cells, float(len(self.history) == 2 and cells[0]), False, False, {}


def test_short_episodes_refute_a_map_where_later_states_never_recur():
    flip = load_symmetry({"generators": [joint({"flip": 0}, {"swap": [[0, 1]]})]}, Scatter())
    report = verify(Scatter(), flip, steps=10_000)
    assert (report.verdict, report.component) == ("fails", "reward")


@pytest.mark.parametrize("call", [discover, lambda env: verify(env, group(env))])
def test_a_crash_is_not_a_verdict(call):
    env = wrappers.TransformReward(Cruise(), lambda reward: int("many"))
    with pytest.raises(EnvironmentCrash, match="step: ValueError") as crash:
        call(env)
    assert isinstance(crash.value.__cause__, ValueError)
