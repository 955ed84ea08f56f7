"""The contract of both augmentation modules, on every kind of space and symmetry."""

import copy
import pickle
from collections import namedtuple
from dataclasses import make_dataclass

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from hypothesis import given, settings
from hypothesis import strategies as st
from tensordict import TensorDict
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map

import symtorch
from symtorch import OrbitAugment, RandomAugment
from tests.composed_cases import COMPOSED
from tests.symmetry_cases import CASES, FAMILIES, FINITE, transitions

ROWS = 12
PAIRS = [(RandomAugment, name) for name in CASES] + [(OrbitAugment, name) for name in FINITE]
contract = pytest.mark.parametrize(("kind", "name"), PAIRS)
both = pytest.mark.parametrize("kind", [RandomAugment, OrbitAugment])
Transition = namedtuple("Transition", "obs action reward next_obs terminated")
Sample = make_dataclass("Sample", Transition._fields, frozen=True)
MIRROR = CASES["vector"].symmetry


def seeded():
    return torch.Generator().manual_seed(0)


def build(kind, symmetry, **options):
    if kind is RandomAugment:
        options["generator"] = seeded()
    return kind(symmetry, **options)


def rows_and_elements(kind, symmetry, rows):
    """For each row of the output, the input's row and the element that should have mapped it."""
    if kind is RandomAugment:
        return list(enumerate(symmetry.draw((rows,), seeded()).tolist()))
    return [(row, element) for element in range(symmetry.order) for row in range(rows)]


def assert_mapped(name, element, before, after):
    """Compare one transition with what the case's own NumPy function makes of it."""
    before, after = (tree_map(lambda x: x.detach().numpy(), each) for each in (before, after))
    obs, action = CASES[name].by_hand(element, before["obs"], before["action"])
    next_obs, _ = CASES[name].by_hand(element, before["next_obs"], before["action"])
    reward = before["reward"] * (np.exp(2 * element[0]) if name == "scaling" else 1)
    expected = before | {"obs": obs, "action": action, "next_obs": next_obs, "reward": reward}
    for key, value in expected.items():
        for ours, theirs in zip(tree_leaves(after[key]), tree_leaves(value), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, err_msg=key)


def at(batch, *index):
    return tree_map(lambda x: x[index], batch)


@contract
def test_each_row_is_mapped_by_one_element_and_other_fields_follow(kind, name):
    symmetry = CASES[name].symmetry
    batch = transitions(symmetry, ROWS) | {"weight": torch.randn(ROWS, 1)}
    out, plan = build(kind, symmetry)(batch), rows_and_elements(kind, symmetry, ROWS)
    assert list(out) == list(batch)
    assert {len(x) for x in tree_leaves(out)} == {len(plan)}
    for position, (row, element) in enumerate(plan):
        assert_mapped(name, element, at(batch, row), at(out, position))


@contract
@pytest.mark.parametrize("row_dim", [0, 1])
def test_a_sequence_shares_one_element(kind, name, row_dim):
    symmetry, step = CASES[name].symmetry, -1 if row_dim else 1
    batch = transitions(symmetry, *(5, 2)[::step])
    out = build(kind, symmetry, row_dim=row_dim)(batch)
    for position, (row, element) in enumerate(rows_and_elements(kind, symmetry, 5)):
        for time in range(2):
            before, after = at(batch, *(row, time)[::step]), at(out, *(position, time)[::step])
            assert_mapped(name, element, before, after)


@contract
def test_dtypes_are_kept_and_the_input_is_untouched(kind, name):
    symmetry = CASES[name].symmetry
    narrow = {torch.float32: torch.bfloat16, torch.int64: torch.int32, torch.int8: torch.bool}
    usual = transitions(symmetry, ROWS)
    for batch in usual, tree_map(lambda x: x.to(narrow.get(x.dtype, x.dtype)), usual):
        before = copy.deepcopy(batch)
        out = build(kind, symmetry)(batch)
        assert tree_map(lambda x: x.dtype, out) == tree_map(lambda x: x.dtype, batch)
        assert_close(batch, before, rtol=0, atol=0)


