"""Checking and discovering permutations, rotations and shifts."""

import math

import gymnasium
import numpy as np
import pytest
import yaml
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.wrappers import FlattenObservation

from benchmarks.checks.hard_tasks import Task, reals
from symtorch import discover, load_symmetry, verify
from symtorch.diagnose import Monitor
from tests.diagnose.toys import record

ANY_ORDER = {"permutation": {"obs": {"axis": 0}, "action": "all"}}
PLANE = {
    "generators": [{"obs": {"negate": [1, 3]}, "action": {"negate": [1]}}],
    "rotation": {"obs": [[0, 1], [2, 3]], "action": [[0, 1]]},
    "translation": [{"obs": [0, 2]}, {"obs": [1, 3]}],
}


class Tanks(Task):
    """Drain one of several tanks. A row is a tank's level and its inflow."""

    def __init__(self, count=5, **flaw):
        super().__init__(**flaw)
        self.observation_space, self.action_space = reals(count, 2), Discrete(count)

    def start(self, rng):
        self.level, self.inflow = rng.uniform(0, 1, (2, self.action_space.n))

    def observe(self):
        return np.float32([self.level, self.inflow]).T

    def advance(self, action, rng):
        drained = self.level[action] * (1 + self.flaw.get("dearer", 0) * (action == 2))
        self.level = (0.9 * self.level + self.inflow) * (np.arange(len(self.level)) != action)
        return drained, False


class Stores(gymnasium.Env):
    """Three stores are restocked, and meet a Poisson demand."""

    observation_space, action_space = MultiDiscrete([6] * 3), MultiDiscrete([3] * 3)

    def __init__(self, busier):
        self.demand = np.array([1, 1, 1 + busier])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock = self.np_random.integers(6, size=3)
        return self.stock, {}

    def step(self, action):
        stocked = np.minimum(self.stock + action, 5)
        sold = np.minimum(stocked, self.np_random.poisson(self.demand))
        self.stock = stocked - sold
        return self.stock, float(sold.sum() - 0.2 * self.stock.sum()), False, False, {}


class Chase(Task):
    """A point is paid for being near a goal, in as many dimensions as you like."""

    def __init__(self, size=2, **flaw):
        super().__init__(**flaw)
        self.observation_space = reals(2 * size)
        self.action_space = gymnasium.spaces.Box(-1, 1, (size,))

    def start(self, rng):
        self.place, self.goal = rng.normal(size=(2, *self.action_space.shape))

    def observe(self):
        return np.float32([*self.place, *self.goal])

    def advance(self, action, rng):
        self.place = self.place + 0.1 * action
        self.place[0] = min(self.place[0] + self.flaw.get("wind", 0), self.flaw.get("wall", np.inf))
        return -np.linalg.norm(self.goal - self.place, self.flaw.get("norm")), False


@pytest.mark.parametrize(("dearer", "verdict"), [(0, "holds"), (0.05, "fails")])
def test_one_special_row_breaks_a_permutation(dearer, verdict):
    env = Tanks(12, dearer=dearer)
    assert verify(env, load_symmetry(ANY_ORDER, env), steps=3000).verdict == verdict


@pytest.mark.parametrize(
    ("flaw", "part"), [({}, ""), ({"norm": 1}, "rotation"), ({"wall": 1.0}, "translation[0]")]
)
def test_the_part_of_a_group_that_is_wrong_is_named(flaw, part):
    report = verify(Chase(**flaw), load_symmetry(PLANE, Chase()), steps=3000)
    assert (report.verdict, report.part) == ("fails" if part else "holds", part)


def test_training_checks_a_group_that_is_never_listed():
    played = record(Tanks(), 4000)
    assert Monitor(load_symmetry(ANY_ORDER, Tanks())).check(played).verdict != "fails"
    actions_stay = {"permutation": {"obs": {"axis": 0}, "action": {}}}
    assert Monitor(load_symmetry(actions_stay, Tanks())).check(played).verdict == "fails"


def test_a_mirror_is_judged_where_the_scene_is_however_far_that_is_from_zero():
    class FarAway(Chase):
        def observe(self):
            return super().observe() + 30

    played = record(FarAway(), 2000)
    mirror, shifts = PLANE["generators"][0], PLANE["translation"]
    true, wrong = (
        Monitor(load_symmetry({"generators": [each], "translation": shifts}, Chase())).check(played)
        for each in (mirror, mirror | {"action": {}})
    )
    assert (true.verdict, wrong.verdict, wrong.part) == ("holds", "fails", "generators[0]")


def test_errors_that_each_generator_hides_add_up_in_the_group():
    class Ramp(Tanks):
        def advance(self, action, rng):
            return super().advance(action, rng)[0] + 0.05 * action, False

    neighbours = [{"swap": [[i, i + 1]]} for i in range(4)]
    generators = [{"obs": {"axis": 0, **swap}, "action": swap} for swap in neighbours]
    whole = load_symmetry({"generators": generators, "tolerance": 0.025}, Ramp())
    report = verify(Ramp(), whole, steps=4000)
    assert (report.verdict, report.part) == ("fails", "the whole group")


@pytest.mark.parametrize(
    ("env", "rows", "obs"),
    [
        (Tanks(8), 8, {"axis": 0}),
        (Tanks(8, dearer=0.05), 7, {"axis": 0, "fixed": [2]}),
        (FlattenObservation(Tanks(8)), 8, {"start": 0, "size": 2, "count": 8}),
    ],
)
def test_every_reordering_of_like_rows_is_found(env, rows, obs):
    found = discover(env, steps=12_000)
    assert found.order == math.factorial(rows)
    assert yaml.safe_load(found.to_yaml())["permutation"]["obs"] == obs


@pytest.mark.parametrize("busier", [0, 1])
def test_a_chance_doubt_about_noisy_rows_gets_a_second_look(busier):
    found = discover(gymnasium.wrappers.TimeLimit(Stores(busier), 30))
    assert (found.order == 6) == (not busier)


def test_the_plane_has_a_mirror_a_rotation_and_two_shifts():
    found = discover(Chase(), steps=16_000)
    written = yaml.safe_load(found.to_yaml())
    assert (found.order, found.finite_part.order, found.caveats) == (None, 2, [])
    assert (written["rotation"], written["translation"]) == (
        PLANE["rotation"],
        PLANE["translation"],
    )


def test_a_wind_and_a_distant_wall_leave_only_what_remains():
    found = discover(Chase(wind=0.01, wall=8.0), steps=10_000)
    assert found.declaration == {
        "generators": PLANE["generators"],
        "translation": [{"obs": [1, 3]}],
    }


def test_the_turns_of_space_are_found():
    rotation = discover(Chase(3), steps=30_000).declaration["rotation"]
    assert rotation == {"obs": [[0, 1, 2], [3, 4, 5]], "action": [[0, 1, 2]]}


def test_a_group_too_large_to_list_is_said_to_be_partial():
    class Shuffled(gymnasium.ObservationWrapper):
        observation_space, order = reals(16), np.random.default_rng(0).permutation(16)

        def observation(self, obs):
            return obs.ravel()[self.order]

    found = discover(Shuffled(Tanks(8)), steps=12_000)
    assert 1 < found.order <= 1024
    assert "only part of the group" in " ".join(found.caveats)
