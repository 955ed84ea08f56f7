import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import symtorch
from symtorch.tabular import TabularLearner

ID = "symtorch/PaperCartPole-v0"


def stepped(state, action, **kwargs):
    env = gymnasium.make(ID, start=state, start_noise=0, **kwargs)
    env.reset()
    return env.step(action)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("space", "forces"), [(1, [-2, 2]), (2, [-2, 0, 2]), (3, [-2, -1, 1, 2])])
def test_each_action_space_is_a_valid_mirrored_task_of_252_states(space, forces):
    env = gymnasium.make(ID, action_space=space, force=2)
    check_env(env.unwrapped)
    assert (env.unwrapped.forces, env.spec.max_episode_steps) == (forces, 1000)
    assert TabularLearner(env).shape == (252, len(forces))
    assert symtorch.verify(env, symtorch.known_symmetry(env), steps=3000).verdict == "holds"


def test_a_step_is_eulers_on_equations_7_and_8():
    state = np.array([0.3, -0.8, 0.4, 1.7])
    obs, reward, *_ = stepped(state.tolist(), 2, action_space=3, force=6, time_step=0.01)
    _, v, angle, spin = state
    dx, acceleration, d_angle, d_spin = (obs - state) / 0.01
    ml, cos, sin = 0.1 * 0.3, np.cos(angle), np.sin(angle)
    force = 1.1 * acceleration + 0.1 * v - ml * d_spin * cos + ml * spin**2 * sin
    torque = (0.006 + ml * 0.3) * d_spin - ml * 9.81 * sin - ml * acceleration * cos
    np.testing.assert_allclose([dx, d_angle, force, torque], [v, spin, 3, 0], atol=1e-10)
    assert reward == pytest.approx(10 - 1e3 * obs[2] ** 2 - 5 * abs(obs[0]) - 10 * abs(obs[3]))


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize(
    ("x", "angle", "fails"), [(4, 0, False), (4.001, 0, True), (0, 0.707, False), (0, 0.708, True)]
)
def test_it_fails_outside_the_papers_bounds(sign, x, angle, fails):
    _, reward, terminated, *_ = stepped([sign * x, 0, sign * angle, 0], 0, failure_reward=-7)
    assert terminated == (reward == -7) == fails


@pytest.mark.parametrize("bad", [{"action_space": 4}, {"time_step": 0}, {"timestep": 0.1}])
def test_bad_arguments_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        gymnasium.make(ID, **bad)
