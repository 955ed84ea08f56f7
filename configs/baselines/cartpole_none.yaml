# The best settings without symmetry, by the search that tuned ../cartpole_dqn.yaml.
env: CartPole-v1
method: none
steps: 10_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [128, 128]
  dueling: false
  gamma: 0.95
  n_step: 1
  lr: 1e-3
  tau: 0.05
  warmup: 200
  epsilon_steps: 300
