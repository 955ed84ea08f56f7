# Reacher, seen turned so that its first link lies on the x axis. The mirror goes into the networks.
env: Reacher-v5
steps: 3000
eval: {every: 250, episodes: 40, threshold: -4.5}
agent:
  hidden: [64, 64]
  gamma: 0.96
  n_step: 1
  lr: 2e-3
  warmup: 100
  updates: 64
  tau: 0.15
  policy_tau: 0.002
  weight_decay: 0.1
  target_entropy: 0
  critics: 1
  policy_delay: 4
