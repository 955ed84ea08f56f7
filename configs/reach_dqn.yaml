# Reaching in the plane: shifts are taken out, and the network is averaged over the square's group.
env: symtorch/Reach-v0
method: quotient
steps: 1500
log_every: 50
eval: {every: 50, episodes: 20}
agent:
  hidden: [64, 64]
  dueling: true
  bins: 21
  gamma: 0.8
  n_step: 1
  lr: 4e-3
  policy_tau: 0.01
  warmup: 50
  updates: 24
  epsilon_steps: 300
  epsilon_end: 0.1
