# Pendulum, with its mirror built into the actor and the critic.
env: Pendulum-v1
method: equivariant
steps: 2000
log_every: 100
eval: {every: 100, episodes: 40, threshold: -200}
agent:
  hidden: [64, 64]
  gamma: 0.97
  lr: 3e-3
  warmup: 100
  updates: 32
  tau: 0.1
  critics: 1
  policy_delay: 4
