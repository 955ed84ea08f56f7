import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from symtorch import DQN
from symtorch.rl.collecting.evaluation import Evaluator
from symtorch.rl.collecting.normalisers import freeze, observation_statistics
from tests.toy_tasks import Counter, Trapdoor


def vector(makers, mode, as_list=False):
    envs = SyncVectorEnv(makers, autoreset_mode=mode)
    return wrappers.vector.DictInfoToList(envs) if as_list else envs


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_no_stored_step_spans_two_episodes(mode, as_list):
    makers = [lambda: Counter(3), lambda: Counter(4, terminate=True)]
    if mode is AutoresetMode.SAME_STEP:
        # Gymnasium itself loses the last observation here if its array is reused.
        makers = [lambda m=m: wrappers.TransformObservation(m(), np.copy, None) for m in makers]
    if mode is None:
        agent = DQN(lambda: makers.pop()(), num_envs=2, warmup=100)
    else:
        agent = DQN(vector(makers, mode, as_list), warmup=100)
    (progress,) = agent.learn(60)
    stored = agent.agents[0].replay.recent(100)
    assert len(stored["obs"]) == 60
    assert (stored["next_obs"] == stored["obs"] + 1).all()
    assert (stored["terminated"] == (stored["next_obs"][:, 0] == 4)).all()
    assert (stored["reward"] == 1).all()
    assert set(progress.returns) == {3, 4}


def test_the_autoreset_mode_is_the_environments_own_where_metadata_is_shared():
    envs = vector([Counter] * 2, AutoresetMode.DISABLED)
    envs.metadata["autoreset_mode"] = AutoresetMode.NEXT_STEP  # as before Gymnasium 1.4
    assert set(DQN(envs).learn(30)[0].returns) == {3}


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environments_masks_stay_with_their_observations(mode, as_list):
    agent = DQN(vector([Trapdoor] * 3, mode, as_list), warmup=20)
    agent.learn(100)
    stored = agent.agents[0].replay.recent(100)
    for obs, mask in (("obs", "action_mask"), ("next_obs", "next_action_mask")):
        assert stored[mask].tolist() == [[x != 1, x != 0] for x in stored[obs].tolist()]


@pytest.mark.parametrize("env", ["CartPole-v1", lambda: gymnasium.make_vec("CartPole-v1", 7)])
def test_learning_takes_exactly_the_steps_asked_for(env):
    agent = DQN(env, num_envs=4 if isinstance(env, str) else 1)
    for total in (10, 20, 30):
        agent.learn(10)
        assert agent.steps == total


def test_a_mask_that_allows_nothing_is_refused():
    env = wrappers.TransformObservation(
        Trapdoor("obs"), lambda x: x | {"action_mask": [0, 0]}, None
    )
    with pytest.raises(ValueError, match="allow an action"):
        DQN(env).learn(5)


def test_an_endless_task_is_cut_short_and_a_long_one_is_not():
    assert DQN(lambda: Counter(10**9)).evaluate(2).tolist() == [[1000, 1000]]
    agent = DQN(lambda: Counter(1500), warmup=2000)
    agent.learn(1500)
    assert agent.evaluate(1).item() == 1500


def normalised():
    return wrappers.NormalizeReward(wrappers.NormalizeObservation(Counter(9)))


def test_evaluation_sees_trainings_statistics_frozen_and_the_tasks_own_rewards():
    agent = DQN(normalised, warmup=500)
    agent.learn(90)
    assert agent.evaluate(3).tolist() == [[9, 9, 9]]
    trained, seen = agent.agents[0].collector.envs[0], []
    Evaluator(normalised).play(
        lambda episodes: [seen.append(episodes[0].obs.item()) or 0],
        [0],
        prepare=lambda env: freeze(env, observation_statistics(trained)),
    )
    np.testing.assert_allclose(seen, (np.arange(9) - 4.5) / np.arange(10).std(), atol=1e-3)


def test_a_normalised_stack_of_frames_is_restored_in_mid_episode():
    def make():
        return wrappers.FrameStackObservation(normalised(), 3)

    unbroken, restored = DQN(make, warmup=20), DQN(make, warmup=20)
    unbroken.learn(50)
    assert restored.load_state_dict(unbroken.state_dict())
    assert unbroken.learn(50) == restored.learn(50)
