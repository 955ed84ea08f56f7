# The 7x7 grid world with the eight symmetries of the square.
env: symtorch/GridGoal-v0
method: equivariant
steps: 8000
eval: {every: 250, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: false
  gamma: 0.9
  n_step: 1
  lr: 2e-3
  tau: 0.02
  epsilon_steps: 1000
  epsilon_end: 0.3
