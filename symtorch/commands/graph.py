"""Show a graph's symmetry, draw its motifs, and evaluate a reward on it.

FILE is an edge list, Matrix Market, GML, GraphML or grid map, gzipped or not. A reward file has a
node and its reward on each row; a node that it leaves out gets 0.

examples:
  symtorch graph power.gml
  symtorch graph roads.csv --directed --rewards goals.csv --gamma 0.95 --out roads
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--rewards", type=Path, help="write values.csv for this reward file")
    parser.add_argument("--gamma", type=float, default=0.99, help="the discount (default: 0.99)")
    parser.add_argument("--out", type=Path, help="the output folder (default: a new one in runs/)")
    reading = parser.add_argument_group("where the file does not say, or says otherwise")
    reading.add_argument("--directed", action="store_true", default=None, help="edges are one-way")
    reading.add_argument("--undirected", dest="directed", action="store_false", default=None)
    reading.add_argument("--header", action=BooleanOptionalAction, help="it has column titles")
    reading.add_argument("--weight", metavar="NAME", help="the weights' column or attribute")
    reading.add_argument("--unweighted", dest="weight", action="store_false", default=None)


def run(arguments: Namespace) -> None:
    from symtorch.experiment.reports.graph_report import report_graph
    from symtorch.graph.files import read_graph_file

    graph = read_graph_file(
        arguments.file, arguments.directed, header=arguments.header, weight=arguments.weight
    )
    report_graph(graph, arguments.file, arguments.rewards, arguments.gamma, arguments.out)
