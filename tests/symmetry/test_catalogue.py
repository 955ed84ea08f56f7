import shutil
import subprocess
import sys
from copy import deepcopy
from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from gymnasium.envs.classic_control import CartPoleEnv
from minigrid.core.grid import Grid
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

from symtorch import known_symmetry, verify
from symtorch.experiment.config.task import make_env
from symtorch.symmetry import NoKnownSymmetry
from symtorch.symmetry.spaces import to_tensors

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")
HIGHWAY, KINEMATICS = "highway_env:highway-fast-v0", {"type": "Kinematics"}
WHOLE = {"exclude_current_positions_from_observation": False}


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        *((each, {}) for each in ("CartPole-v1", "Acrobot-v1", "Pendulum-v1", "Walker2d-v5")),
        *((f"{name}-v{n}", {}) for name in ("Reacher", "Swimmer", "Ant") for n in (4, 5)),
        *((each, WHOLE) for each in ("Swimmer-v5", "Walker2d-v5", "Ant-v5")),
        ("Ant-v5", {"contact_force_range": (-np.inf, np.inf)}),
        ("Ant-v4", {"use_contact_forces": True}),
    ],
)
def test_exact_entries_agree_with_the_simulator(env_id, kwargs):
    env = make_env(env_id, **kwargs)
    # Unclipped contacts give rare, large penalties, which a check must see several times.
    steps = 10_000 if "contact_force_range" in kwargs else 3000
    report = verify(env, known_symmetry(env), steps=steps)
    assert (report.verdict, report.confidence) == ("holds", 1)
    assert report.violation < 1e-4


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("name", ["InvertedPendulum", "InvertedDoublePendulum", "Humanoid"])
def test_approximate_entries_are_within_their_tolerance(name, version):
    env = make_env(f"{name}-v{version}")
    symmetry = known_symmetry(env)
    report = verify(env, symmetry, steps=2000)
    assert report.confidence == 1
    assert 0 < report.violation < symmetry.tolerance


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("LunarLander-v3", {"continuous": True}),
        ("MinAtar/Breakout-v0", {}),
        ("MinAtar/Breakout-v1", {}),
        ("symtorch/GridGoal-v0", {"size": 4}),
        ("MiniGrid-Empty-5x5-v0", {}),
        ("MiniGrid-Dynamic-Obstacles-5x5-v0", {}),
    ],
)
def test_entries_with_no_state_to_set_agree_with_play(env_id, kwargs):
    env = make_env(env_id, **kwargs)
    report = verify(env, known_symmetry(env), steps=5000)
    assert report.verdict != "fails"
    assert report.reach > 0.3


@pytest.mark.parametrize("name", ["Empty-8x8", "FourRooms", "LavaCrossingS9N2"])
def test_a_transposed_minigrid_world_plays_as_the_map_says(name):
    env, twin = make_env(f"MiniGrid-{name}-v0"), make_env(f"MiniGrid-{name}-v0")
    symmetry, world, image = known_symmetry(env), env.unwrapped, twin.unwrapped
    for seed in range(5):
        env.reset(seed=seed), twin.reset()
        image.grid = Grid.decode(world.grid.encode().transpose(1, 0, 2))[0]
        image.agent_pos, image.agent_dir = tuple(world.agent_pos)[::-1], world.agent_dir ^ 1
        for action in torch.from_numpy(np.random.default_rng(seed).integers(3, size=60)):
            obs, *outcome = env.step(int(action))
            seen, *mapped_outcome = twin.step(int(symmetry.map_action(1, action)))
            tensors = partial(to_tensors, env.observation_space)
            torch.testing.assert_close(symmetry.map_obs(1, tensors(obs)), tensors(seen))
            assert outcome == mapped_outcome


def mirror_minatar(game, name):
    """Reflect a game's own state, which holds more than the observation shows."""
    if name == "Freeway":
        for car in game.cars:
            car[0], car[3] = (8 - car[0]) % 10, -car[3]
    elif name == "SpaceInvaders":
        game.pos, game.alien_dir = 9 - game.pos, -game.alien_dir
        for plane in game.alien_map, game.f_bullet_map, game.e_bullet_map:
            plane[:] = plane[:, ::-1].copy()
    elif name == "Asterix":
        game.player_x = 9 - game.player_x
        for thing in filter(None, game.entities):
            thing[0], thing[2] = 9 - thing[0], not thing[2]
    else:
        game.sub_x, game.sub_or = 9 - game.sub_x, not game.sub_or
        for thing in game.f_bullets + game.e_bullets + game.e_fish + game.e_subs + game.divers:
            thing[0], thing[2] = 9 - thing[0], not thing[2]


