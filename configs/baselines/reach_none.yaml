# Reaching in the plane: shifts are taken out, and the network is averaged over the square's group.
env: symtorch/Reach-v0
method: quotient
steps: 3000
log_every: 100
eval: {every: 100, episodes: 20}
agent:
  dueling: true
  bins: 21
  gamma: 0.8
  n_step: 1
  lr: 4e-3
  policy_tau: 0.01
  warmup: 100
  epsilon_end: 0.1