@pytest.mark.parametrize(("kind", "name"), [pair for pair in PAIRS if "image" not in pair[1]])
def test_the_device_is_kept(kind, name):
    symmetry = CASES[name].symmetry
    out = build(kind, symmetry)(tree_map(lambda x: x.to("meta"), transitions(symmetry, ROWS)))
    assert all(x.is_meta for x in tree_leaves(out))


@contract
def test_every_container_gives_the_same_result(kind, name):
    symmetry = CASES[name].symmetry
    batch = transitions(symmetry, ROWS)
    expected = build(kind, symmetry)(batch)
    as_tuple = build(kind, symmetry)(Transition(**batch))
    assert type(as_tuple) is Transition
    assert_close(as_tuple._asdict(), expected)
    arrays = tree_map(lambda x: x.numpy()[::-1].copy()[::-1], batch)
    out = vars(build(kind, symmetry)(Sample(**arrays)))
    assert {type(x) for x in tree_leaves(out)} == {np.ndarray}
    assert_close(tree_map(torch.tensor, out), expected)
    if name != "tuple":  # A TensorDict cannot hold a tuple of tensors.
        locked = TensorDict(batch, batch_size=[ROWS]).lock_()
        out = build(kind, symmetry)(locked)
        assert out.batch_size == expected["reward"].shape
        assert_close(out.to_dict(), expected)
        assert_close(locked.to_dict(), batch)


@pytest.mark.parametrize(
    ("kind", "name"),
    [pair for pair in PAIRS if isinstance(CASES[pair[1]].symmetry.action_space, Discrete)],
)
def test_masks_and_one_hot_actions_follow_the_action(kind, name):
    symmetry = CASES[name].symmetry
    batch, space = transitions(symmetry, ROWS), symmetry.action_space
    hot = torch.nn.functional.one_hot(batch["action"] - int(space.start), int(space.n))
    batch |= {"action_mask": hot.bool(), "next_action_mask": hot, "visits": hot.float()}
    batch["next_action"] = hot
    out = build(kind, symmetry, fields={"action_indexed": "visits"})(batch)
    for key in ("action_mask", "next_action_mask", "visits", "next_action"):
        assert_close(out[key].long().argmax(1) + int(space.start), out["action"])


@contract
def test_gradients_are_those_of_the_map(kind, name):
    symmetry = CASES[name].symmetry
    if isinstance(symmetry.observation_space, gymnasium.spaces.Box):
        batch = transitions(symmetry, 3)
        obs = batch["obs"].double().requires_grad_()
        mapped = lambda x: build(kind, symmetry)(batch | {"obs": x})["obs"]  # noqa: E731
        direction, weights = torch.randn_like(obs), torch.randn_like(mapped(obs))
        (gradient,) = torch.autograd.grad(mapped(obs), obs, weights)
        change = mapped(obs + direction) - mapped(obs)
        assert_close((gradient * direction).sum(), (weights * change).sum())
    batch = transitions(symmetry, 3)
    batch["reward"].requires_grad_()
    assert build(kind, symmetry)(batch)["reward"].requires_grad


@contract
def test_one_compiled_graph_gives_the_eager_result(kind, name):
    torch.compiler.reset()
    symmetry = CASES[name].symmetry
    batch, eager = transitions(symmetry, ROWS), build(kind, symmetry)
    compiled = torch.compile(build(kind, symmetry), backend="eager", fullgraph=True)
    for _ in range(2):
        assert_close(compiled(batch), eager(batch))


def test_inductor_draws_anew_each_call_and_passes_gradients():
    torch.compiler.reset()
    batch = transitions(MIRROR, ROWS)
    batch["obs"].requires_grad_()
    eager, inner = (
        torch.nn.Sequential(build(RandomAugment, MIRROR), OrbitAugment(MIRROR)) for _ in range(2)
    )
    compiled = torch.compile(inner, fullgraph=True)
    for _ in range(2):
        ours, theirs = compiled(batch), eager(batch)
        assert_close(ours, theirs)
        assert_close(
            *(torch.autograd.grad(x["obs"][:ROWS].sum(), batch["obs"]) for x in (ours, theirs))
        )


@both
def test_compiled_modules_take_named_tuples_and_new_batch_sizes(kind):
    torch.compiler.reset()
    eager = build(kind, MIRROR)
    compiled = torch.compile(build(kind, MIRROR), backend="aot_eager", fullgraph=True)
    for rows in (4, 7, 9):
        batch = Transition(**transitions(MIRROR, rows))
        assert_close(compiled(batch), eager(batch))


