# Acrobot with its left-right mirror.
env: Acrobot-v1
method: equivariant
steps: 15_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: false
  n_step: 5
  lr: 2e-3
  tau: 0.05
  epsilon_steps: 1000
