# The best settings without symmetry, by the search that tuned ../cartpole_dqn.yaml.
env: CartPole-v1
method: none
steps: 8000
eval: {every: 250, episodes: 10}
agent:
  hidden: [64, 64]
  dueling: true
  n_step: 5
  cut_at_random: true
  lr: 4e-3
  tau: 0.1
  epsilon_end: 0.2
  warmup: 100
