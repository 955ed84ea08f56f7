import csv
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from symtorch.cli import main

CONFIG = Path(__file__).parents[2] / "configs" / "paper_motif_sr.yaml"


def test_table_1_has_the_papers_storage_and_an_exact_method_that_needs_no_more(tmp_path, capsys):
    assert main(["train", str(CONFIG), "rewards=10", f"out={tmp_path}"]) == 0
    with (tmp_path / "table.csv").open() as file:
        table = {(row["generator"], row["method"]): row for row in csv.DictReader(file)}
    for generator, published in (("barabasi_albert", 0.336), ("watts_strogatz", 0.943)):
        paper, exact = table[generator, "paper"], table[generator, "exact"]
        assert float(paper["storage"]) == pytest.approx(published, abs=0.02)
        assert 0 < float(paper["tv"]) < 0.03
        assert float(exact["storage"]) <= float(paper["storage"])
        assert float(exact["tv"]) == 0
        assert float(exact["value_error"]) < 1e-18
    assert "33.6% ± 7.7%" in capsys.readouterr().out
    assert (tmp_path / "motifs.png").read_bytes().startswith(b"\x89PNG")
    assert len(EventAccumulator(str(tmp_path)).Reload().Scalars("tv/watts_strogatz/paper")) == 100