class MirroredLuck(np.random.RandomState):
    """Draws the other side wherever a game draws one: its first coin, or all eight lanes'."""

    coins = 0

    def rand(self, *shape):
        self.coins += 1
        return 1 - super().rand(*shape) if shape or self.coins % 2 else super().rand()


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("name", ["Asterix", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_mirrored_minatar_game_plays_as_the_map_says(name, version):
    env = make_env(f"MinAtar/{name}-v{version}")
    symmetry, moves, game = known_symmetry(env), env.unwrapped.action_set, env.unwrapped.game.env
    env.reset(seed=0)
    luck, wrong, rewards = MirroredLuck(), 0, 0
    for action in np.random.default_rng(0).integers(len(moves), size=1000):
        twin = deepcopy(game, {id(game.random): luck})
        luck.set_state(game.random.get_state())
        luck.coins = 0
        mirror_minatar(twin, name)
        outcome = game.act(moves[action])
        assert twin.act(moves[symmetry.map_action(1, torch.tensor(action))]) == outcome
        wrong += (symmetry.map_obs(1, torch.tensor(game.state())).numpy() != twin.state()).any()
        rewards += outcome[0]
        if outcome[1]:
            game.reset()
    assert rewards > 0 or name == "Freeway"
    assert wrong <= (3 if name == "SpaceInvaders" else 0)


@pytest.mark.parametrize(
    "name", ["highway-fast-v0", "merge-v1", "roundabout-v1", "intersection-v2"]
)
def test_highway_plays_alike_whatever_the_order_of_the_other_cars(name):
    config = {"observation": KINEMATICS | {"vehicles_count": 4}, "simulation_frequency": 5}
    env = make_env(f"highway_env:{name}", config=config)
    symmetry, reordered = known_symmetry(env), False
    env.reset(seed=0)
    assert symmetry.order == 6
    for action in range(3):
        twin = deepcopy(env.unwrapped)
        nearby = twin.road.close_objects_to
        twin.road.close_objects_to = lambda *a, nearby=nearby, **k: nearby(*a, **k)[::-1]
        (obs, *outcome, _), (seen, *same, _) = env.step(action), twin.step(action)
        images = symmetry.map_obs(symmetry.elements(), torch.tensor(obs).expand(6, -1, -1))
        assert outcome == same
        assert (images.numpy() == seen).all((1, 2)).any()
        assert (images[:, 0].numpy() == obs[0]).all()
        reordered |= (obs != seen).any()
    assert reordered


def test_a_permutation_is_carried_through_wrappers_and_vectors():
    bare = make_env(HIGHWAY)
    stacked = wrappers.FlattenObservation(wrappers.FrameStackObservation(bare, 2))
    ours, inner = (
        known_symmetry(wrappers.TimeAwareObservation(wrappers.TimeLimit(stacked, 9))),
        known_symmetry(bare),
    )
    element, obs = torch.tensor([2, 0, 3, 1]), torch.randn(51)
    frames = inner.map_obs(element, obs[:50].view(2, 5, 5))
    assert torch.equal(ours.map_obs(element, obs), torch.cat([frames.flatten(), obs[50:]]))
    assert known_symmetry(gymnasium.vector.SyncVectorEnv([lambda: bare] * 2)).order == 24


@pytest.mark.parametrize(
    "wrap",
    [
        partial(wrappers.FrameStackObservation, stack_size=3),
        lambda env: wrappers.FlattenObservation(wrappers.FrameStackObservation(env, 2)),
        partial(wrappers.RescaleObservation, min_obs=0.0, max_obs=2.0),
        partial(wrappers.RescaleAction, min_action=0.0, max_action=1.0),
        partial(wrappers.ReshapeObservation, shape=(3, 1)),
        partial(wrappers.DtypeObservation, dtype=np.float64),
        wrappers.TimeAwareObservation,
        wrappers.ClipAction,
    ],
)
def test_a_map_is_carried_through_wrappers(wrap):
    env, twin = (wrap(make_env("Pendulum-v1")) for _ in range(2))
    symmetry, action = known_symmetry(env), torch.tensor([0.8])
    env.reset(), twin.reset()
    env.unwrapped.state, twin.unwrapped.state = np.array([1.0, 0.5]), np.array([-1.0, -0.5])
    for _ in range(3):
        obs, seen = (
            env.step(action.numpy())[0],
            twin.step(symmetry.map_action(1, action).numpy())[0],
        )
    np.testing.assert_allclose(symmetry.map_obs(1, torch.tensor(obs)), seen, atol=1e-6)


def test_a_map_is_carried_through_the_keys_of_a_dict():
    raw = gymnasium.make("minigrid:MiniGrid-FourRooms-v0")
    kept = wrappers.FilterObservation(raw, ["image", "direction"])
    stacked = wrappers.FlattenObservation(wrappers.FrameStackObservation(kept, 2))
    assert [known_symmetry(each).order for each in (kept, stacked, ImgObsWrapper(raw))] == [8, 8, 2]
    with pytest.raises(NoKnownSymmetry, match="FilterObservation"):
        known_symmetry(raw)
    with pytest.raises(NoKnownSymmetry, match="FullyObsWrapper"):
        known_symmetry(FullyObsWrapper(raw))


@pytest.mark.parametrize("mode", ["sync", "async", "vector_entry_point"])
def test_vector_environments_are_looked_up(mode):
    envs = gymnasium.make_vec("CartPole-v1", 2, mode)
    assert known_symmetry(wrappers.vector.RecordEpisodeStatistics(envs)).order == 2
    with pytest.raises(NoKnownSymmetry, match="NormalizeObservation"):
        known_symmetry(wrappers.vector.NormalizeObservation(envs))
    envs.close()


def test_every_member_of_a_vector_counts():
    makers = [partial(make_env, "LunarLander-v3", enable_wind=wind) for wind in (False, True)]
    with pytest.raises(NoKnownSymmetry, match="wind"):
        known_symmetry(gymnasium.vector.SyncVectorEnv(makers))


@pytest.mark.parametrize(
    ("env_id", "kwargs", "reason"),
    [
        ("MountainCar-v0", {}, "hill"),
        ("Hopper-v5", {}, "one leg"),
        ("HalfCheetah-v5", {}, "legs differ"),
        ("FrozenLake-v1", {}, "holes"),
        ("Walker2d-v4", {}, "friction"),
        ("Walker2d-v5", {"xml_file": "walker2d.xml"}, "xml_file"),
        ("Ant-v5", {"main_body": 3}, "main_body"),
        ("Ant-v5", {"contact_force_range": (0, 1)}, "contact_force_range"),
        ("Ant-v5", {"contact_force_range": (-1, np.inf)}, "contact_force_range"),
        (HIGHWAY, {"config": {"observation": {"type": "TimeToCollision"}}}, "Kinematics"),
        (HIGHWAY, {"config": {"observation": KINEMATICS | {"vehicles_count": 2}}}, "below 3"),
        ("MiniGrid-DoorKey-5x5-v0", {}, "wall"),
        ("MiniGrid-FourRooms-v0", {"goal_pos": (2, 3)}, "goal_pos"),
    ],
)
def test_a_refusal_says_why(env_id, kwargs, reason):
    with pytest.raises(NoKnownSymmetry, match=reason):
        known_symmetry(make_env(env_id, **kwargs))


def test_a_model_file_with_a_known_name_is_not_trusted(tmp_path):
    copy = shutil.copy(make_env("Swimmer-v5").unwrapped.fullpath, tmp_path)
    with pytest.raises(NoKnownSymmetry, match="xml_file"):
        known_symmetry(make_env("Swimmer-v5", xml_file=copy))


def test_subclasses_and_look_alikes_are_not_trusted():
    with pytest.raises(NoKnownSymmetry, match=r"subclass of CartPoleEnv.*step"):
        known_symmetry(type("Windy", (CartPoleEnv,), {"step": None})())
    spaces = {key: getattr(CartPoleEnv(), key) for key in ("observation_space", "action_space")}
    with pytest.raises(NoKnownSymmetry, match="not in the catalogue"):
        known_symmetry(type("CartPoleEnv", (gymnasium.Env,), spaces)())
    with pytest.raises(NoKnownSymmetry, match="TimeLimit"):
        known_symmetry(type("TimeLimit", (wrappers.TimeLimit,), {})(CartPoleEnv(), 9))
    with pytest.raises(NoKnownSymmetry, match="__init__"):
        known_symmetry(type("Heavy", (CartPoleEnv,), {"__init__": CartPoleEnv.__init__})())
    since_3_13 = {"__firstlineno__": 1, "__static_attributes__": ()}
    assert known_symmetry(type("Drawn", (CartPoleEnv,), {"render": None} | since_3_13)()).order == 2


def test_a_look_up_imports_no_simulator():
    code = (
        "import sys, gymnasium, symtorch; symtorch.known_symmetry(gymnasium.make('CartPole-v1'));"
        "sys.exit(bool({'mujoco', 'Box2D', 'minigrid', 'minatar', 'highway_env'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
