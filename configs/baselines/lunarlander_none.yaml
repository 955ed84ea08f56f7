# The settings of ../lunarlander_dqn.yaml, which without symmetry also beat those of the search.
env: LunarLander-v3
method: none
steps: 100_000
eval: {every: 1000, episodes: 10}
agent:
  hidden: [128, 128]
  dueling: false
  scale_inputs: false
  scale_values: false
  n_step: 3
  lr: 1e-3
  target_every: 250
  tau: 1
  warmup: 500
  epsilon_steps: 6000
  epsilon_end: 0.1
