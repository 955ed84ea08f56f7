"""Show a graph's symmetry, evaluate a reward on it, and draw both.

FILE is an edge list, Matrix Market, GML, GraphML, Pajek, DIMACS or grid map, gzipped or not. A
reward file has a node and its reward on each row; a node that it leaves out gets 0. For a map,
the values, the policy, place fields and eigenvectors are drawn too.

examples:
  symtorch graph power.gml
  symtorch graph roads.csv --directed --rewards goals.csv --gamma 0.95 --out roads
  symtorch graph rooms.map --rewards goals.csv --terminal 30_30
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--rewards", type=Path, help="write values.csv for this reward file")
    parser.add_argument("--gamma", type=float, default=0.99, help="the discount (default: 0.99)")
    parser.add_argument(
        "--terminal", nargs="+", default=[], metavar="ID", help="the nodes where a walk ends"
    )
    parser.add_argument("--out", type=Path, help="the output folder (default: a new one in runs/)")
    reading = parser.add_argument_group("where the file does not say, or says otherwise")
    reading.add_argument(
        "--format", metavar="NAME", help="edges, adjacency, map, mtx, gml, graphml, pajek or dimacs"
    )
    reading.add_argument(
        "--columns",
        nargs=2,
        metavar=("SOURCE", "TARGET"),
        help="the columns of an edge's ends, by title or number",
    )
    reading.add_argument("--decimal", metavar="MARK", help="the decimal mark, . or ,")
    reading.add_argument("--directed", action="store_true", default=None, help="edges are one-way")
    reading.add_argument("--undirected", dest="directed", action="store_false", default=None)
    reading.add_argument("--header", action=BooleanOptionalAction, help="it has column titles")
    reading.add_argument("--weight", metavar="NAME", help="the weights' column or attribute")
    reading.add_argument("--unweighted", dest="weight", action="store_false", default=None)


def run(arguments: Namespace) -> None:
    from symtorch.experiment.reports.graph_report import report_graph
    from symtorch.graph.files import read_graph_file

    reading = ("directed", "header", "weight", "format", "columns", "decimal")
    graph = read_graph_file(arguments.file, **{name: vars(arguments)[name] for name in reading})
    report_graph(
        graph,
        arguments.file,
        arguments.rewards,
        arguments.gamma,
        arguments.out,
        arguments.terminal,
        arguments.decimal,
    )
