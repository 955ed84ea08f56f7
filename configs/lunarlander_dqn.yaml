# LunarLander with its left-right mirror. It needs the extra: pip install ".[box2d]"
env: LunarLander-v3
method: equivariant
steps: 100_000
eval: {every: 1000, episodes: 10}
agent:
  hidden: [128, 128, 128]
  dueling: true
  scale_inputs: false
  scale_values: false
  n_step: 3
  lr: 2e-3
  batch_size: 32
  target_every: 100
  tau: 1
  warmup: 500
  epsilon_steps: 6000
  epsilon_end: 0.05
