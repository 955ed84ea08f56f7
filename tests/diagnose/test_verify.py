import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.checks.tasks import FavourRight, Scrambled, Wind, faulty_maps
from symtorch import CallableSymmetry, known_symmetry, load_symmetry, verify
from symtorch.symmetry import rotation, scaling
from tests.diagnose.toys import MIRROR, Corridor, Drift, record

STEPS = 8000


def cart_pole():
    return gymnasium.make("CartPole-v1")


def verdicts(report):
    return report.dynamics.verdict, report.reward.verdict, report.termination.verdict


def check_drift(symmetry=None, exact=False, **settings):
    env = Drift(**settings)
    return verify(env, symmetry or load_symmetry(MIRROR, env), steps=STEPS, exact=exact)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("env_id", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_true_map_holds_and_faulty_maps_fail_through_a_disguise(env_id, exact):
    env = Scrambled(gymnasium.make(env_id), seed=1)
    true, obs = env.true_symmetry(), record(env, 200)["obs"].numpy()
    # Acrobot's only reward is at a height that random play seldom reaches.
    steps = (12_000 if exact else 50_000) if env_id == "Acrobot-v1" else 4000
    report = verify(env, true, steps=steps, exact=exact)
    assert (report.verdict, report.confidence == 1) == ("holds", exact)
    assert report.steps <= steps
    for faulty in faulty_maps(true, obs, np.arange(obs.shape[1]), seed=0).values():
        assert verify(env, faulty, steps=4000, exact=exact).verdict == "fails"


@pytest.mark.parametrize("exact", [True, False])
def test_wind_and_a_partial_reward_are_told_apart(exact):
    mirror = known_symmetry(cart_pole())
    windy = verify(Wind(cart_pole(), 0.1), mirror, steps=STEPS, exact=exact)
    assert verdicts(windy)[:2] == ("fails", "holds")
    assert windy.violation == pytest.approx(0.2, abs=0.02)  # 1.1 against 0.9 of the push
    assert windy.component in ("obs[1]", "obs[3]")
    partial = verify(FavourRight(cart_pole()), mirror, steps=STEPS, exact=exact)
    assert verdicts(partial)[:2] == ("holds", "fails")


def test_the_example_is_what_the_simulator_does():
    env = cart_pole()
    wrong = {"generators": [{"obs": {"negate": [1, 2, 3]}, "action": {"swap": [[0, 1]]}}]}
    report = verify(env, load_symmetry(wrong, env), steps=2000)
    example = report.example
    env.reset()
    env.unwrapped.state = example.mapped_obs
    assert report.component == "obs[0]"
    assert env.step(example.mapped_action)[0][0] == pytest.approx(example.observed, abs=1e-6)
    assert example.expected == pytest.approx(example.obs[0] + 0.02 * example.obs[1], abs=1e-6)
    assert "obs[0]" in str(report).splitlines()[0]


def test_a_stated_tolerance_admits_a_nearly_exact_symmetry():
    env, mirror = Wind(cart_pole(), 0.01), known_symmetry(cart_pole())
    assert verify(env, mirror, steps=2000).verdict == "fails"
    assert verify(env, mirror, steps=2000, tolerance=0.03).verdict == "holds"
    mirror.tolerance = 0.03
    assert verify(env, mirror, steps=2000).verdict == "holds"


def test_the_simulator_never_stands_in_for_a_wrapper():
    mirror = known_symmetry(cart_pole())
    space = cart_pole().observation_space
    shifted = wrappers.TransformObservation(cart_pole(), lambda obs: obs + np.float32(0.05), space)
    stuck = wrappers.TransformAction(cart_pole(), lambda action: 1, None)
    assert verify(shifted, mirror, steps=2000).verdict == "fails"
    assert verify(stuck, mirror, steps=2000).verdict == "fails"


def test_a_wrapper_with_memory_falls_back_on_statistics():
    env = wrappers.FrameStackObservation(cart_pole(), 2)
    report = verify(env, known_symmetry(env), steps=STEPS)
    assert (report.verdict, report.method) == ("holds", "comparing nearby states")


class Gusts(gymnasium.Wrapper):
    def step(self, action):
        if self.np_random.random() < 0.001:
            self.unwrapped.state[1] += self.np_random.choice([-1, 1])
        return self.env.step(action)


def test_rare_noise_is_not_blamed_on_the_symmetry():
    assert verify(Gusts(cart_pole()), known_symmetry(cart_pole()), steps=20_000).verdict == "holds"


def test_a_lopsided_start_is_no_violation():
    assert check_drift(start=0.3).verdict == "holds"


def test_mapped_states_out_of_reach_are_inconclusive():
    report = check_drift(start=6.0, pull=1.0, goal=6.0)
    assert report.verdict == "inconclusive"
    assert report.reach < 0.01
    assert "does not reach" in str(report)


@pytest.mark.parametrize("exact", [True, False])
def test_noise_that_is_larger_on_one_side_fails(exact):
    assert check_drift(exact=exact, noise=(0.02, 0.3)).verdict == "fails"


def test_a_wind_that_is_weaker_than_the_noise_fails():
    env = wrappers.TransformAction(Drift(noise=(0.2, 0.2)), lambda action: action + 0.2, None)
    report = verify(env, load_symmetry(MIRROR, env), steps=20_000)
    assert report.dynamics.verdict == "fails"
    assert report.violation == pytest.approx(0.08 / 0.24, abs=0.1)


def test_termination_is_judged_apart():
    assert verdicts(check_drift(walls=(-0.3, 0.6))) == ("holds", "holds", "fails")


def test_components_that_never_vary_are_listed():
    assert check_drift().unexercised == ("terminated",)


def test_a_rotation_holds_only_where_the_task_is_round():
    turn = rotation(Drift(), [[0, 1]], [[0, 1]], check_bounds=False)
    assert check_drift(turn).verdict == "holds"
    assert verdicts(check_drift(turn, goal=0.5))[:2] == ("holds", "fails")


@pytest.mark.parametrize(("power", "verdict"), [(2, "holds"), (0, "fails")])
def test_the_reward_must_scale_by_eta(power, verdict):
    stretch = scaling(Drift(), "all", "all", 1.3, power, check_bounds=False)
    assert verdicts(check_drift(stretch, noise=(0, 0)))[:2] == ("holds", verdict)


def test_a_callable_that_never_returns_is_checked():
    shrink = CallableSymmetry(Drift(), lambda obs: 0.9 * obs, lambda _, act: 0.9 * act, eta=0.81)
    assert check_drift(shrink, noise=(0, 0)).verdict == "holds"


@pytest.mark.parametrize(("goal", "verdict"), [(0.5, "holds"), (0.0, "fails")])
def test_a_symmetry_of_the_dynamics_alone_is_checked_with_its_labels(goal, verdict):
    relabelled = load_symmetry(MIRROR, Drift()).dynamics_only(
        lambda obs, action, after: -(after - goal).square().sum(-1),
        lambda obs, action, after: after[..., 0].abs() > 9,
    )
    assert verdicts(check_drift(relabelled, goal=0.5))[:2] == ("holds", verdict)


@pytest.mark.parametrize(("slips", "verdict"), [((0.2, 0.2), "holds"), ((0.1, 0.5), "fails")])
def test_chances_are_compared_in_a_discrete_task(slips, verdict):
    env = Corridor(slips)
    assert verify(env, load_symmetry(env.mirror, env), steps=20_000).verdict == verdict


def test_one_misplaced_cell_of_an_image_is_caught():
    env = gymnasium.make("symtorch/GridGoal-v0", size=4)
    mirror = np.arange(32).reshape(2, 4, 4)[..., ::-1].ravel()
    mirror[[16, 19]] = 16, 19
    obs = {"axis": "flat", "permute": mirror.tolist()}
    wrong = load_symmetry({"generators": [{"obs": obs, "action": {"swap": [[1, 3]]}}]}, env)
    assert verify(env, wrong, steps=4000).verdict == "fails"


def test_contact_flags_that_do_not_trade_places_are_caught():
    env = gymnasium.make("LunarLander-v3")
    played = record(env, 30_000)
    wrong = {"generators": [{"obs": {"negate": [0, 2, 4, 5]}, "action": {"swap": [[1, 3]]}}]}
    report = verify(played, load_symmetry(wrong, env))
    assert report.verdict == "fails"
    assert report.component in ("obs[6]", "obs[7]")
    assert verify(played, known_symmetry(env)).verdict != "fails"


LAKE_MIRROR = {
    "generators": [{"obs": {"swap": [[0, 2], [3, 5], [6, 8]]}, "action": {"swap": [[0, 2]]}}]
}


@pytest.mark.parametrize(("middle", "verdict"), [("FHF", "holds"), ("HFF", "fails")])
def test_a_transition_table_gives_an_exact_answer(middle, verdict):
    env = gymnasium.make("FrozenLake-v1", desc=["FSF", middle, "FGF"])
    report = verify(env, load_symmetry(LAKE_MIRROR, env), steps=2000)
    assert (report.verdict, report.method) == (verdict, "reading the transition table")


def test_the_table_never_stands_in_for_a_wrapper():
    lake = gymnasium.make("FrozenLake-v1", desc=["FSF", "FHF", "FGF"], is_slippery=False)
    env = wrappers.TransformAction(lake, lambda action: action or 1, None)
    assert verify(env, load_symmetry(LAKE_MIRROR, env), steps=4000).verdict == "fails"


def test_recorded_arrays_give_the_same_report_as_tensors():
    played, mirror = record(cart_pole(), 2000), known_symmetry(cart_pole())
    arrays = {role: each.numpy() for role, each in played.items()}
    arrays["action"] = arrays["action"][:, None]
    assert str(verify(arrays, mirror)) == str(verify(played, mirror))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(0, 3), st.floats(0, 0.3), st.floats(0.5, 1), st.integers(0, 99))
