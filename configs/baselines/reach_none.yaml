# The best settings without symmetry, by the search that tuned ../reach_dqn.yaml.
env: symtorch/Reach-v0
method: none
steps: 11_000
eval: {every: 500, episodes: 20}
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