@both
def test_compiled_modules_take_tensordicts(kind):
    torch.compiler.reset()
    batch = TensorDict(transitions(MIRROR, ROWS), batch_size=[ROWS])
    out = torch.compile(build(kind, MIRROR), backend="eager")(batch)
    assert_close(out.to_dict(), build(kind, MIRROR)(batch).to_dict())


def test_every_image_of_a_grid_transition_is_one_that_the_simulator_makes():
    env = gymnasium.make("symtorch/GridGoal-v0").unwrapped
    obs = np.array([env.reset(seed=seed)[0] for seed in range(8)])

    def step(planes, action):
        env.agent, env.goal = (divmod(int(plane.argmax()), 7) for plane in planes)
        return torch.tensor(env.step(int(action))[0])

    batch = {"obs": torch.tensor(obs), "action": torch.arange(8) % 4}
    batch["next_obs"] = torch.stack(list(map(step, *batch.values(), strict=True)))
    out = OrbitAugment(symtorch.known_symmetry(env))(batch)
    assert len(out["obs"].unique(dim=0)) > 32
    assert_close(
        out["next_obs"], torch.stack(list(map(step, out["obs"], out["action"], strict=True)))
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(FINITE)), st.integers(0, 130))
def test_the_orbit_is_the_random_map_by_each_element_in_turn(name, rows):
    symmetry = FINITE[name].symmetry
    batch = tree_map(lambda x: x[torch.arange(rows) % 7], transitions(symmetry, 7))
    images = [RandomAugment(symmetry)(batch, element) for element in range(symmetry.order)]
    assert_close(OrbitAugment(symmetry)(batch), tree_map(lambda *xs: torch.cat(xs), *images))


def test_many_images_are_mapped_piece_by_piece_to_the_same_orbit():
    obs = torch.randint(256, (3600, 20, 20, 3), dtype=torch.uint8)
    out = OrbitAugment(CASES["image turn"].symmetry)({"obs": obs})["obs"]
    assert torch.equal(out, torch.cat([obs.rot90(turns, (1, 2)) for turns in range(4)]))


def test_observations_may_run_one_step_longer_than_actions():
    batch = {"obs": torch.randn(ROWS, 4, 5), "action": torch.zeros(ROWS, 3, dtype=torch.long)}
    out = RandomAugment(MIRROR)(batch, torch.ones(ROWS, dtype=torch.long))
    assert (out["action"] == 2).all()
    assert_close(out["obs"][..., 0], -batch["obs"][..., 0])


def test_a_map_that_sees_the_state_gets_the_observation_of_each_action():
    batch = {"obs": torch.randn(ROWS, 4, 3), "action": torch.zeros(ROWS, 3, 2)}
    out = RandomAugment(CASES["state-dependent"].symmetry)(batch, 1)
    assert_close(out["action"], 2 * batch["obs"][:, :3, :1].expand(-1, -1, 2))


def test_lists_arrays_and_constants_follow_the_orbit():
    extra = {"note": ["a", "b"], "index": np.array([7, 9]), "gamma": 0.9, "discounts": None}
    out = OrbitAugment(MIRROR)(transitions(MIRROR, 2) | extra)
    assert (out["note"], out["index"].tolist()) == (["a", "b"] * 2, [7, 9] * 2)
    assert (out["gamma"], out["discounts"]) == (0.9, None)


def test_elements_are_uniform_in_training_and_evaluation_mode_alike():
    augment = build(RandomAugment, CASES["quarter turn"].symmetry).eval()
    batch = {"obs": torch.zeros(4000, 2, 3, 3), "action": torch.zeros(4000, dtype=torch.long)}
    assert (augment(batch)["action"].bincount() - 1000).abs().max() < 100


def test_a_copy_or_a_state_dict_continues_the_same_draws():
    batch, augment, restored = transitions(MIRROR, 64), RandomAugment(MIRROR), RandomAugment(MIRROR)
    first = augment(batch)
    restored.load_state_dict(augment.state_dict())
    twins = restored, copy.deepcopy(augment), pickle.loads(pickle.dumps(augment))
    second = augment(batch)
    assert not torch.equal(first["obs"], second["obs"])
    for twin in twins:
        assert_close(twin(batch), second)