def test_a_true_symmetry_never_fails_however_lopsided_the_data(start, noise, pull, seed):
    played = record(Drift(start, (noise, noise), pull, walls=(-2, 2)), 3000, seed)
    assert verify(played, load_symmetry(MIRROR, Drift())).verdict != "fails"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda played: played.pop("next_obs"), "next_obs"),
        (lambda played: played.update(obs=torch.zeros(100, 3)), r"obs has the shape \(100, 3\)"),
        (lambda played: played["reward"][7].fill_(torch.nan), "transition 7"),
        (lambda played: played["action"][7].fill_(2), "action.* 2"),
        (lambda played: played.update({k: v[:9] for k, v in played.items()}), "at least 64"),
        (lambda played: played.update({k: v[:0] for k, v in played.items()}), "at least 64"),
    ],
)
def test_bad_records_are_refused(spoil, message):
    played = record(cart_pole(), 100)
    spoil(played)
    with pytest.raises(ValueError, match=message):
        verify(played, known_symmetry(cart_pole()))


def test_bad_arguments_are_refused():
    mirror = known_symmetry(cart_pole())
    with pytest.raises(ValueError, match="acts on"):
        verify(gymnasium.make("Acrobot-v1"), mirror)
    with pytest.raises(ValueError, match="one environment"):
        verify(gymnasium.make_vec("CartPole-v1", 2), mirror)
    with pytest.raises(ValueError, match="seed"):
        verify(cart_pole(), mirror, seed=-1)


def test_episodes_in_minaris_layout_give_the_report_of_their_steps():
    played, mirror = record(cart_pole(), 2000), known_symmetry(cart_pole())
    played = {role: each.numpy() for role, each in played.items()}
    ends = np.flatnonzero((played["next_obs"][:-1] != played["obs"][1:]).any(1)) + 1
    episodes = [
        {
            "observations": np.vstack([played["obs"][rows], played["next_obs"][rows[-1]]]),
            "actions": played["action"][rows],
            "rewards": played["reward"][rows],
            "terminations": played["terminated"][rows],
            "truncations": np.zeros(len(rows), bool),
        }
        for rows in np.split(np.arange(2000), ends)
    ]
    assert str(verify(episodes, mirror)) == str(verify(played, mirror))


def test_a_slow_environment_gets_fewer_steps():
    def slowly(obs):
        sum(range(50_000))
        return obs

    env = wrappers.TransformObservation(cart_pole(), slowly, None)
    report = verify(env, known_symmetry(cart_pole()), seconds=0.5)
    assert report.steps < 10_000
    assert report.verdict != "fails"


def test_a_check_is_repeatable():
    assert len({str(check_drift(exact=True, goal=0.1)) for _ in range(2)}) == 1
