"""The names under which trainers keep the fields of a batch.

A name is matched whole, in lower case and without underscores: `("next", "obs")` is "nextobs".
"""

from collections.abc import Iterable

from symtorch.batches import Key

# `action_indexed` fields have an entry for each Discrete choice, and `per_entry` ones for each
# entry of any other action. `returns` and `unchanged` fields are one number a step; only a symmetry
# that changes rewards moves the first kind.
PRESETS: dict[str, dict[str, str]] = {
    "usual": {
        "obs": "obs observation observations state states",
        "action": "action actions act acts",
        "reward": "next_reward reward rewards rew rews r",
        "terminated": "next_terminated terminated terminations terminal terminals",
        "truncated": "next_truncated truncated truncations",
        "done": "next_done done dones",
        "action_indexed": "action_mask action_masks mask masks legal_actions avail_actions logits "
        "probs log_probs action_probs policy pi q q_values action_value action_values",
        "per_entry": "action_mask action_masks scale std log_std",
        "returns": "return returns ret rets return_to_go returns_to_go rtg value values val v q "
        "q_value q_values value_pred value_preds advantage advantages adv advs gae td td_error "
        "td_errors delta",
        "unchanged": "discount gamma importance weight weights w priority priorities mask masks "
        "valid not_done log_pi neg_log_p index indices indexes idx idxs id ids row t step steps "
        "time timestep timesteps episode episode_id episode_length length lengths env_id n_steps "
        "is_first is_last is_terminal success is_success",
    },
    "TorchRL": {
        "obs": "pixels",
        "returns": "state_value action_value chosen_action_value state_action_value",
        "unchanged": "traj_ids traj_count step_count is_init steps_to_next_obs nonterminal "
        "policy_version",
    },
    "Stable-Baselines3": {"unchanged": "discounts episode_start episode_starts"},
    "RLlib": {
        "terminated": "terminateds",
        "truncated": "truncateds",
        "returns": "vf_preds values_bootstrapped",
        "unchanged": "eps_id unroll_id agent_index batch_indexes seq_lens loss_mask",
    },
    "Minari": {"action_indexed": "infos_action_mask"},
    "D4RL": {"truncated": "timeouts"},
}
# These words say which value or step is meant, or where it is kept, and not what it is.
_QUALIFIERS = ("old", "new", "next", "target", "targets", "collector", "info", "infos")
# A real number whose name ends in one of these words is that measure, as in `sample_log_prob`.
_MEASURES = {
    "returns": "reward rewards return returns advantage advantages",
    "unchanged": "weight weights priority priorities discount discounts entropy prob probs "
    "probability probabilities logp logprob logprobs",
}


def spelling(key: Key) -> str:
    """A key as names are compared. A trailing underscore, as in `state_`, reads as "next"."""
    name = _path(key)
    return (name + "next" * name.endswith("_")).replace("_", "")


def next_forms(names: Iterable[str]) -> tuple[str, ...]:
    """The spellings of the same fields one step later."""
    forms = ("next{}", "{}next", "new{}", "{}2", "{}tp1", "{}prime")
    return tuple(form.format(name) for name in names for form in forms)


def _names(kind: str) -> tuple[str, ...]:
    return tuple(spelling(name) for each in PRESETS.values() for name in each.get(kind, "").split())


def _path(key: Key) -> str:
    name = "_".join(map(str, key)) if isinstance(key, tuple) else str(key)
    return name.lower().replace("-", "_").replace(" ", "_")


# A role that the user does not name goes to the first of these names that the batch has.
USUAL_NAMES = {
    "obs": _names("obs"),
    "action": _names("action"),
    "next_obs": next_forms(_names("obs")),
    "next_action": next_forms(_names("action")),
    **{role: _names(role) for role in ("reward", "terminated", "truncated", "done")},
}
PER_CHOICE, PER_ENTRY = _names("action_indexed"), _names("per_entry")
_NUMBERS = {
    "returns": _names("returns") + _names("reward"),
    "unchanged": _names("unchanged") + _names("terminated") + _names("truncated") + _names("done"),
}


def kind_of_number(key: Key, real: bool) -> str | None:
    """What its name says of one number a step: "returns", "unchanged" or nothing."""
    words = [word for word in _path(key).split("_") if word and word not in _QUALIFIERS] or [""]
    for kind, names in _NUMBERS.items():
        known = spelling(key) in names or "".join(words) in names
        if known or (real and words[-1] in _MEASURES[kind].split()):
            return kind
    return None
