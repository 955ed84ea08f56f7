# Q-learning with action masks on a tree of 100 nodes, with and without the orbits of its table.
# For a graph of your own: env_kwargs.graph=FILE "env_kwargs.goals=[ID]"
experiment: tabular
env: symtorch/Graph-v0
env_kwargs: {goals: [99]}
symmetry: orbits
sweep:
  method: [none, copy]
seeds: 20
steps: 5000
eval: {every: 50, measure: optimal_share}
# The best of nine settings for plain Q-learning, on seeds 1000 to 1004.
agent: {lr: 1, gamma: 0.9, initial_q: 0.5, epsilon_steps: 0, epsilon_end: 0}
