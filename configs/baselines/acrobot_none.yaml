# The best settings without symmetry, by the search that tuned ../acrobot_dqn.yaml.
env: Acrobot-v1
method: none
steps: 15_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: false
  n_step: 3
  lr: 2e-3
  tau: 0.05
  epsilon_steps: 1000
  random_hold: 6
