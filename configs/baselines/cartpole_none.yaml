# The best settings without symmetry, by the search that tuned ../cartpole_dqn.yaml.
env: CartPole-v1
method: none
steps: 10_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [128, 128]
  dueling: false
  n_step: 5
  lr: 1e-3
  tau: 0.02
  warmup: 100
  epsilon_steps: 1000
