# The best settings without symmetry, by the search that tuned ../lunarlander_dqn.yaml.
env: LunarLander-v3
method: none
steps: 100_000
eval: {every: 1000, episodes: 10}
agent:
  hidden: [128, 128, 128]
  dueling: false
  scale_inputs: false
  scale_values: false
  n_step: 5
  lr: 2e-3
  batch_size: 32
  target_every: 100
  tau: 1
  warmup: 500
  epsilon_steps: 3000
  epsilon_end: 0.05
