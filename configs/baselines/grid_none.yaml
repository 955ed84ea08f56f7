# The 7x7 grid world with the eight symmetries of the square.
env: symtorch/GridGoal-v0
method: equivariant
steps: 6000
eval: {every: 250, episodes: 10}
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
