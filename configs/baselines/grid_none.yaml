# The best settings without symmetry, by the search that tuned ../grid_dqn.yaml.
env: symtorch/GridGoal-v0
method: none
steps: 20_000
eval: {every: 500, episodes: 10}
agent:
  hidden: [64, 64]
  bins: 21
  gamma: 0.85
  n_step: 1
  lr: 3e-3
  tau: 0.1
  policy_tau: 0.02
  updates: 16
  epsilon_end: 0.5
