# Temporal-difference learning of the successor representation, with and without sharing.
experiment: learned_sr
graph: barabasi_albert # or watts_strogatz, or a file
nodes: 100
seeds: 20
gamma: 0.9
steps: 40_000
error: 0.1
# Each method's best on seeds 1000 to 1019: python -m benchmarks tune learned_sr
lr_decay: {none: 0.5, motifs: 0.5, branches: 0.55}