@both
def test_a_symmetry_of_the_dynamics_relabels_mapped_rows(kind):
    symmetry = MIRROR.dynamics_only(lambda s, a, n: n[..., 0] + a, lambda s, a, n: n[..., 0] > 0)
    batch = transitions(symmetry, ROWS)
    batch["truncated"] = torch.arange(ROWS) < 3
    batch["done"] = batch["terminated"] | batch["truncated"]
    out = build(kind, symmetry)(batch)
    rows, elements = torch.tensor(rows_and_elements(kind, symmetry, ROWS)).T
    position, moved = out["next_obs"][:, 0], elements == 1
    assert_close(out["reward"], (position + out["action"]).where(moved, batch["reward"][rows]))
    assert_close(out["terminated"], (position > 0).where(moved, batch["terminated"][rows]))
    assert_close(out["done"], out["terminated"] | out["truncated"])
    with pytest.raises(ValueError, match=r"relabelling needs fields for \['reward'"):
        build(kind, symmetry)({key: x for key, x in batch.items() if key != "reward"})


@pytest.mark.parametrize("name", COMPOSED)
def test_images_under_a_group_that_is_never_listed_are_steps_of_the_task(name):
    case = COMPOSED[name]
    symmetry = case.load()
    batch = {key: x for key, x in transitions(symmetry, ROWS).items() if key != "terminated"}
    batch["next_obs"], batch["reward"] = case.task(batch["obs"], batch["action"])
    for kind in (RandomAugment, OrbitAugment)[: 1 + symmetry.can_list]:
        out = build(kind, symmetry)(batch)
        assert len(out["reward"]) == ROWS * (symmetry.order if kind is OrbitAugment else 1)
        pairs = zip(tree_leaves(out), tree_leaves(batch), strict=True)
        assert any(not torch.equal(mapped[-ROWS:], given) for mapped, given in pairs)
        assert_close(
            case.task(out["obs"], out["action"]),
            (out["next_obs"], out["reward"]),
            atol=1e-4,
            rtol=0,
        )


def test_a_permutation_compiles_relabels_and_maps_sequences():
    torch.compiler.reset()
    symmetry = (
        COMPOSED["servers"].load(rows=3).dynamics_only(lambda s, a, n: a, lambda s, a, n: a == 0)
    )
    batch = transitions(symmetry, 2, 5)
    out = OrbitAugment(symmetry, row_dim=1)(batch)
    assert_close(out["reward"], torch.cat([batch["reward"], out["action"][:, 5:]], 1))
    symmetry = COMPOSED["servers"].load(rows=10)
    batch, eager = transitions(symmetry, ROWS), build(RandomAugment, symmetry)
    compiled = torch.compile(build(RandomAugment, symmetry), backend="eager", fullgraph=True)
    assert_close(compiled(batch), eager(batch))
    with pytest.raises(ValueError, match="at most 1,024 elements"):
        OrbitAugment(symmetry)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_orbit_of_an_infinite_group_is_refused(name):
    with pytest.raises(ValueError, match="needs a finite group"):
        OrbitAugment(FAMILIES[name].symmetry)


@both
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"next_obs": torch.zeros(4, 6)}, r"'next_obs' does not fit.*ends in \(5,\)"),
        ({"next_obs": [[0.0] * 5] * 4}, "expected a tensor or a NumPy array"),
        ({"next_obs": torch.zeros(3, 5)}, "4 rows"),
        ({"action": torch.zeros(1, dtype=torch.long)}, "4 rows"),
        ({"action": torch.tensor([0, 1, 2, 3])}, r"outside Discrete\(3\)"),
        ({"action": torch.tensor([0, 1, 2, -1])}, r"outside Discrete\(3\)"),
        ({"obs": torch.zeros(5), "next_obs": None, "action": None}, "lacks dimension 0"),
    ],
)
def test_a_batch_that_does_not_fit_is_refused_with_the_cause(kind, change, cause):
    batch = transitions(MIRROR, 4) | change
    with pytest.raises(ValueError, match=cause):
        kind(MIRROR)(batch)
