# The best settings without symmetry, by the search that tuned ../lunarlander_dqn.yaml.
env: LunarLander-v3
method: none
steps: 40_000
eval: {every: 2000, episodes: 10}
agent:
  hidden: [128, 128, 128]
  dueling: true
  scale_inputs: false
  lr: 2e-3
  batch_size: 32
  target_every: 100
  tau: 1
  warmup: 500
  epsilon_steps: 6000
