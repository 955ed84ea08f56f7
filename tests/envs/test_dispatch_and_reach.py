import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import symtorch
from symtorch.envs import dispatch, reach

DISPATCH, REACH = "symtorch/Dispatch-v0", "symtorch/Reach-v0"


def earliest_finish(obs):
    return dispatch.finish_times(obs).argmin()


def shortest_queue(obs):
    return obs[:, dispatch.BACKLOG].argmin()


def look_two_steps_ahead(obs):
    place, velocity, goal = obs.reshape(3, 2)
    velocities = reach.SPEED_KEPT * velocity + reach.ACCELERATION * reach.THRUSTS
    return np.linalg.norm(place + 2 * velocities - goal, axis=1).argmin()


def thrust_at_the_goal(obs):
    return (reach.THRUSTS @ (obs[4:] - obs[:2])).argmax()


def mean_return(env, policy, episodes=100):
    total = 0
    for seed in range(episodes):
        obs, _ = env.reset(seed=seed)
        for _ in range(env.spec.max_episode_steps):
            obs, reward, *_ = env.step(policy(obs))
            total += reward
    return total / episodes


@pytest.mark.parametrize(
    ("name", "good", "naive"),
    [
        (DISPATCH, earliest_finish, shortest_queue),
        (REACH, look_two_steps_ahead, thrust_at_the_goal),
    ],
)
def test_the_threshold_is_near_a_good_policy_and_beyond_a_naive_one(name, good, naive):
    env = gymnasium.make(name)
    assert 0.88 < mean_return(env, good) / env.spec.reward_threshold < 1
    assert mean_return(env, naive) < env.spec.reward_threshold


def test_a_job_waits_for_its_server_and_its_data():
    env = gymnasium.make(DISPATCH, servers=2).unwrapped
    env.reset(seed=0)
    for action, expected in enumerate([-3.5, -3.0]):
        env.set_observation([[3, 2, 0.5, 1], [0.25, 0.5, 1, 1]])
        assert env.step(action)[1] == expected


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize(("name", "order"), [(DISPATCH, 3_628_800), (REACH, None)])
def test_the_catalogues_group_holds_in_the_simulator(name, order):
    env = gymnasium.make(name).unwrapped
    check_env(env, skip_render_check=True)
    symmetry, generator = symtorch.known_symmetry(env), torch.Generator().manual_seed(0)
    assert (symmetry.order, symmetry.finite_part.order) == (order, 1 if order else 8)

    def step(obs, action):
        env.reset(seed=0)
        env.set_observation(obs.numpy())
        following, reward, *_ = env.step(int(action))
        return torch.from_numpy(following), reward

    obs = torch.from_numpy(env.reset(seed=1)[0])
    for element in symmetry.draw((20,), generator):
        action = torch.randint(env.action_space.n, (), generator=generator)
        image, paid = step(symmetry.map_obs(element, obs), symmetry.map_action(element, action))
        obs, reward = step(obs, action)
        decided = slice(dispatch.FETCH if order else None)  # The next job is drawn afresh.
        torch.testing.assert_close(
            image[..., decided], symmetry.map_obs(element, obs)[..., decided]
        )
        assert paid == pytest.approx(reward, abs=1e-5)
