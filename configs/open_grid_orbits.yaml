# Q-learning on an open 15x15 grid with a central goal, with and without the orbits of its table.
experiment: tabular
env: FrozenLake-v1
env_kwargs:
  is_slippery: false
  desc: # an episode starts on any S
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSGSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
    - SSSSSSSSSSSSSSS
symmetry: orbits
sweep:
  method: [none, copy]
seeds: 20
steps: 30_000
eval: {every: 100, measure: optimal_share}
# The best of nine settings for plain Q-learning, on seeds 1000 to 1004.
agent: {lr: 1, gamma: 0.9, initial_q: 0, epsilon_end: 1}
