# CartPole with its left-right mirror. `make train` runs this.
env: CartPole-v1
method: equivariant
steps: 10_000
eval: {every: 250, episodes: 10}
agent:
  hidden: [256, 256]
  dueling: false
  gamma: 0.98
  n_step: 2
  lr: 2e-3
  tau: 0.05
  warmup: 100
  epsilon_steps: 600
  epsilon_end: 0.15
