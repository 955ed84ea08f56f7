"""Runs that a release wrote must open in every later one. Never rewrite these files."""

import json
import shutil
from pathlib import Path

import pytest

import symtorch
from symtorch.cli import main

FORMAT_1 = Path(__file__).parent / "stored/format_1"


def test_a_format_1_policy_gives_the_values_that_it_gave():
    q = symtorch.load_policy(FORMAT_1).q_values([0.1, 0.2, 0.03, -0.4])
    assert q.tolist() == pytest.approx([77.4608, 83.3258], abs=1e-3)


def test_a_format_1_checkpoint_resumes(tmp_path):
    out = shutil.copytree(FORMAT_1, tmp_path / "run")
    assert main(["train", f"out={out}", "resume=true", "steps=180"]) == 0
    (before,), (after,) = (
        json.loads((each / "summary.json").read_text())["seeds"] for each in (FORMAT_1, out)
    )
    assert after["evaluations"][:-1] == before["evaluations"]
    assert after["updates"] > before["updates"]
