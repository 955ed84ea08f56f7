"""Every public call and command, on a small and a large input.

The inputs are not those of the other benchmarks, for which the code was tuned. A time is the CPU
time on one thread, after one call on the small input, which loads any compiled code.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import networkx as nx
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import symtorch
from benchmarks.harness import add_names, chosen, one_thread, seconds_of
from symtorch import graph, nn, tabular
from symtorch.diagnose import Monitor
from symtorch.experiment.config.graph_task import edge_index_of
from symtorch.experiment.config.task import make_env
from symtorch.experiment.reports.output import print_table
from symtorch.graph.files import read_rewards
from symtorch.integrations.gymnasium import MirrorEnv
from symtorch.symmetry import rotation, scaling, translation
from symtorch.symmetry.linear import LinearSystem

Calls = Iterator[tuple[str, Callable[[], object]]]
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


def batch_of(symmetry: symtorch.Symmetry, rows: int) -> dict[str, Any]:
    def sample(space: Any) -> Any:
        if isinstance(space, Dict):
            return {key: sample(part) for key, part in space.items()}
        some = torch.from_numpy(np.array([space.sample() for _ in range(16)]))
        return some[torch.arange(rows) % 16]

    obs, action = map(sample, symtorch.Spaces.of(symmetry))
    rest = {"reward": torch.rand(rows), "terminated": torch.zeros(rows, dtype=torch.bool)}
    return {"obs": obs, "action": action, "next_obs": obs, **rest}


def board_game(side: int) -> tuple[dict[str, Any], symtorch.Spaces]:
    """A board of three-valued cells and a pair of clocks, under the symmetries of the square."""
    space = Dict(board=MultiDiscrete(np.full((side, side), 3)), clocks=Box(0, 1, (2,)))
    cells = np.arange(side * side).reshape(side, side)
    moves = ({"flip": 1}, cells[:, ::-1]), ({"rot90": [0, 1]}, np.rot90(cells, -1))
    generators = [
        {"obs": {"board": board, "clocks": {}}, "action": {"permute": place.ravel().tolist()}}
        for board, place in moves
    ]
    return {"generators": generators}, symtorch.Spaces(space, Discrete(side * side))


def symmetries(folder: Path, side: int, order: int, rows: int, states: int) -> Calls:
    declared, spaces = board_game(side)
    yield "load_symmetry, a board", lambda: symtorch.load_symmetry(declared, spaces)
    ring = symtorch.Spaces(Box(-1, 1, (order,)), Discrete(order))
    turn = {"cycle": [list(range(order))]}
    cyclic = {"generators": [{"obs": turn, "action": turn}]}
    yield "load_symmetry, a cycle", lambda: symtorch.load_symmetry(cyclic, ring)
    envs = gymnasium.make_vec("Acrobot-v1", order // 4, "sync")
    yield "known_symmetry, a vector", lambda: symtorch.known_symmetry(envs)
    plane = symtorch.Spaces(Box(-np.inf, np.inf, (12,)), Box(-np.inf, np.inf, (2,)))
    system = LinearSystem(np.kron(np.eye(2), np.eye(states // 2, k=1)), np.eye(states)[:, :2])
    yield "LinearSystem.commuting_maps", system.commuting_maps
    yield "LinearSystem.find_symmetry", system.find_symmetry
    groups = {
        "a board": symtorch.load_symmetry(declared, spaces),
        "a cycle": symtorch.load_symmetry(cyclic, ring),
        "rotation": rotation(plane, [[0, 1], [4, 5]], [[0, 1]]),
        "translation": translation(plane, [0, 1], [], 1),
        "scaling": scaling(plane, "all", "all", 2, 2),
        "a callable": symtorch.CallableSymmetry(plane, torch.neg, lambda _, x: -x, order=2),
        "a linear system": LinearSystem(np.eye(states), np.eye(states)[:, :2]).find_symmetry(),
    }
    for name, group in groups.items():
        augment, batch = symtorch.RandomAugment(group), batch_of(group, rows)
        yield f"RandomAugment, {name}", lambda augment=augment, batch=batch: augment(batch)
    orbit, batch = symtorch.OrbitAugment(groups["a board"]), batch_of(groups["a board"], rows)
    yield "OrbitAugment, a board", lambda: orbit(batch)
    env = gymnasium.make("Acrobot-v1")
    mirrored = MirrorEnv(env, symtorch.known_symmetry(env))
    mirrored.reset(seed=0)
    yield "MirrorEnv.step, for each row", lambda: [mirrored.step(1) for _ in range(rows)]


def networks(folder: Path, side: int, order: int, rows: int) -> Calls:
    board = symtorch.load_symmetry(*board_game(side))
    boards = batch_of(board, rows)["obs"]
    yield "EquivariantMLP(), a board", lambda: nn.EquivariantMLP(board, "logits")
    mlp = nn.EquivariantMLP(board, "logits")
    yield "its forward and backward", lambda: mlp(boards).sum().backward()
    yield "its forward, one row", lambda: mlp({key: x[:1] for key, x in boards.items()})
    yield "its export", mlp.export
    average = nn.GroupAverage(mlp, board, "logits")
    yield "GroupAverage", lambda: average(boards)
    yield "mirror_loss", lambda: nn.mirror_loss(mlp, board, boards, "logits")
    turn = {"rotate": {"pairs": [[0, 1]], "degrees": 360 / order}}
    plane = symtorch.Spaces(Box(-np.inf, np.inf, (30,)), Box(-np.inf, np.inf, (2,)))
    turns = symtorch.load_symmetry({"generators": [{"obs": turn, "action": turn}]}, plane)
    points, norm = torch.randn(rows, 30), nn.SymmetricNorm(turns)
    yield "EquivariantMLP(), turns", lambda: nn.EquivariantMLP(turns, "action")
    yield "SymmetricNorm.update", lambda: norm.update(points)
    yield "SymmetricNorm", lambda: norm(points)
    yield "EquivariantGRU(), turns", lambda: nn.EquivariantGRU(turns, "obs", 4 * order, 2)
    gru, sequences = nn.EquivariantGRU(turns, "obs", 4 * order, 2), points.view(25, -1, 30)
    yield "its forward and backward, 25 steps", lambda: gru(sequences)[0].sum().backward()
    yield "its step, one row", torch.no_grad()(lambda: gru(points[None, :1]))
    yield "the same, exported", torch.no_grad()(partial(gru.export(), points[None, :1]))
    servers = gymnasium.make("symtorch/Dispatch-v0", servers=side * side)
    orders = symtorch.known_symmetry(servers)
    sets, queues = nn.SetNetwork(orders, "logits"), batch_of(orders, rows // 10)["obs"]
    yield "SetNetwork, a tenth of the rows", lambda: sets(queues).sum().backward()


def checks(folder: Path, size: int, steps: int) -> Calls:
    env = gymnasium.make("symtorch/GridGoal-v0", size=size)
    square = symtorch.known_symmetry(env)
    yield "verify, a grid", lambda: symtorch.verify(env, square, steps=steps)
    yield "discover, a grid", lambda: symtorch.discover(env, steps=steps)
    pole = gymnasium.make("symtorch/PaperCartPole-v0")
    mirror = symtorch.known_symmetry(pole)
    yield "verify, by setting the state", lambda: symtorch.verify(pole, mirror, steps=steps)
    yield "verify, black box", lambda: symtorch.verify(pole, mirror, steps=steps, exact=False)
    yield "discover, a cart-pole", lambda: symtorch.discover(pole, steps=steps)
    agent = symtorch.DQN(pole, warmup=steps, buffer_size=steps)
    agent.learn(steps)
    recorded = agent.agents[0].replay.recent(steps)
    yield "verify, recorded", lambda: symtorch.verify(recorded, mirror)
    yield "Monitor.check", lambda: Monitor(mirror).check(recorded)


def dqn(folder: Path, size: int, seeds: int, rows: int) -> Calls:
    env = gymnasium.make("symtorch/GridGoal-v0", size=size)
    return _learner(symtorch.DQN, env, folder, seeds, rows)


def sac(folder: Path, task: str, seeds: int, rows: int) -> Calls:
    return _learner(symtorch.SAC, make_env(task), folder, seeds, rows)


def goals(folder: Path, task: str, seeds: int, rows: int) -> Calls:
    yield from sac(folder, task, seeds, rows)
    group = symtorch.known_symmetry(make_env(task))
    yield "Quotient()", lambda: symtorch.Quotient(group)
    quotient, augment = symtorch.Quotient(group), symtorch.RandomAugment(group)
    batch = batch_of(group, rows)
    yield "its representatives", lambda: quotient(batch["obs"])
    yield "RandomAugment", lambda: augment(batch)


def _learner(kind: Any, env: Any, folder: Path, seeds: int, rows: int) -> Calls:
    group = symtorch.known_symmetry(env)
    make = partial(kind, env, group, seeds=range(seeds), buffer_size=5000, warmup=50)
    yield f"{kind.__name__}()", make
    agent = make()
    agent.learn(50)
    yield "learn, 50 steps", lambda: agent.learn(50)
    yield "evaluate, 2 episodes", lambda: agent.evaluate(2)
    yield "state_dict and back", lambda: agent.load_state_dict(agent.state_dict())
    yield "policy()", agent.policy
    policy, obs = agent.policy(), batch_of(group, rows)["obs"]
    yield "the policy's actions", lambda: policy(obs)
    yield "save_policy", lambda: symtorch.save_policy(policy, folder / "policy.pt")
    yield "load_policy", lambda: symtorch.load_policy(folder / "policy.pt")
    yield "export_policy", lambda: symtorch.export_policy(policy, folder / "policy.pt2")


def robots(folder: Path, pairs: int, links: int) -> Calls:
    from symtorch import robot

    (path := folder / "centipede.xml").write_text(centipede(pairs, links))
    yield "load_model", lambda: robot.load_model(path)
    model = robot.load_model(path)
    yield "find_mirrors", lambda: robot.find_mirrors(model)
    mirrors = robot.find_mirrors(model)
    yield "describe", lambda: robot.describe(mirrors[:1])
    yield "symtorch robot", command(folder, "robot centipede.xml")
    path.write_text(path.read_text().replace('axis="0 1 0"', 'axis="1 0 0"', 1))
    lame = robot.load_model(path)
    yield "find_mirrors, with none", lambda: robot.find_mirrors(lame)
    yield "nearest_mirror", lambda: robot.nearest_mirror(lame)


def centipede(pairs: int, links: int) -> str:
    """The MJCF of a trunk with pairs of legs."""

    def leg(x: float, side: int) -> str:
        rest = '<joint axis="0 1 0" range="-30 60"/><geom size=".02"/>'
        link = f'<body pos=".01 {side * 0.05} -.05">{rest}'
        return f'<body pos="{x} 0 0">{link * links}{"</body>" * (links + 1)}'

    legs = "".join(leg(0.2 * place, side) for place in range(pairs) for side in (1, -1))
    trunk = f'<body pos="0 0 1"><freejoint/><geom size=".05"/>{legs}</body>'
    return f"<mujoco><worldbody>{trunk}</worldbody></mujoco>"


def tables(folder: Path, points: int, side: int, steps: int) -> Calls:
    env = gymnasium.make("CartPole-v1")
    mirror, grid = symtorch.known_symmetry(env), [np.linspace(-1, 1, points).tolist()] * 4
    yield "TabularLearner()", lambda: tabular.TabularLearner(env, None, mirror, grid=grid)
    learner, obs = tabular.TabularLearner(env, None, mirror, grid=grid), env.reset(seed=0)[0]
    yield "train", lambda: learner.train(steps)
    yield "update, for each step", lambda: [learner.update(obs, 0, 1, obs, 0) for _ in range(steps)]
    yield "evaluate", lambda: learner.evaluate(gymnasium.make("CartPole-v1"), steps // 500)
    paper = tabular.paper_learner(2, symmetric=True)
    yield "cartpole_trials", lambda: tabular.cartpole_trials(paper, range(steps // 500), 100, 1)
    lake = ["S" + "F" * (side - 1), *["F" * side] * (side - 2), "F" * (side - 1) + "G"]
    frozen = gymnasium.make("FrozenLake-v1", desc=lake)
    yield "FiniteMDP.from_env", lambda: graph.FiniteMDP.from_env(frozen)
    yield "FiniteMDP.from_samples", lambda: graph.FiniteMDP.from_samples(frozen, steps)
    mdp = graph.FiniteMDP.from_env(frozen)
    yield "transition_graph", mdp.transition_graph
    yield "optimal_q", lambda: mdp.optimal_q(0.99)
    yield "optimal_policy", lambda: mdp.optimal_policy(0.99)
    yield "policy_values", lambda: mdp.policy_values(0.99)
    yield "mdp_orbits", lambda: graph.mdp_orbits(mdp)


def graphs(folder: Path, nodes: int, learned_nodes: int) -> Calls:
    network = nx.dual_barabasi_albert_graph(nodes, 1, 2, 0.8, seed=0)
    edges, rewards = edge_index_of(network), torch.randn(nodes, dtype=torch.float64)
    nx.write_edgelist(network, folder / "edges.csv", delimiter=",", data=False)
    nx.write_gml(network, folder / "graph.gml")
    (folder / "rewards.csv").write_text("".join(f"{n},{n % 7 / 2}\n" for n in range(nodes)))
    yield "read_graph, CSV", lambda: graph.read_graph(folder / "edges.csv")
    yield "read_graph, GML", lambda: graph.read_graph(folder / "graph.gml")
    yield "read_rewards", lambda: read_rewards(folder / "rewards.csv", range(nodes))
    yield "decompose", lambda: graph.decompose(edges)
    pentagons = nx.rooted_product(nx.cycle_graph(nodes // 50), nx.cycle_graph(5), 0)
    cactus = edge_index_of(nx.convert_node_labels_to_integers(pentagons))
    yield "decompose, pentagons on a ring", lambda: graph.decompose(cactus)
    yield "collapse_motifs", lambda: graph.collapse_motifs(edges)
    data = graph.read_graph(folder / "edges.csv")
    yield "CollapseMotifs", lambda: graph.CollapseMotifs()(data)
    yield "successor_representation", lambda: graph.successor_representation(edges)
    yield "the same, the paper's", lambda: graph.successor_representation(edges, method="paper")
    sr, paper = (graph.successor_representation(edges, method=x) for x in ("exact", "paper"))
    yield "sr @ rewards", lambda: sr @ rewards
    yield "starts @ sr", lambda: rewards @ sr
    yield "sr.rows, 10", lambda: sr.rows(range(10))
    yield "an SR from NetworkX", lambda: graph.successor_representation(network)
    yield "sr.eigenvectors, 5", lambda: sr.eigenvectors(5)
    yield "sr.with_edges, and values", lambda: sr.with_edges([[0, 9], [9, 0]]) @ rewards
    weight = torch.ones(edges.shape[1], dtype=torch.float64, requires_grad=True)
    tracked = graph.successor_representation(edges, edge_weight=weight)
    yield "a gradient in the weights", lambda: (tracked @ rewards).sum().backward()
    yield "eigenoptions, 1", lambda: graph.eigenoptions(edges, rewards)
    successors = graph.SuccessorFeatures(edges, torch.randn(nodes, 8))
    yield "improved_policy", lambda: successors.improved_policy(torch.ones(8))
    yield "greedy_policy", lambda: graph.greedy_policy(edges, rewards)
    yield "policy_iteration", lambda: graph.policy_iteration(edges, rewards, 0.95)
    yield "OptionsAgent()", lambda: graph.OptionsAgent(paper, rewards)
    yield "Graph-v0", lambda: gymnasium.make("symtorch/Graph-v0", graph=edges).reset()
    yield "sample_walk, 10 steps a node", lambda: graph.sample_walk(edges, 10 * nodes)
    few = edge_index_of(network.subgraph(range(learned_nodes)))
    yield "LearnedSR()", lambda: graph.LearnedSR(few)
    learned, walk = graph.LearnedSR(few), graph.sample_walk(few, 10_000)
    yield "its update, 10,000 steps", lambda: learned.update(walk)
    yield "its to_dense", learned.to_dense


def command(folder: Path, line: str) -> Callable[[], object]:
    def call() -> None:
        if "out=" in line:
            shutil.rmtree(folder / line.partition("out=")[2], ignore_errors=True)
        words = [sys.executable, "-m", "symtorch", *line.split()]
        done = subprocess.run(words, cwd=folder, env=ONE_THREAD, capture_output=True, text=True)
        assert done.returncode in (0, 3), done.stderr

    return call


def commands(folder: Path, steps: int, seeds: int, nodes: int) -> Calls:
    network = nx.dual_barabasi_albert_graph(nodes, 1, 2, 0.8, seed=0)
    nx.write_edgelist(network, folder / "edges.txt", data=False)
    (folder / "goal.txt").write_text("0 1\n")
    size = f"steps={steps} seeds={seeds} workers=1"
    lines = {
        "--help": "--help",
        "train": f"train env=symtorch/PaperCartPole-v0 {size} out=dqn",
        "train, tabular": f"train experiment=tabular {size} out=tabular",
        "eval": "eval dqn --episodes 20",
        "compare": "compare dqn",
        "export": "export dqn/seed_0 policy.pt2",
        "verify": f"verify symtorch/PaperCartPole-v0 --steps {5 * steps}",
        "discover": f"discover symtorch/PaperCartPole-v0 --steps {5 * steps}",
        "graph": "graph edges.txt --rewards goal.txt --out=graph",
    }
    yield from ((name, command(folder, line)) for name, line in lines.items())


AREAS: dict[Callable[..., Calls], dict[str, tuple[Any, Any]]] = {
    symmetries: {"side": (3, 19), "order": (12, 720), "rows": (50, 5000), "states": (4, 24)},
    networks: {"side": (3, 19), "order": (6, 72), "rows": (50, 5000)},
    checks: {"size": (4, 12), "steps": (5000, 200_000)},
    dqn: {"size": (4, 20), "seeds": (1, 12), "rows": (1, 5000)},
    sac: {"task": ("InvertedPendulum-v5", "Humanoid-v5"), "seeds": (1, 4), "rows": (1, 5000)},
    goals: {"task": ("PointMaze_Open-v3", "FetchSlide-v4"), "seeds": (1, 4), "rows": (1, 5000)},
    robots: {"pairs": (2, 25), "links": (2, 5)},
    tables: {"points": (5, 31), "side": (6, 150), "steps": (1000, 100_000)},
    graphs: {"nodes": (300, 150_000), "learned_nodes": (60, 3000)},
    commands: {"steps": (1000, 10_000), "seeds": (1, 2), "nodes": (300, 150_000)},
}


BY_NAME = {area.__name__: area for area in AREAS}


def milliseconds(call: Callable[[], object]) -> float:
    """A first call pays for fresh memory, so it counts only where a second would take too long."""
    once = seconds_of(call)
    return 1e3 * (once if once > 2 else min(once, seconds_of(call, int(0.1 / once) or 1)))


def measure(area: Callable[..., Calls], folder: Path) -> None:
    small, large = ({key: pair[i] for key, pair in AREAS[area].items()} for i in (0, 1))
    for _, call in area(folder, **small):
        call()
    quick, slow = ({name: milliseconds(f) for name, f in area(folder, **x)} for x in (small, large))
    rows = [{"call": name, "small": quick[name], "large": slow[name]} for name in quick]
    print_table(f"{area.__name__}, in milliseconds; small is {small}, and large {large}", rows)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_names(parser, BY_NAME)


def run(arguments: argparse.Namespace) -> None:
    one_thread()
    with TemporaryDirectory() as scratch:
        for area in chosen(BY_NAME, arguments.names).values():
            measure(area, Path(scratch))
