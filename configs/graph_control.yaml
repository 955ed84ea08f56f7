# Options over motifs, the flat greedy policy and policy iteration's optimum.
experiment: graph_control
graph: barabasi_albert # or watts_strogatz, or a file
nodes: 100
seeds: 20
rewards: 10 # normal draws for each graph, or a file
gamma: 0.95
