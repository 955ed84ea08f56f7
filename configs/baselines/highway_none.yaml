# The settings of ../highway_dqn.yaml, without symmetry.
env: highway-fast-v0
method: none
steps: 4000
eval: {every: 500, episodes: 5, threshold: 22}
agent:
  hidden: [64, 64]
  bins: 21
  gamma: 0.8
  n_step: 1
  lr: 2e-3
  policy_tau: 0.01
  warmup: 100
  epsilon_steps: 500
  epsilon_end: 0.1
