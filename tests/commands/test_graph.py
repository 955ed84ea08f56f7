import csv

import pytest

from symtorch.cli import main
from tests.graph.graphs import hexagons


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "star.csv").write_text("hub,zed\nhub,=sum\nhub,Åsa\n", encoding="utf-8")
    (tmp_path / "values.csv").write_text("node,reward\nzed,9\n")


def test_values_and_policy_come_under_the_files_own_ids(tmp_path, capsys):
    assert main(["graph", "star.csv", "--rewards", "values.csv", "--gamma", "0.5"]) == 0
    summary = " ".join(capsys.readouterr().out.split())
    assert "undirected by default" in summary and "orbits 2" in summary and "order 6" in summary
    (out,) = (tmp_path / "runs").iterdir()
    with (out / "values.csv").open(encoding="utf-8") as file:
        rows = {
            row["node"]: (float(row["value"]), row["next_node"]) for row in csv.DictReader(file)
        }
    expected = {"hub": (2, "zed"), "zed": (10, "hub"), "'=sum": (1, "hub"), "Åsa": (1, "hub")}
    assert rows == {node: (pytest.approx(value), move) for node, (value, move) in expected.items()}
    assert (out / "motifs.png").read_bytes().startswith(b"\x89PNG")


def test_a_graph_without_symmetry_is_drawn_too(tmp_path, capsys):
    (tmp_path / "chain.txt").write_text("1 2\n2 3\n")
    assert main(["graph", "chain.txt", "--directed", "--out", "chain"]) == 0
    assert "directed as asked" in capsys.readouterr().out
    assert [path.name for path in (tmp_path / "chain").iterdir()] == ["motifs.png"]


def test_a_map_is_drawn_with_its_values_fields_and_eigenvectors(tmp_path):
    (tmp_path / "u.map").write_text("type octile\nheight 2\nwidth 3\nmap\n.@.\n...\n")
    (tmp_path / "cost.csv").write_text("node;reward\n0_0;-1,5\n")
    options = "--rewards cost.csv --decimal , --terminal 2_0 --gamma 1 --out u"
    assert main(["graph", "u.map", *options.split()]) == 0
    pictures = {path.stem for path in (tmp_path / "u").glob("*.png")}
    assert pictures == {"motifs", "values", "place_fields", "eigenvectors"}
    with (tmp_path / "u/values.csv").open() as file:
        rows = {row["node"]: row for row in csv.DictReader(file)}
    assert float(rows["0_0"]["value"]) == pytest.approx(-6)  # a walk starts from there four times
    assert [rows[cell]["next_node"] for cell in ("1_1", "2_0")] == ["2_1", "2_0"]


def test_values_are_written_though_the_symmetry_is_past_the_limit(tmp_path, capsys):
    edges = hexagons(4000, closed=True).T.tolist()
    (tmp_path / "ring.txt").write_text("".join(f"{a} {b}\n" for a, b in edges))
    (tmp_path / "goal.txt").write_text("0 1\n")
    assert main(["graph", "ring.txt", "--rewards", "goal.txt", "--out", "ring"]) == 0
    assert "independent symmetries" in capsys.readouterr().out
    assert len((tmp_path / "ring/values.csv").read_text().splitlines()) == 24_001


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["star.csv", "--terminal", "zeb"], "no node zeb"),
        (["star.csv", "--gamma", "1"], "gamma"),
        (["star.csv", "--rewards", "values.csv", "--out", "."], "would be overwritten"),
    ],
)
def test_bad_input_is_reported_and_nothing_is_written(tmp_path, capsys, arguments, cause):
    assert main(["graph", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 2
