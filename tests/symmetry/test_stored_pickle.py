"""Stable-Baselines3 pickles a symmetry into a saved model, so a release's pickle must open."""

import gzip
import pickle
from pathlib import Path

import torch

from symtorch import OrbitAugment, RandomAugment

STORED = Path(__file__).parent / "stored/mirror.pickle.gz"


def test_a_pickled_symmetry_maps_every_kind_of_leaf_as_it_did():
    mirror = pickle.loads(gzip.decompress(STORED.read_bytes()))
    image, point = torch.arange(1024).view(1, 32, 32).byte(), torch.tensor([[1.0, 0]])
    batch = {"obs": {"image": image, "point": point, "speed": point}, "action": torch.tensor([0])}
    obs = {"image": image.flip(2), "point": torch.tensor([[0.6, 0.8]]), "speed": -point}
    expected = {"obs": obs, "action": torch.tensor([2])}
    torch.testing.assert_close(RandomAugment(mirror)(batch, torch.tensor([1])), expected)
    assert OrbitAugment(mirror)(batch)["action"].tolist() == [0, 2]
