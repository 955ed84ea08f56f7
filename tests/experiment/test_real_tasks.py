"""What a config can put round a task, and what is kept when the task goes wrong."""

import json

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box
from torch import nn

import symtorch
from symtorch.cli import main
from symtorch.experiment.runs.confirmation import fresh_episodes
from symtorch.experiment.runs.history import when_solved
from symtorch.rl.collecting.episode import Episode
from symtorch.rl.collecting.evaluation import returns_of
from tests.toy_tasks import LongWalk

NORMALISE = {"entry_point": "gymnasium.wrappers:NormalizeObservation"}
STACK = {"entry_point": "gymnasium.wrappers:FrameStackObservation", "kwargs": {"stack_size": 2}}


def train(out, **settings):
    short = {"steps": 500, "workers": 1, "eval": {"every": 250, "episodes": 2}}
    return symtorch.train(out=out, **short | settings)


class Narrow(nn.Sequential):
    def __init__(self, observation_space, action_space, width):
        layers = nn.Linear(*observation_space.shape, width), nn.Linear(width, action_space.n * 11)
        super().__init__(*layers, nn.Unflatten(1, (-1, 11)))


@pytest.mark.parametrize(
    ("scores", "kept", "first"),
    [
        ([5, 12, 2, 9, 11, 10], 500, 200),
        ([12, 9, 10], 100, 100),
        ([12, 2], None, 100),
        ([3], None, None),
    ],
)
def test_solved_means_that_it_stays_solved(scores, kept, first):
    evaluations = [(100 * step, score) for step, score in enumerate(scores, 1)]
    wanted = {"steps_to_solve": kept, "first_solved": first}
    assert when_solved(evaluations, 10) == wanted
    assert when_solved(evaluations, 10, confirmed=False)["steps_to_solve"] is None


@pytest.mark.parametrize(("chance", "passes"), [(0.62, range(2)), (0.78, range(39, 41))])
def test_a_policy_near_the_threshold_is_played_until_that_is_clear(chance, passes):
    def play(seeds):
        return [Episode(np.random.default_rng(each).random() < chance, 40, True) for each in seeds]

    means = [returns_of(fresh_episodes(play, 0.7, seed)).mean() for seed in range(40)]
    assert sum(each >= 0.7 for each in means) in passes


def test_a_lucky_evaluation_solves_nothing(tmp_path):
    task = {"experiment": "tabular", "env": "FrozenLake-v1", "steps": 3000, "seeds": 6}
    seeds = train(tmp_path, **task, eval={"every": 500, "episodes": 1})["seeds"]
    assert any(seed["first_solved"] for seed in seeds)
    assert all(seed["best_return"] < 0.7 and seed["steps_to_solve"] is None for seed in seeds)


def test_a_policy_behind_a_normaliser_takes_raw_observations(tmp_path, capsys):
    task = {"env": "CartPole-v1", "wrappers": [NORMALISE], "method": "none", "steps": 1000}
    (seed,) = train(tmp_path, **task, eval={"every": 1000, "episodes": 2})["seeds"]
    policy, env = symtorch.load_policy(tmp_path), gymnasium.make("CartPole-v1")
    assert policy.record["normalisers"][0]["count"] > 1000
    (obs, _), returns = env.reset(seed=0), [0]
    while len(returns) <= 20:
        obs, reward, *ended, _ = env.step(int(policy(obs)))
        returns[-1] += reward
        if any(ended):
            obs, _ = env.reset()
            returns.append(0)
    assert np.mean(returns[:-1]) == pytest.approx(seed["best_return"], rel=0.25)
    assert seed["best_return"] > 50


def test_evaluation_has_its_own_environment(tmp_path, capsys):
    limit = {"entry_point": "gymnasium.wrappers:TimeLimit", "kwargs": {"max_episode_steps": 5}}
    own = {"wrappers": [NORMALISE, STACK, limit], "env_kwargs": {"sutton_barto_reward": False}}
    task = {"wrappers": [NORMALISE, STACK], "env_kwargs": {"sutton_barto_reward": True}}
    (seed,) = train(tmp_path / "run", **task, method="none", eval={"every": 250, **own})["seeds"]
    assert seed["mean_return"] == seed["best_return"] == 5
    assert main(["eval", str(tmp_path / "run"), "--episodes=2"]) == 0
    assert "5 [5, 5]" in capsys.readouterr().out
    with pytest.raises(ValueError, match="the same spaces"):
        train(tmp_path / "other", wrappers=[STACK], method="none", eval={"wrappers": []})


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"entry_point": "pathlib:Path"}, "not a subclass of Wrapper"),
        ({"entry_point": "builtins:print"}, "not a subclass of Wrapper"),
        ({"entry_point": "gymnasium.wrappers:Nothing"}, "cannot find"),
        ({"entry_point": "gymnasium.wrappers.TimeLimit"}, "module:Class"),
        ({"entry_point": "gymnasium.wrappers:TimeLimit"}, "max_episode_steps"),
    ],
)
def test_an_entry_point_is_checked_before_it_is_called(tmp_path, named, cause):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", wrappers=[named])


