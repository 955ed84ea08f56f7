# Walker2d, with its legs exchanged in random rows. With method=equivariant it ends far lower.
env: Walker2d-v5
steps: 100_000
log_every: 2500
eval: {every: 10_000}
agent: {n_step: 5, lr: 7e-4, bins: 41, warmup: 2000, policy_tau: 0.002}
