# Ten servers, in any of their 3,628,800 orders: the network shares its weights across them.
env: symtorch/Dispatch-v0
method: equivariant
steps: 1000
log_every: 50
eval: {every: 50, episodes: 20}
agent:
  hidden: [128, 128]
  bins: 21
  gamma: 0.5
  n_step: 1
  lr: 4e-3
  policy_tau: 0.01
  warmup: 50
  epsilon_steps: 300
