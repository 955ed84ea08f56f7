# The best settings without symmetry, by the search that tuned ../lunarlander_dqn.yaml.
env: LunarLander-v3
method: none
steps: 80_000
eval: {every: 1000, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: true
  n_step: 3
  lr: 1e-3
  tau: 0.02
  warmup: 500
  epsilon_steps: 2000
  prioritised: true
