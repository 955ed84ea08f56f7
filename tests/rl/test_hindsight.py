import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TimeLimit, TransformObservation, TransformReward

from symtorch import DQN, SAC, load_symmetry
from symtorch.integrations.gymnasium import QuotientEnv
from symtorch.rl.collecting.evaluation import successes_of
from tests.control_tasks import PLANE, Walk


def filled(env, steps=300, **settings):
    (agent,) = SAC(env, warmup=10**6, buffer_size=200, **settings).agents
    agent.run(steps)
    return agent.replay


@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("num_envs", [1, 3])
def test_a_relabelled_row_is_a_step_of_the_task_towards_a_later_place(ends, num_envs):
    replay = filled(lambda: gymnasium.make("Walk-v0", ends=ends), num_envs=num_envs, hindsight=1)
    batch, task = replay.hindsight.sample(1, np.random.default_rng(0)), Walk(ends=ends)
    for i, row in enumerate(replay.sampled[0]):
        task.place, task.goal = (
            batch["obs"][k][0, i].numpy() for k in ("observation", "desired_goal")
        )
        obs, reward, terminated, *_ = task.step(batch["action"][0, i].numpy())
        assert (reward, terminated) == (batch["reward"][0, i], batch["terminated"][0, i])
        for key, value in obs.items():
            np.testing.assert_allclose(batch["next_obs"][key][0, i], value)
        later = [row]
        while (row := replay.columns["following"][row]) >= 0:
            later.append(row)
        assert (replay.hindsight.goals("achieved_goal", np.array(later)) == task.goal).all(1).any()
    assert 0.1 < batch["reward"].add(1).mean() < 0.9
    assert batch["terminated"].any() == ends


def test_the_other_rows_keep_their_goal_and_their_steps():
    replay = filled("Walk-v0", gamma=0.5, batch_size=2000, cut_at_random=False)
    batch = replay.hindsight.sample(1, np.random.default_rng(0))
    own = replay.hindsight.goals("desired_goal", replay.sampled)
    kept = (batch["obs"]["desired_goal"].numpy() == own).all(-1)
    assert kept.mean() == pytest.approx(0.2, abs=0.03)
    assert set(batch["discount"][~kept].tolist()) == {0.5}
    assert batch["discount"][kept].median() == 0.125


def test_rows_in_which_something_moved_are_drawn_more_often():
    class Sticky(Walk):
        def step(self, action):
            return super().step(action * (self.np_random.random() < 0.02))

    def unmet(redraws):
        replay = filled(TimeLimit(Sticky(), 10), hindsight=1, hindsight_redraws=redraws)
        obs = replay.hindsight.sample(20, np.random.default_rng(0))["obs"]
        return 1 - Walk().arrived(obs["achieved_goal"].numpy(), obs["desired_goal"].numpy()).mean()

    assert 0 < 2.5 * unmet(0) < unmet(4) < 0.75


def test_a_crash_and_its_penalty_stay_under_another_goal():
    class Crashes(Walk):
        def step(self, action):
            obs, reward, terminated, *rest = super().step(action)
            crash = action[0] > 0.7
            return obs, reward - 10 * crash, terminated or crash, *rest

    batch = filled(Crashes(ends=True)).hindsight.sample(4, np.random.default_rng(0))
    crash = batch["action"][..., 0] > 0.7
    assert crash.any()
    assert batch["terminated"][crash].all()
    assert batch["reward"][crash].max() <= -10


class Scaled(Walk):
    def step(self, action):
        obs, reward, *rest = super().step(action)
        return obs, reward / 10, *rest


def doubled(obs):
    return {key: 2 * each for key, each in obs.items()}


class NeedsInfo(Walk):
    def compute_reward(self, achieved, desired, info):
        return super().compute_reward(achieved, desired, info) - info["effort"]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (TransformReward(Walk(), abs), "TransformReward changes"),
        (TransformObservation(Walk(), doubled, None), "TransformObservation changes"),
        (Scaled(), "not those of its compute_reward"),
        (NeedsInfo(), "KeyError: 'effort'"),
        (QuotientEnv(Walk(), load_symmetry(PLANE, Walk())), "frame"),
    ],
)
def test_rewards_that_cannot_be_redone_are_not_relabelled(env, cause):
    with pytest.warns(UserWarning, match=cause):
        hindsight = filled(env, steps=0 if isinstance(env, NeedsInfo) else 50).hindsight
        assert not (hindsight and hindsight.share)


def test_values_reach_an_arrival_that_only_hindsight_has_seen():
    class Hopeless(Walk):
        def reset(self, **arguments):
            super().reset(**arguments)
            self.goal += 50
            return self.shown(), {}

    agent = SAC(Hopeless(rewards=(0, 1)), gamma=0.9, warmup=50, hidden=[8])
    agent.learn(60)
    assert agent.agents[0].learner.range.high == pytest.approx(10)


@pytest.mark.parametrize(("hindsight", "low", "high"), [(None, 0.8, 1), (False, 0, 0.3)])
def test_dqn_flips_bits_with_hindsight_and_not_without(hindsight, low, high):
    dqn = DQN(
        "Bits-v0", hindsight=hindsight, gamma=0.9, hidden=[64, 64], batch_size=32, lr=3e-3, bins=21
    )
    dqn.learn(5000)
    assert low <= successes_of(dqn.agents[0].run(episodes=50)).mean() <= high
