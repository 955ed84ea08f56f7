# The best settings without symmetry, by the search that tuned ../dispatch_dqn.yaml.
env: symtorch/Dispatch-v0
method: none
steps: 20_000
eval: {every: 500, episodes: 20}
agent:
  dueling: true
  bins: 21
  gamma: 0.5
  n_step: 1
  lr: 4e-3
  policy_tau: 0.01
  warmup: 50
  epsilon_steps: 300
