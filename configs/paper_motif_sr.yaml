# Table 1 of Sargent et al., "Representing Repeated Structure in Reinforcement Learning Using
# Symmetric Motifs", beside the exact method. See docs/papers.md.
experiment: paper_motif_sr
seeds: 100    # one Barabási-Albert and one Watts-Strogatz graph for each
nodes: 100
rewards: 100  # standard normal reward functions on each graph
gamma: 0.95   # the paper states none
