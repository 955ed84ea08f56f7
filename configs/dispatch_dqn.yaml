# Ten servers, in any of their 3,628,800 orders: the network shares its weights across them.
env: symtorch/Dispatch-v0
method: equivariant
steps: 400
log_every: 20
eval: {every: 20, episodes: 20}
agent:
  bins: 21
  gamma: 0.5
  n_step: 1
  lr: 4e-3
  policy_tau: 0.01
  warmup: 16
  train_every: 4
  updates: 40
  epsilon_steps: 300
