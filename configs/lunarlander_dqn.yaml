# LunarLander with its left-right mirror. It needs the extra: pip install ".[box2d]"
env: LunarLander-v3
method: equivariant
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