def test_a_network_from_a_config_is_played_and_exported_but_never_built_by_loading(tmp_path):
    train(tmp_path, agent={"network": {"entry_point": Narrow, "kwargs": {"width": 3}}})
    assert main(["eval", str(tmp_path), "--episodes=1"]) == 0
    assert main(["export", str(tmp_path), str(tmp_path / "policy.pt2")]) == 0
    with pytest.raises(ValueError, match="Narrow, and loading runs no code"):
        symtorch.load_policy(tmp_path)
    policy = symtorch.load_policy(
        tmp_path, Narrow(Box(0, 1, (4,)), gymnasium.spaces.Discrete(2), 3)
    )
    obs = torch.randn(30, 4)
    assert torch.equal(torch.export.load(tmp_path / "policy.pt2").module()(obs), policy(obs))


def test_our_own_equivariant_network_loads_from_its_run(tmp_path):
    named = {"entry_point": "symtorch.nn:EquivariantMLP", "kwargs": {"outputs": "logits"}}
    train(tmp_path, agent={"network": named}, method="none")
    obs, q = torch.randn(9, 4), symtorch.load_policy(tmp_path).q_values
    torch.testing.assert_close(q(-obs), q(obs).flip(1))


@pytest.mark.parametrize("experiment", ["dqn", "tabular"])
def test_an_exported_policy_takes_the_mask(tmp_path, experiment):
    train(tmp_path, experiment=experiment, env="tests.toy_tasks:Trapdoor-v0")
    assert main(["export", str(tmp_path), str(tmp_path / "policy.pt2")]) == 0
    exported = torch.export.load(tmp_path / "policy.pt2").module()
    assert exported(torch.tensor([0, 1]), torch.eye(2, dtype=torch.bool)).tolist() == [0, 1]


def test_onnx_acts_alike_on_float64_observations_far_from_zero(tmp_path):
    env = gymnasium.wrappers.TimeLimit(LongWalk(offset=1e9), 20)
    agent = symtorch.DQN(env, gamma=0.9, n_step=1, epsilon_end=0.5)
    agent.learn(2500)
    symtorch.export_policy(agent.policy(), tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    obs = 1e9 + np.array([[place, 0.3] for place in range(8)])
    assert session.run(None, {"obs": obs})[0].tolist() == [0, 0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("fault", ["raise", "obs", "reward"])
def test_a_fault_of_the_environment_saves_a_checkpoint_first(tmp_path, fault):
    (fuse := tmp_path / "fuse").touch()
    task = {"env": "tests.toy_tasks:Faulty-v0", "eval": {"every": 0}}
    task["env_kwargs"] = {"fuse": str(fuse), "after": 333, "fault": fault}
    with pytest.raises((ConnectionError, ValueError), match=r"has gone|not finite"):
        train(tmp_path / "run", **task)
    assert torch.load(tmp_path / "run/seed_0/checkpoint.pt")["env_steps"] == 332
    with pytest.raises((ConnectionError, ValueError), match=r"has gone|not finite"):
        train(tmp_path / "run", **task, resume=True, steps=1000)
    (seed,) = train(tmp_path / "run", **task, resume=True, steps=700)["seeds"]
    assert (seed["env_steps"], np.isfinite(seed["final_return"])) == (700, True)


def test_resuming_notices_a_changed_file(tmp_path):
    (graph := tmp_path / "edges.txt").write_text("a b\nb c\n")
    task = {"experiment": "tabular", "env": "symtorch/Graph-v0", "method": "none"}
    task["env_kwargs"] = {"graph": str(graph), "goals": ["c"]}
    train(tmp_path / "run", **task)
    graph.write_text("a c\nb c\n")
    with pytest.raises(ValueError, match=r"env_kwargs\.graph, .*edges\.txt, has changed"):
        train(tmp_path / "run", **task, resume=True, steps=600)
    assert json.loads((tmp_path / "run/summary.json").read_text())["seeds"][0]["env_steps"] == 500
