# Ant, with its left-right mirror built into the actor and the critics.
env: Ant-v5
env_kwargs: {include_cfrc_ext_in_observation: false}  # no contact forces, as in Ant-v4
method: equivariant
steps: 100_000
log_every: 2500
eval: {every: 10_000}
agent: {gamma: 0.98, lr: 7e-4, bins: 41, warmup: 2000, policy_tau: 0.002}
