"""No field that the symmetry moves is left unmapped in silence."""

import gymnasium
import numpy as np
import pytest
import torch
from tensordict import TensorDict
from torch.testing import assert_close

import symtorch
from symtorch import OrbitAugment, RandomAugment
from tests.symmetry_cases import CASES, transitions

MIRROR, TORQUES, CHAIN = (CASES[name].symmetry for name in ("vector", "continuous", "discrete"))
BATCH = transitions(MIRROR, 6)
IMAGE = RandomAugment(MIRROR)(BATCH, 1)


def without(batch, key):
    return {name: value for name, value in batch.items() if name != key}


@pytest.mark.parametrize(
    ("role", "name"),
    [("obs", name) for name in ("observations", "state", "Obs")]
    + [("action", name) for name in ("actions", "act", "Action")]
    + [
        ("next_obs", name)
        for name in ("next_observations", "obs_next", "new_obs", "obs2", "nextState", "state_")
    ],
)
def test_usual_names_need_no_mapping(role, name):
    out = RandomAugment(MIRROR)(without(BATCH, role) | {name: BATCH[role]}, 1)
    assert_close(out[name], IMAGE[role])


@pytest.mark.parametrize("container", [dict, lambda data: TensorDict(data, batch_size=[6])])
def test_fields_nested_under_next_are_found(container):
    mask = torch.tensor([[True, False, False]] * 6)
    after = {"observation": BATCH["next_obs"], "action_mask": mask, "reward": BATCH["reward"]}
    batch = container({"observation": BATCH["obs"], "action": BATCH["action"], "next": after})
    out = OrbitAugment(MIRROR)(batch)["next"]
    assert_close(out["observation"], torch.cat([BATCH["next_obs"], IMAGE["next_obs"]]))
    assert_close(out["action_mask"], torch.cat([mask, mask.flip(1)]))
    assert_close(out["reward"], BATCH["reward"].repeat(2))
    assert_close(batch["next"]["observation"], BATCH["next_obs"])


def test_the_next_observation_is_found_from_the_name_of_this_one():
    batch = {"pixels": BATCH["obs"], "next": {"pixels": BATCH["next_obs"]}}
    assert_close(
        RandomAugment(MIRROR, {"obs": "pixels"})(batch, 1)["next"]["pixels"], IMAGE["next_obs"]
    )


def test_other_names_go_by_a_mapping():
    batch = {"x": BATCH["obs"], "u": BATCH["action"], "then": {"x": BATCH["next_obs"]}}
    fields = {"obs": "x", "action": "u", "next_obs": ("then", "x")}
    expected = {"x": IMAGE["obs"], "u": IMAGE["action"], "then": {"x": IMAGE["next_obs"]}}
    assert_close(RandomAugment(MIRROR, fields)(batch, 1), expected)


@pytest.mark.parametrize(
    ("symmetry", "drop", "name", "value"),
    [
        (MIRROR, "next_obs", "successor", torch.zeros(6, 5)),
        (MIRROR, None, "successors", torch.zeros(6, 3, 5)),
        (MIRROR, None, "goal", torch.zeros(6, 5)),
        (MIRROR, None, "state", torch.zeros(6, 5)),
        (MIRROR, None, "critic_obs", torch.zeros(6, 9)),
        (MIRROR, "action", "u", torch.zeros(6).long()),
        (MIRROR, "action", "move", torch.zeros(6, 1)),
        (MIRROR, None, "prev_action", torch.zeros(6).long()),
        (MIRROR, None, "target_action_id", torch.zeros(6).long()),
        (MIRROR, None, "legal", torch.ones(6, 3).bool()),
        (MIRROR, None, "info", {"allowed": torch.ones(6, 3)}),
        (MIRROR, None, "action_mask", torch.ones(6, 4)),
        (TORQUES, None, "expert", torch.zeros(6, 3)),
        (TORQUES, None, "q", torch.zeros(6, 3)),
        (CHAIN, "next_obs", "s1", torch.full((6,), 2)),
        (MIRROR, None, "masked_action", torch.zeros(6).long()),
        (TORQUES, None, "adversary_action", torch.zeros(6)),
        (MIRROR, None, "last_move", torch.zeros(6).long()),
        (MIRROR, None, "last_move", [0, 1, 2, 0, 1, 2]),
        (MIRROR, None, "last_move", {"index": np.zeros(6, int)}),
        (MIRROR, None, "desired_goal", torch.zeros(6, 2)),
        (MIRROR, None, "wind", torch.zeros(6)),
        (MIRROR, None, "left_contact", torch.zeros(6).bool()),
        (MIRROR, None, "pixels", torch.zeros(6, 8, 8, 3).byte()),
        (MIRROR, None, "hidden_state", (torch.zeros(6, 16), torch.zeros(6, 16))),
        (MIRROR, None, "action_weights", torch.zeros(6, 3)),
        (MIRROR, None, "infos", [{"side": 1}] * 6),
    ],
)
def test_a_field_with_no_role_is_refused_until_it_is_given_one(symmetry, drop, name, value):
    batch = without(transitions(symmetry, 6), drop) | {name: value}
    for kind in RandomAugment, OrbitAugment:
        with pytest.raises(ValueError, match=f"{name}.* has no role"):
            kind(symmetry)(batch)
    assert RandomAugment(symmetry, {"unchanged": name})(batch)[name] is value


