"""Where a task says which of its actions are legal."""

from collections.abc import Mapping
from typing import Any

import numpy as np

MASK_KEY = "action_mask"


def legal_actions(obs: Any, info: Mapping[str, Any] | None = None) -> np.ndarray | None:
    """The task's action mask as booleans, from `info` or a key of `obs`; None if it gives none.

    Gymnasium's tuple of masks for a MultiDiscrete space is joined end to end, as logits are.
    """
    mask = info.get(MASK_KEY) if info else None
    if mask is None and isinstance(obs, dict):
        mask = obs.get(MASK_KEY)
    if mask is None:
        return None
    if isinstance(mask, tuple) and np.ndim(mask[0]):
        mask = np.concatenate(mask, axis=-1)
    return np.array(mask, dtype=bool)
