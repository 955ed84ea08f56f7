# The best settings without symmetry, by the search that tuned ../acrobot_dqn.yaml.
env: Acrobot-v1
method: none
steps: 12_000
eval: {every: 500, episodes: 10}
agent:
  lr: 2e-3
  tau: 0.1
  random_hold: 6
