"""Action noise that follows a symmetry: a joint explores as much as its mirror image does."""

import math

import numpy as np
import torch
from rsl_rl.modules import Distribution, GaussianDistribution, HeteroscedasticGaussianDistribution
from torch import Tensor, nn
from torch.nn.utils import parametrize

from symtorch.nn import EquivariantLinear
from symtorch.nn.features import Kinds, Pool, action_links
from symtorch.symmetry import FiniteSymmetry, SymmetryError
from symtorch.symmetry.table import Table


def output_kinds(distribution: Distribution | None) -> Kinds:
    """What an actor's last layer gives its distribution."""
    if distribution is None or type(distribution) is GaussianDistribution:
        return "action"
    if type(distribution) is HeteroscedasticGaussianDistribution:
        return "action", "std"
    raise SymmetryError(
        "an equivariant actor needs a GaussianDistribution or a "
        f"HeteroscedasticGaussianDistribution, not a {type(distribution).__name__}"
    )


@torch.no_grad()
def tie_noise(
    distribution: Distribution | None, group: FiniteSymmetry, last: EquivariantLinear
) -> None:
    """Tie a learned std; or start one that the `last` layer gives at `init_std`, as rsl_rl does."""
    if distribution is None:
        return
    in_logs, links = distribution.std_type == "log", action_links(group)
    if isinstance(distribution, HeteroscedasticGaussianDistribution):
        start = math.log(distribution.init_std + 1e-7) if in_logs else distribution.init_std
        last.weight[len(links) :] = 0
        last.bias[-len(set(links)) :] = start
    else:
        name = "log_std_param" if in_logs else "std_param"
        parametrize.register_parametrization(distribution, name, _SharedStd(group, links, in_logs))


class _SharedStd(nn.Module):
    """One std for each set of linked actions, in each one's own unit where their scales differ."""

    def __init__(self, group: FiniteSymmetry, links: np.ndarray, in_logs: bool) -> None:
        super().__init__()
        units = group.action.matrices().square().sum(2).mean(0).sqrt().numpy()
        self.pool, self.in_logs = Pool(links), in_logs
        self.units = Table(np.log(units) if in_logs else units)

    def forward(self, free: Tensor) -> Tensor:
        units = self.units.on(free.device, free.dtype)
        return self.pool(free) + units if self.in_logs else self.pool(free) * units