@pytest.mark.parametrize(("steps", "name"), [(2, "bootstrap"), (5, "last_obs")])
def test_one_observation_beside_a_sequence_is_not_taken_for_numbers(steps, name):
    batch = transitions(MIRROR, 6, steps) | {"weight": torch.zeros(6, steps), name: BATCH["obs"]}
    with pytest.raises(ValueError, match=f"'{name}' has no role"):
        RandomAugment(MIRROR)(batch)
    out = RandomAugment(MIRROR, {"obs": ["obs", name]})(batch, 1)
    assert_close(out[name], IMAGE["obs"])


@pytest.mark.parametrize("kind", [RandomAugment, OrbitAugment])
def test_a_tensordict_keeps_its_text_and_the_names_of_its_dimensions(kind):
    rows = [TensorDict(obs=obs, note=str(i)) for i, obs in enumerate(BATCH["obs"])]
    batch = torch.stack(rows).refine_names("row")
    out = kind(MIRROR)(batch)
    assert out.names == ["row"]
    assert list(out["note"]) == list("012345") * (len(out) // 6)
    assert_close(out["obs"][:6, 4], BATCH["obs"][:, 4])


def test_a_later_batch_is_checked_as_the_first_was():
    augment = RandomAugment(MIRROR)
    augment(BATCH | {"weight": torch.zeros(6), "note": list("abcdef")})
    with pytest.raises(ValueError, match=r"fields={'obs': \['obs', 'weight'\]}"):
        augment(BATCH | {"weight": torch.zeros(6, 5), "note": list("abcdef")})
    with pytest.raises(ValueError, match="'note' has no role"):
        augment(BATCH | {"weight": torch.zeros(6), "note": list(range(6))})


@pytest.mark.parametrize("symmetry", [MIRROR, TORQUES, CHAIN])
def test_numbers_about_a_row_pass_unchanged(symmetry):
    names = ("advantages", "action_log_prob", "state_value", "mask", "index", "importance")
    names += ("is_weights", "old_values", "logp_old", "value_target", "TD-error", "episode_return")
    extra = {name: torch.randn(6) for name in names} | {"step_count": torch.ones(6, 1).long()}
    out = RandomAugment(symmetry)(transitions(symmetry, 6) | extra)
    assert all(out[name] is value for name, value in extra.items())


@pytest.mark.parametrize(
    "symmetry", [CASES["scaling"].symmetry, MIRROR.dynamics_only(lambda *_: 0, lambda *_: 0)]
)
def test_returns_are_refused_where_rewards_change(symmetry):
    with pytest.raises(ValueError, match="'returns' depends on rewards"):
        RandomAugment(symmetry)(transitions(symmetry, 6) | {"returns": torch.ones(6)})


def test_returns_scale_when_listed_as_rewards():
    symmetry = CASES["scaling"].symmetry
    batch = transitions(symmetry, 6) | {"returns": torch.ones(6)}
    out = RandomAugment(symmetry, {"reward": ["reward", "returns"]})(batch, torch.ones(1))
    assert_close(out["returns"], torch.full((6,), 2.0).exp())


def test_each_named_observation_has_its_next_one_found():
    batch = BATCH | {"goal": BATCH["obs"], "next_goal": BATCH["next_obs"]}
    out = RandomAugment(MIRROR, {"obs": ["obs", "goal"]})(batch, 1)
    assert_close((out["next_obs"], out["next_goal"]), (IMAGE["next_obs"],) * 2)


def test_a_tensordicts_python_objects_are_refused_too():
    batch = torch.stack([TensorDict(obs=obs).set_non_tensor("side", 1) for obs in BATCH["obs"]])
    with pytest.raises(ValueError, match="'side' has no role"):
        RandomAugment(MIRROR)(batch)


def test_a_gaussians_centre_takes_signs_and_its_scale_does_not():
    row = torch.tensor([[1.0, 2.0, 3.0]] * 6)
    out = RandomAugment(TORQUES)(transitions(TORQUES, 6) | {"loc": row, "scale": row}, 1)
    assert (out["loc"][0].tolist(), out["scale"][0].tolist()) == ([2, 1, -3], [2, 1, 3])


def test_discrete_actions_may_be_a_column():
    out = OrbitAugment(MIRROR)(BATCH | {"action": BATCH["action"][:, None]})
    assert_close(out["action"], torch.cat([BATCH["action"], IMAGE["action"]])[:, None])


@pytest.mark.parametrize(
    ("fields", "batch", "cause"),
    [
        ({"next_ob": "x"}, BATCH, "did you mean 'next_obs'"),
        ({"action": "acton"}, BATCH, "did you mean 'action'"),
        (None, {"x": BATCH["obs"]}, "no observations"),
        (None, list(BATCH.values()), "dict, named tuple or TensorDict"),
    ],
)
def test_a_wrong_mapping_is_refused(fields, batch, cause):
    with pytest.raises(ValueError, match=cause):
        RandomAugment(MIRROR, fields)(batch)


def test_a_part_of_a_tuple_observation_is_not_taken_for_the_next_observation():
    parts = gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(3)] * 3)
    swap = {"generators": [{"obs": [{"swap": [0, 1]}, {}, {}], "action": {}}]}
    symmetry = symtorch.load_symmetry(swap, symtorch.Spaces(parts, gymnasium.spaces.Discrete(2)))
    obs = tuple(torch.zeros(3, 1, dtype=torch.long))
    mapped = symtorch.RandomAugment(symmetry)({"obs": obs, "next_obs": obs}, 1)
    assert [torch.cat(each).tolist() for each in mapped.values()] == [[1, 0, 0]] * 2
