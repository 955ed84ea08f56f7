import subprocess
import sys

import pytest

from symtorch.jit import jit


def modules_after(program):
    script = f"import sys\ntry:\n    {program}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


@pytest.mark.parametrize("command", [[], ["train"]])
def test_help_answers_without_torch(command):
    loaded = modules_after(f"from symtorch.cli import main; main({[*command, '--help']})")
    assert "symtorch.cli" in loaded
    assert "torch" not in loaded


def test_the_augmentation_modules_need_nothing_else_heavy():
    loaded = modules_after("from symtorch import RandomAugment, known_symmetry")
    assert not loaded & {"numba", "scipy", "torch_geometric", "igraph", "matplotlib", "tensorboard"}


def test_compiled_code_runs_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert jit(lambda x: x + 1)(1) == 2
